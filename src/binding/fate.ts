// The one place that says whether data is kept or destroyed. All else gathers facts for it, or acts on its answer.
// No fact is optional, because under the policy Delete a forgotten fact would destroy data.
import type { DeletionPolicy } from '../api/fields.ts';
import { classReasonToKeep, type ClassFacts, type ClassReason } from './policy.ts';

/** What a volume or snapshot itself asks for. */
export interface Wish {
  /** A volume's policy has already followed its PV and its class: see `decidePolicy`. */
  deletionPolicy: DeletionPolicy;
  /** The controller has deleted its claim because its disk is gone. No user asked for that. */
  evicted: boolean;
}

/** A LocalVolume or LocalSnapshot that has been deleted. */
export interface OwnerFacts extends Wish {
  subject: 'Owner';
  crdDeleted: boolean;
  /** An earlier attempt to release it has left a record, which keeps the data for good. */
  recordRetains: boolean;
  delay: {
    /** Its pool's deletionDelay, or 0. */
    poolMs: number;
    /** The delay that is noted on the object itself, or 0. */
    promisedMs: number;
    /** Whether a pod may ever have had the storage. */
    published: boolean;
    /** Whether it is a generic ephemeral volume or a Job's temporary one, and so is meant to go with its pod. */
    forOnePod: boolean;
    /** Whether it is a snapshot that its schedule has expired, under the terms that it was taken under. */
    expired: boolean;
    destructionBegun: boolean;
  };
}

/** A LocalReplica that has been deleted. No pod has had its storage, so no delay applies. */
export interface ReplicaFacts {
  subject: 'Replica';
  deletionPolicy: DeletionPolicy;
  crdDeleted: boolean;
  /** It has been filled, and the volume that it followed is lost. */
  newerCopyLost: boolean;
  recordRetains: boolean;
}

/** A LeakedVolume. */
export interface RecordFacts {
  subject: 'Record';
  deletionPolicy: DeletionPolicy;
  crdDeleted: boolean;
  /** It is an older copy that a move has left behind, and the newer copy is lost. */
  newerCopyLost: boolean;
  classPolicy: ClassFacts;
  /** The object from which it inherited its policy has been set to Retain since. */
  formerOwnerRetains: boolean;
  purge: 'NotScheduled' | PurgeTimes;
}

/** Times on the API server's clock. */
interface PurgeTimes {
  /** The record's purgeAfter. */
  after: number;
  now: number;
  /** What the time would be if that clock had only run, and never been set, since the delay began. */
  countedTime: number;
}

/** The storage that a volume leaves behind when a move or a restore switches it. The wish is the volume's. */
export interface MoveSourceFacts extends Wish {
  subject: 'MoveSource';
  /** Whether an agent has attached the storage that the volume was switched to. */
  arrived: boolean;
  /** For how long it is kept. With 0 it is kept for good. */
  delayMs: number;
}

/** Each subject has one gatherer, in controller/deletion/fate-facts.ts. */
export type FateFacts = OwnerFacts | ReplicaFacts | RecordFacts | MoveSourceFacts;

type KeepReason =
  | ClassReason
  | 'CrdDeleted'
  | 'Evicted'
  | 'Unreleased'
  | 'TargetLost'
  | 'SourceLost'
  | 'FormerOwnerRetains'
  | 'RecordRetains'
  | 'PolicyRetains';

export type Fate =
  | { action: 'Keep'; reason: KeepReason }
  /** `delayMs` is how much longer the data is kept. */
  | { action: 'KeepUntil'; reason: 'DeletionDelayed'; delayMs: number }
  | { action: 'Destroy'; reason: 'PolicyDeletes' | 'DelayOver' };

const keep = (reason: KeepReason): Fate => ({ action: 'Keep', reason });
const keepFor = (delayMs: number): Fate => ({ action: 'KeepUntil', reason: 'DeletionDelayed', delayMs });
const DESTROY: Fate = { action: 'Destroy', reason: 'PolicyDeletes' };

/** The fate of storage whose owner went without being released. Nobody saw that owner's last policy. */
export const UNRELEASED = keep('Unreleased');

/**
 * Says what becomes of the data if its object goes now. Destroy is no permission yet: a claim or the pool's hold can
 * still put it off, in `judgeDestruction`.
 */
export function decideFate(facts: FateFacts): Fate {
  switch (facts.subject) {
    case 'Owner':
      return fateOfOwner(facts);
    case 'Replica':
      return fateOfReplica(facts);
    case 'Record':
      return fateOfRecord(facts);
    case 'MoveSource':
      return fateOfMoveSource(facts);
  }
}

/** Says why the wish alone keeps the data, whatever the other facts are, if it does. */
export function wishToKeep({ evicted, deletionPolicy }: Wish): KeepReason | undefined {
  if (evicted) return 'Evicted';
  return deletionPolicy === 'Delete' ? undefined : 'PolicyRetains';
}

/** Returns the deletionPolicy that says the same as this fate. */
export function policyOf(fate: Fate): DeletionPolicy {
  return fate.action === 'Destroy' ? 'Delete' : 'Retain';
}

function fateOfOwner(facts: OwnerFacts): Fate {
  if (facts.crdDeleted) return keep('CrdDeleted');
  const wished = wishToKeep(facts);
  if (wished) return keep(wished);
  if (facts.recordRetains) return keep('RecordRetains');
  const { poolMs, promisedMs, published, forOnePod, expired, destructionBegun } = facts.delay;
  if (destructionBegun) return DESTROY;
  const delayMs = Math.max(promisedMs, published && !forOnePod && !expired ? poolMs : 0);
  return delayMs > 0 ? keepFor(delayMs) : DESTROY;
}

function fateOfReplica(facts: ReplicaFacts): Fate {
  if (facts.crdDeleted) return keep('CrdDeleted');
  if (facts.newerCopyLost) return keep('SourceLost');
  if (facts.deletionPolicy !== 'Delete') return keep('PolicyRetains');
  return facts.recordRetains ? keep('RecordRetains') : DESTROY;
}

function fateOfRecord(facts: RecordFacts): Fate {
  if (facts.crdDeleted) return keep('CrdDeleted');
  if (facts.newerCopyLost) return keep('TargetLost');
  const classReason = classReasonToKeep(facts.classPolicy);
  if (classReason) return keep(classReason);
  if (facts.formerOwnerRetains) return keep('FormerOwnerRetains');
  if (facts.deletionPolicy === 'Delete') return DESTROY;
  const remainingMs = timeUntilPurge(facts.purge);
  if (Number.isNaN(remainingMs)) return keep('PolicyRetains');
  return remainingMs > 0 ? keepFor(remainingMs) : { action: 'Destroy', reason: 'DelayOver' };
}

/** Both clocks must have passed purgeAfter. Returns NaN if the record has no such time, or it cannot be read. */
function timeUntilPurge(purge: RecordFacts['purge']): number {
  return typeof purge === 'object' ? purge.after - Math.min(purge.now, purge.countedTime) : NaN;
}

function fateOfMoveSource(facts: MoveSourceFacts): Fate {
  if (!facts.arrived) return keep('TargetLost');
  const wished = wishToKeep(facts);
  if (wished) return keep(wished);
  return facts.delayMs > 0 ? keepFor(facts.delayMs) : keep('PolicyRetains');
}
