import type { LocalRestore } from '../../api/local-restore.ts';
import { keyOf } from '../../kube/types.ts';
import { describeRestore, troubleOfRestore } from '../shared/restores.ts';
import { STALLED_AFTER_MS } from '../status/problem.ts';
import { fault, type Link } from './chain.ts';
import { remedy } from './remedies.ts';

/** Adds a link for the restore that is at work on the claim, and clears the faults that are only its normal effects. */
export function withRestore(links: Link[], restore: LocalRestore, claimName: string, now: number): Link[] {
  const { metadata, status } = restore;
  const trouble = troubleOfRestore(restore, now, STALLED_AFTER_MS);
  const command = ['delete', 'localrestore', metadata.name, '-n', metadata.namespace ?? ''];
  const callOff = !status?.committed && remedy('To call it off, and leave the claims as they are', command);
  const own: Link = {
    kind: 'Restore',
    name: keyOf(metadata),
    detail: `${status?.phase ?? 'Pending'}: ${describeRestore(restore)}`,
    waiting: true,
    fault: trouble && fault(trouble.reason, `The restore waits. ${trouble.message}`, callOff),
  };
  // During the switch the claim is Lost. One that had no volume is Pending, and names a volume that is yet to be made.
  const hasNoVolume =
    status?.phase === 'Switching' ||
    status?.claims?.some(({ name, action }) => name === claimName && action !== 'Replace');
  const isExpected = ({ kind }: Link) => hasNoVolume && kind !== 'Node' && kind !== 'Storage';
  return [...links.map((link) => (isExpected(link) ? { ...link, fault: undefined, waiting: true } : link)), own];
}
