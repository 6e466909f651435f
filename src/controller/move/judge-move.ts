// The decisions that end a move's copying: to give up, or to switch.
import { fails, findCondition, type Finding } from '../../api/conditions.ts';
import type { MovedVolume } from '../../api/local-move.ts';
import type { LocalReplica } from '../../api/local-replica.ts';
import { isLegacyMove, isLostOrOrphaned, type LocalVolume } from '../../api/local-volume.ts';
import { isDeleting } from '../../api/owner.ts';
import { hasReason, isStorageLost } from '../../api/reasons.ts';
import type { VolumeMove } from '../../api/volume-move.ts';

const REFUSALS = ['CopyFailed', 'NoRoom', 'Unsupported', 'NodeNotSelected', 'PoolDeleting', 'PoolNotFound'] as const;

/** Says why the move cannot go on with this volume, if it cannot. */
export function judgeFailure(
  moveUID: string,
  entry: MovedVolume,
  volume?: LocalVolume,
  replica?: LocalReplica,
): Finding | undefined {
  const name = `LocalVolume ${entry.name}`;
  if (volume?.metadata.uid !== entry.uid || isDeleting(volume))
    return fails('VolumeDeleted', `${name} has been deleted.`);
  const { uid = moveUID, stage = 'Copying' } = volume.status?.move ?? {};
  if (uid !== moveUID || stage === 'Returning' || volume.spec.volumeID !== entry.fromVolumeID)
    return fails('CannotMove', `Another move, or a restore, has taken ${name}.`);
  if (isLegacyMove(volume))
    return fails(
      'CannotMove',
      'An earlier release began this move, so the volumes stay where they were. Make it again.',
    );
  return sourceFailure(volume) ?? targetFailure(name, stage, replica);
}

function sourceFailure(volume: LocalVolume): Finding | undefined {
  if (!isLostOrOrphaned(volume)) return undefined;
  return fails(
    'SourceLost',
    `LocalVolume ${volume.metadata.name} is ${volume.status?.phase ?? ''}. ${findCondition(volume, 'Ready')?.message ?? ''}`,
  );
}

function targetFailure(name: string, stage: VolumeMove['stage'], replica?: LocalReplica): Finding | undefined {
  if (!replica && stage === 'Copying') return undefined;
  if (!replica || isDeleting(replica)) return fails('TargetLost', `The replica of ${name} has been deleted.`);
  const [storageReady, node] = [findCondition(replica, 'StorageReady'), `Node ${replica.spec.nodeName}`];
  if (findCondition(replica, 'NodePresent')?.status === 'False') return fails('TargetLost', `${node} is gone.`);
  if (!storageReady) return undefined;
  const { reason, message } = storageReady;
  if (isStorageLost(storageReady)) return fails('TargetLost', `${node} has lost the replica's storage (${reason}).`);
  return hasReason(storageReady, ...REFUSALS) ? fails(reason, message) : undefined;
}

/** Whether the replica equals the volume, and the volume cannot have been written to since. */
export function maySwitch(volume: LocalVolume, replica: LocalReplica | undefined): boolean {
  const fence = volume.status?.fence;
  return (
    volume.status?.move?.stage === 'Fencing' &&
    fence !== undefined &&
    replica?.status?.copy?.fence === fence &&
    hasReason(findCondition(replica, 'StorageReady'), 'Copied')
  );
}
