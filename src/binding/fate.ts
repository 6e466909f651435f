// The one place that says whether data is kept or destroyed. Everything else gathers facts for it, or acts on its answer.
import type { DeletionPolicy } from '../api/fields.ts';

export type ClassPolicy = DeletionPolicy | 'NotFound';

export interface FateFacts {
  /**
   * How the deletion came about, where it says nothing of a wish to destroy: the controller evicted the claim, the CRD
   * is being deleted, or the object went without being released, so that nobody saw its last policy. For the
   * source of a move: the target has never taken up the copy, or has lost it. For its copy: the source is lost. Either
   * may then be the last of the data.
   */
  cause?: 'Evicted' | 'CrdDeleted' | 'Unreleased' | 'TargetLost' | 'SourceLost';
  /** The policy of the volume, snapshot or record itself. */
  deletionPolicy: DeletionPolicy;
  /** The reclaim policy of a volume's PersistentVolume. */
  reclaimPolicy?: {
    /** The policy that the volume has taken account of. */
    seen: DeletionPolicy;
    /** Unknown: the PV has gone, and its policy may have been switched before it went. */
    now: DeletionPolicy | 'Unknown';
    /** Whether a switch to Delete carries over, as it does to the volumes that the operator made or imported. */
    followed: boolean;
    /** Whether the volume may have been edited after the PV was last known to say Retain. */
    volumeEdited: boolean;
  };
  /** The reclaim policy of a discovered disk's StorageClass. */
  classPolicy?: {
    /** The policy that the volume or record has taken account of, if any. */
    seen?: ClassPolicy;
    now: ClassPolicy;
    /** Whether the disk has never had a claim, and nobody has edited its volume. */
    unused: boolean;
  };
  /** For a record that nobody has edited: the policy of the object that it was copied from, while that still exists. */
  formerOwnerPolicy?: DeletionPolicy;
  /** For a volume or snapshot whose release has begun: its record keeps the data for good. */
  recordRetains?: boolean;
  /** For a volume or snapshot that has been deleted. */
  delay?: {
    /** Its pool's deletionDelay, or 0. */
    poolMs: number;
    /** The delay that is noted on the object itself, or 0. */
    promisedMs: number;
    /** Whether a pod may ever have had the storage. */
    published: boolean;
    /** Whether it was made for one pod, and is meant to go with that. */
    genericEphemeral: boolean;
    destructionBegun: boolean;
  };
  /** For a record with a purgeAfter. These are times on the API server's clock. */
  purge?: {
    after: number;
    now: number;
    /** What the time would be if that clock had only run, and never been set, since the delay began. */
    countedTime?: number;
  };
}

export const KEEP_REASONS = [
  'CrdDeleted',
  'Evicted',
  'Unreleased',
  'TargetLost',
  'SourceLost',
  'ClassRetains',
  'ClassNotFound',
  'ReclaimPolicyRetains',
  'ReclaimPolicyUnknown',
  'FormerOwnerRetains',
  'RecordRetains',
  'EditOrderUnknown',
  'PolicyRetains',
] as const;

export const DESTROY_REASONS = ['PolicyDeletes', 'ReclaimPolicyDeletes', 'ClassDeletes', 'DelayOver'] as const;

export type Fate =
  | { action: 'Keep'; reason: (typeof KEEP_REASONS)[number] }
  /** `delayMs` is how much longer the data is kept. */
  | { action: 'KeepUntil'; reason: 'DeletionDelayed'; delayMs: number }
  | { action: 'Destroy'; reason: (typeof DESTROY_REASONS)[number] };

/**
 * What becomes of the data if its object goes now. Where two signs of the user's wish disagree, or their order is
 * unknown, the data is kept. Destroy is no permission yet: claims and the pool's hold can still put it off.
 */
export function decideFate(facts: FateFacts): Fate {
  const reason = facts.cause ?? classReasonToKeep(facts) ?? copiedReasonToKeep(facts);
  if (reason) return { action: 'Keep', reason };
  if (facts.recordRetains && facts.deletionPolicy === 'Delete') return { action: 'Keep', reason: 'RecordRetains' };
  if (facts.deletionPolicy === 'Delete') return delayOf(facts) ?? { action: 'Destroy', reason: 'PolicyDeletes' };
  if (facts.purge) return endOfDelay(facts.purge);
  return overrideOfRetain(facts) ?? { action: 'Keep', reason: 'PolicyRetains' };
}

/** The deletionPolicy that says the same as this fate. */
export function policyOf(fate: Fate): DeletionPolicy {
  return fate.action === 'Destroy' ? 'Delete' : 'Retain';
}

function delayOf({ delay }: FateFacts): Fate | undefined {
  if (!delay || delay.destructionBegun) return undefined;
  const worthKeeping = delay.published && !delay.genericEphemeral;
  const delayMs = Math.max(delay.promisedMs, worthKeeping ? delay.poolMs : 0);
  return delayMs > 0 ? { action: 'KeepUntil', reason: 'DeletionDelayed', delayMs } : undefined;
}

/** Both clocks must have passed the time. One that cannot be read is never reached. */
function endOfDelay({ after, now, countedTime = now }: NonNullable<FateFacts['purge']>): Fate {
  const delayMs = after - Math.min(now, countedTime);
  if (Number.isNaN(delayMs)) return { action: 'Keep', reason: 'PolicyRetains' };
  return delayMs > 0
    ? { action: 'KeepUntil', reason: 'DeletionDelayed', delayMs }
    : { action: 'Destroy', reason: 'DelayOver' };
}

function classReasonToKeep({ classPolicy }: FateFacts) {
  if (!classPolicy) return undefined;
  const { seen, now } = classPolicy;
  if (now === 'Retain' && seen !== 'Retain') return 'ClassRetains';
  // A class that goes after it was seen changes nothing, because editing a class means deleting and creating it.
  return now === 'NotFound' && seen === undefined ? 'ClassNotFound' : undefined;
}

/** A Delete that was copied from another object counts only while that object is known to stand by it. */
function copiedReasonToKeep({ reclaimPolicy, formerOwnerPolicy }: FateFacts) {
  if (formerOwnerPolicy === 'Retain') return 'FormerOwnerRetains';
  if (reclaimPolicy?.seen !== 'Delete' || reclaimPolicy.now === 'Delete') return undefined;
  return reclaimPolicy.now === 'Retain' ? 'ReclaimPolicyRetains' : 'ReclaimPolicyUnknown';
}

/** Retain gives way only to a Delete that is known to have come later. */
function overrideOfRetain({ reclaimPolicy, classPolicy }: FateFacts): Fate | undefined {
  if (reclaimPolicy?.followed && reclaimPolicy.seen === 'Retain' && reclaimPolicy.now === 'Delete') {
    return reclaimPolicy.volumeEdited
      ? { action: 'Keep', reason: 'EditOrderUnknown' }
      : { action: 'Destroy', reason: 'ReclaimPolicyDeletes' };
  }
  const classHasCome = classPolicy?.seen === 'NotFound' && classPolicy.now === 'Delete';
  return classHasCome && classPolicy.unused ? { action: 'Destroy', reason: 'ClassDeletes' } : undefined;
}
