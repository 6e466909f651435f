import type { CopyOwner } from '../../api/copy.ts';
import type { LocalSnapshot } from '../../api/local-snapshot.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import { isReplica, isVolume, type StorageOwner } from '../../api/owner.ts';
import { servesClaim } from '../../api/snapshot-request.ts';

export interface TakeFacts {
  snapshot: LocalSnapshot;
  /** The ID of the storage that the controller has pinned the snapshot to. */
  sourceID: string;
  /** The owner of that storage, as the API server has it now. */
  source: LocalVolume | undefined;
}

/** Says why a snapshot that was taken now would not be of the claim that was named, if so. */
export function whyNotTake({ snapshot, sourceID, source }: TakeFacts): string | undefined {
  if (source?.spec.volumeID !== sourceID) return "Its claim's volume was moved or deleted first.";
  const claimUID = snapshot.status?.request?.claimUID;
  if (claimUID && !servesClaim(source, claimUID)) return "Its claim's volume was given to another claim first.";
  return undefined;
}

/**
 * Whether the source's name has come to stand for other data than was asked for: a restore's snapshot has been taken
 * anew, or the volume that a claim asked to clone has been given to another namespace.
 */
export function isWrongSource(source: StorageOwner, clone: CopyOwner): boolean {
  if (isReplica(clone)) return source.status?.volumeID !== clone.spec.source?.volumeID;
  const isForClaim = clone.metadata.annotations?.[Annotation.provisionedFor] !== undefined;
  return isForClaim && isVolume(source) && source.spec.claimRef?.namespace !== clone.spec.claimRef?.namespace;
}
