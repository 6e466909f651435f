import { followsVolume, isBeingFilled, type CopyOwner } from '../../api/copy.ts';
import { awaitsReplica } from '../../api/local-volume.ts';
import { isVolume, type StorageOwner } from '../../api/owner.ts';
import { isWrongSource } from '../snapshot/may-take.ts';

export interface ServeFacts {
  /** The replica or volume that the peer says it is filling. */
  copy: CopyOwner;
  /** The volume or snapshot on this node that `copy` names as its source. */
  source: StorageOwner;
  /** The key in the LocalNode of the copy's node. */
  publicKey?: string;
  /** The key that the peer has proved to hold. */
  peerKey: string;
}

/** Whether a peer may read the source. */
export function mayServe({ copy, source, publicKey, peerKey }: ServeFacts): boolean {
  if (peerKey !== publicKey || !isBeingFilled(copy)) return false;
  if (followsVolume(copy)) return isVolume(source) && awaitsReplica(source, copy.metadata.name);
  return !isWrongSource(source, copy);
}
