import { currentCondition, type Conditioned } from '../../api/conditions.ts';
import type { DeletionPolicy } from '../../api/fields.ts';

export interface DestroyFacts {
  /** The UID of the cached object whose storage is to be destroyed. */
  uid: string;
  /** Whether it is a LeakedVolume. An owner must have been deleted, and a LeakedVolume must not. */
  isRecord: boolean;
  /** The object of that name, just read from the API server. */
  live?: Conditioned & {
    metadata: { uid: string; deletionTimestamp?: string };
    spec: { deletionPolicy: DeletionPolicy };
  };
  /** Its pool, just read from the API server. */
  pool?: { spec: { holdDeletion: boolean } };
  /** The object's own UID or, for a LeakedVolume, its former owner's. It must be the one in the tags on the disk. */
  expectedOwnerUID?: string;
  taggedOwnerUID: string;
  /** Another object on this node names the same storage. */
  namedElsewhere: boolean;
  /** A LeakedVolume that was written for this very object says Retain. */
  recordRetains?: boolean;
  /** The tags on the disk say that it is a temporary snapshot, which a pool's hold does not cover. */
  temporary: boolean;
  /** Something has the storage open, or is mounted inside it. */
  held: boolean;
}

/** The agent's own check before each step of destroying storage, which it makes on top of the controller's approval. */
export function mayDestroy({ uid, live, pool, ...facts }: DestroyFacts): boolean {
  return (
    live?.metadata.uid === uid &&
    (live.metadata.deletionTimestamp === undefined) === facts.isRecord &&
    live.spec.deletionPolicy === 'Delete' &&
    currentCondition(live, 'DeletionApproved')?.status === 'True' &&
    pool !== undefined &&
    (!pool.spec.holdDeletion || facts.temporary) &&
    facts.taggedOwnerUID === facts.expectedOwnerUID &&
    !facts.namedElsewhere &&
    !facts.recordRetains &&
    !facts.held
  );
}
