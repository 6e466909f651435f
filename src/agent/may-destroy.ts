import { currentCondition, type Conditioned } from '../api/conditions.ts';
import type { DeletionPolicy } from '../api/fields.ts';

export interface DestroyFacts {
  /** The object that was acted on. */
  uid: string;
  /** It is a LeakedVolume. A volume or snapshot must have been deleted; a record must not. */
  isRecord: boolean;
  /** That name, read live just now. */
  live?: Conditioned & {
    metadata: { uid: string; deletionTimestamp?: string };
    spec: { deletionPolicy: DeletionPolicy };
  };
  /** The pool, read live just now. */
  pool?: { spec: { holdDeletion: boolean } };
  /** The owner that the object speaks for, and the owner that the tags on the disk name. */
  expectedOwnerUID?: string;
  taggedOwnerUID: string;
  /** Another object on this node names the same storage. */
  namedElsewhere: boolean;
  held: boolean;
}

/** The agent's key: may the next step of destroying this storage be taken? */
export function mayDestroy({ uid, live, pool, ...facts }: DestroyFacts): boolean {
  return (
    live?.metadata.uid === uid &&
    (live.metadata.deletionTimestamp === undefined) === facts.isRecord &&
    live.spec.deletionPolicy === 'Delete' &&
    currentCondition(live, 'DeletionApproved')?.status === 'True' &&
    pool?.spec.holdDeletion === false &&
    facts.taggedOwnerUID === facts.expectedOwnerUID &&
    !facts.namedElsewhere &&
    !facts.held
  );
}
