// How a claim whose node is dead, or whose storage is lost, gets the data of its last good backup.
import { age } from '../../api/duration.ts';
import type { LocalBackup } from '../../api/local-backup.ts';
import type { LocalPool } from '../../api/local-pool.ts';
import { isEnlisted, type LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import { isDeleting } from '../../api/owner.ts';
import type { Claim, Pod } from '../../kube/types.ts';
import { restoreCommand } from '../shared/backups.ts';
import { companionsOf } from '../shared/claims.ts';
import type { Session } from '../shared/session.ts';
import { listOf } from '../shared/text.ts';

export interface BackedUp {
  backup: LocalBackup;
  volume: LocalVolume;
  claim?: Claim;
  pool?: LocalPool;
  pods: Pod[];
  /** The volumes of its node, if that is dead. Undefined if only its storage is lost. */
  onDeadNode?: LocalVolume[];
}

interface Offer {
  /** Completes "Go on with …". */
  what: string;
  /** The arguments of kubectl commands, to be run in order. */
  commands: string[][];
}

/** It names all of the backup's claims, since a database must not get its old data with a new log. */
export function describeBackup({ status }: LocalBackup, now: number): string {
  const names = status?.claims?.map(({ name }) => name) ?? [];
  return `backup ${status?.id ?? ''} of ${listOf('claim', names)}, which is ${age(status?.dataTime ?? '', now)} old`;
}

/** Returns how to restore the backup under the claim as it is, unless a restore would refuse that, or wait for ever. */
export function restoreInPlace({ backup, volume, claim, pool, pods, onDeadNode }: BackedUp, now: number) {
  const isSwitchable = claim?.spec.volumeName === volume.metadata.name && !isDeleting(claim) && !isDeleting(volume);
  if (!isSwitchable || isEnlisted(volume) || pool?.spec.discovery) return undefined;
  const { namespace = '' } = backup.metadata;
  const names = new Set(backup.status?.claims?.map(({ name }) => name));
  const isRestored = ({ spec: { claimRef } }: LocalVolume) =>
    claimRef?.namespace === namespace && names.has(claimRef.name);
  // A claim that stays on the dead node would tie its pod to it, and so would leave the restore no node to choose.
  const staying = companionsOf(volume, pods, onDeadNode ?? [])
    .filter((other) => !isRestored(other))
    .map(({ spec }) => spec.claimRef?.name ?? '');
  const abandon = ['localvolume', 'abandon', ...staying.map((name) => `pvc/${name}`), '-n', namespace];
  // While the Node exists, a restore waits for its agent, unless an administrator has given the volume up.
  const awaited = (onDeadNode ?? []).filter((other) => isRestored(other) && other.status?.phase !== 'Orphaned');
  const giveUp = [
    ...['annotate', 'localvolume', ...awaited.map(({ metadata }) => metadata.name)],
    ...[`${Annotation.acknowledged}=abandoned with its node`, '--overwrite'],
  ];
  const empty = staying.length > 0 ? `, and with nothing in ${listOf('claim', staying)}` : '';
  return {
    what: describeBackup(backup, now) + empty,
    commands: [
      ...(staying.length > 0 ? [abandon] : []),
      ...(awaited.length > 0 ? [giveUp] : []),
      restoreCommand(backup),
    ],
  } satisfies Offer;
}

/** Returns how to restore the backup once its claim has been given up. Only a class of ours can give it a new volume. */
export function restoreAfterwards({ backup, volume }: Pick<BackedUp, 'backup' | 'volume'>, now: number): Offer {
  const [what, restore] = [describeBackup(backup, now), restoreCommand(backup)];
  if (volume.metadata.annotations?.[Annotation.provisionedFor]) return { what, commands: [restore] };
  return {
    what: `${what}. Keep its workload from making the claim again, and write a class of ours for CLASS`,
    commands: [[...restore, '--storage-class', 'CLASS']],
  };
}

/**
 * Returns what `abandon` says of backups before and after it acts. The outcome repeats each backup's ID, because a
 * schedule deletes the LocalBackups of a claim that has gone.
 */
export function offerBackups(session: Session, lost: { backedUp?: BackedUp }[]) {
  const now = session.client.now();
  const all = lost.flatMap(({ backedUp }) => backedUp ?? []);
  const lines = (heading: string, { commands }: Offer) =>
    [heading, ...commands.map((command) => session.kubectl(command))].join('\n  ');
  const offers = [...new Map(all.map((each) => [each.backup.metadata.uid, each])).values()].map((each) => {
    const [inPlace, later] = [restoreInPlace(each, now), restoreAfterwards(each, now)];
    return {
      warning: inPlace
        ? lines(`You can instead go on with ${inPlace.what}. For that, say no and run:`, inPlace)
        : lines(`Afterwards you can go on with ${later.what}:`, later),
      outcome: lines(`To go on with ${later.what}:`, later),
    };
  });
  return { warnings: offers.map(({ warning }) => warning), outcome: offers.map(({ outcome }) => outcome) };
}
