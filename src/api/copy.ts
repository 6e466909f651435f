// A replica and a restore or clone across nodes are filled in the same way, from the agent of their source.
import { trueCondition } from './conditions.ts';
import type { LocalReplica } from './local-replica.ts';
import { isLegacyCopy, type LocalVolume } from './local-volume.ts';
import { isDeleting, isReplica, type OwnerName } from './owner.ts';

/** An owner whose storage can start as a copy of another's. */
export type CopyOwner = LocalVolume | LocalReplica;

/** Whether its agent is to fetch its data from another's, and still needs that source. */
export function isBeingFilled(copy: CopyOwner): boolean {
  if (isDeleting(copy)) return false;
  if (followsVolume(copy)) return true;
  if (!copy.spec.source?.copyAcrossNodes) return false;
  return isReplica(copy) ? !trueCondition(copy, 'StorageReady') : !copy.spec.volumeID && !isLegacyCopy(copy);
}

/** Whether it is kept up to date with a volume until a switch. Any other copy is made once. */
export function followsVolume(copy: CopyOwner): boolean {
  return isReplica(copy) && !copy.spec.source;
}

/** Returns the volume or snapshot that it is a copy of. The name is empty if it is no copy. */
export function sourceOf(copy: CopyOwner): OwnerName {
  const snapshot = copy.spec.source?.snapshot;
  if (snapshot) return { kind: 'LocalSnapshot', ...snapshot };
  return { kind: 'LocalVolume', name: isReplica(copy) ? copy.spec.volume.name : (copy.spec.source?.volumeName ?? '') };
}
