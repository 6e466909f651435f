// What `explain` says of a claim's last good backup, and of the volumes that only serve a backup or a restore.
import { findCondition } from '../../api/conditions.ts';
import { age } from '../../api/duration.ts';
import type { LocalBackup } from '../../api/local-backup.ts';
import { isDeleting } from '../../api/owner.ts';
import { isStorageLost, type Reason } from '../../api/reasons.ts';
import { keyOf } from '../../kube/types.ts';
import { describeBackup, restoreAfterwards, restoreInPlace } from '../abandon/from-backup.ts';
import { restoreCommand } from '../shared/backups.ts';
import { named } from '../shared/cluster.ts';
import { fault, type Facts, type Fault, type Remedy } from './chain.ts';
import { remedy } from './remedies.ts';

/** Continues the detail of the claim's link. */
export function backupDetail(backup: LocalBackup | undefined, now: number): string {
  const { id = '', dataTime } = backup?.status ?? {};
  return dataTime ? `, backed up ${age(dataTime, now)} ago as ${id}` : '';
}

/** Adds the backup to a fault whose last remedy is to give the volume up, with its node or with its storage. */
export function offerBackup(facts: Facts, found: Fault): Fault {
  const { backup, volume, operator } = facts;
  if (!backup || !volume || facts.restore) return found;
  const isNodeDead = found.remedies.some(({ commands }) => commands.some(([, verb]) => verb === 'abandon'));
  const storageReady = findCondition(volume, 'StorageReady');
  if (!isNodeDead && !(found.reason === storageReady?.reason && isStorageLost(storageReady))) return found;
  const backedUp = {
    ...{ backup, volume, claim: facts.claim, pods: facts.claimPods ?? facts.pods },
    pool: named(facts.pools, volume.spec.poolName),
    onDeadNode: isNodeDead ? (facts.nodeVolumes ?? [volume]) : undefined,
  };
  const inPlace = restoreInPlace(backedUp, operator.now);
  const { what, commands } = inPlace ?? restoreAfterwards(backedUp, operator.now);
  const condition = isNodeDead ? 'If the machine is off and will not come back' : 'If the storage will not come back';
  const offer = remedy(`${inPlace ? condition : 'Once you have given it up'}, go on with ${what}`, ...commands);
  return { ...found, remedies: inPlace ? found.remedies.toSpliced(-1, 0, offer) : [...found.remedies, offer] };
}

/** The same for a user who sees only the `reason` of the volume's fault, and may not give a volume up. */
export function offerBackupToTenant(backup: LocalBackup | undefined, reason: string, now: number): Remedy | false {
  const isLost = reason === 'NodeRemoved' || reason === 'BrakeTripped' || isStorageLost({ reason: reason as Reason });
  if (!backup || !(isLost || reason === 'NodeNotReady')) return false;
  const condition = isLost ? 'If it will not come back' : 'Once an administrator has deleted its Node';
  return remedy(`${condition}, go on with ${describeBackup(backup, now)}`, restoreCommand(backup));
}

/** Says whom a temporary volume or claim serves. */
export function temporaryNote({ kind, ...owner }: { kind: string; namespace: string; name: string }): Fault {
  return fault(
    'Temporary',
    `This storage only serves the Job of ${kind} ${keyOf(owner)}, and goes soon after that ends.`,
    remedy('To see how that stands', ['describe', kind.toLowerCase(), owner.name, '-n', owner.namespace]),
  );
}

/** The operator clears a broken temporary volume away by itself, so only a deletion that is stuck needs a person. */
export function withoutRemediesIfTemporary({ volume }: Facts, found: Fault): Fault {
  return volume?.spec.temporaryFor && !isDeleting(volume) ? { ...found, remedies: [] } : found;
}
