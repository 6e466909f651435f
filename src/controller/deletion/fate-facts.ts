// Gathers the facts for `decideFate`: one function for each subject. Each takes what its caller has observed, from the
// caches or by live reads, and adds what the object itself says.
import { recordRetains, type LeakedVolume } from '../../api/leaked-volume.ts';
import { deletionDelayMs, type LocalPool } from '../../api/local-pool.ts';
import { hasExpired } from '../../api/local-snapshot.ts';
import { isTemporary, type LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import {
  hasDestructionBegun,
  isReplica,
  isSnapshot,
  isVolume,
  preparedID,
  type StorageOwner,
} from '../../api/owner.ts';
import { readClaimCopy } from '../../binding/claim-copy.ts';
import { provisionedClaimUID } from '../../binding/claims.ts';
import {
  wishToKeep,
  type MoveSourceFacts,
  type OwnerFacts,
  type RecordFacts,
  type ReplicaFacts,
  type Wish,
} from '../../binding/fate.ts';
import { readNote } from '../../binding/policy-notes.ts';

/** For how long a move's source is kept if its pool has no deletionDelay. */
const DEFAULT_SOURCE_DELAY_MS = 3_600_000;

/** `newerCopyLost` counts only for a replica, which is the one owner that is an older copy. */
export function ownerFacts(
  owner: StorageOwner,
  observed: Pick<ReplicaFacts, 'crdDeleted' | 'newerCopyLost'> & {
    pool: LocalPool | undefined;
    records: LeakedVolume[];
  },
): OwnerFacts | ReplicaFacts {
  const common = { crdDeleted: observed.crdDeleted, recordRetains: recordRetains(owner, observed.records) };
  if (isReplica(owner)) {
    const { deletionPolicy } = owner.spec;
    return { subject: 'Replica', ...common, deletionPolicy, newerCopyLost: observed.newerCopyLost };
  }
  return {
    subject: 'Owner',
    ...common,
    ...wishOf(owner),
    delay: {
      poolMs: deletionDelayMs(observed.pool),
      promisedMs: readNote(owner, 'deletionDelay') ?? 0,
      published: Boolean(owner.spec.volumeID),
      forOnePod: isVolume(owner) && (isTemporary(owner) || wasMadeForOnePod(owner)),
      expired: isSnapshot(owner) && hasExpired(owner),
      destructionBegun: hasDestructionBegun(owner),
    },
  };
}

export function recordFacts(
  record: LeakedVolume,
  observed: Pick<RecordFacts, 'crdDeleted' | 'newerCopyLost' | 'classPolicy' | 'purge'> & {
    owners: StorageOwner[];
    /** The last state of an owner that was forced away, and whose policy has yet to reach this record. */
    tombstone: StorageOwner | undefined;
  },
): RecordFacts {
  const { owners, tombstone, ...facts } = observed;
  // Someone else's finalizer may keep the former owner open to edits after its record was written.
  const formerUID = isUnedited(record) ? record.spec.formerOwner?.uid : undefined;
  const former = owners.find(({ metadata }) => metadata.uid === formerUID);
  return {
    subject: 'Record',
    ...facts,
    deletionPolicy: record.spec.deletionPolicy,
    // A tombstone's Retain counts even against an edit of the record, because their order is unknown.
    formerOwnerRetains: [former, tombstone].some((owner) => owner?.spec.deletionPolicy === 'Retain'),
  };
}

/**
 * `volume` has been switched, and `sourcePool` is the pool that it has left. What a restore replaces is the only copy of
 * that data, so it expires only if it counts as deleted, and the pool has a delay.
 */
export function moveSourceFacts(volume: LocalVolume, sourcePool: LocalPool | undefined): MoveSourceFacts {
  const restore = volume.status?.move?.restore;
  const poolMs = !restore || restore.replaced?.reason === 'Deleted' ? deletionDelayMs(sourcePool) : 0;
  return {
    subject: 'MoveSource',
    ...wishOf(volume),
    arrived: preparedID(volume) !== undefined,
    delayMs: restore ? poolMs : poolMs || DEFAULT_SOURCE_DELAY_MS,
  };
}

/** Whether the owner itself asks for its data to be destroyed. If it does not, its fate is always to be kept. */
export function asksToDestroy(owner: StorageOwner): boolean {
  return wishToKeep(wishOf(owner)) === undefined;
}

/** True if no user has changed the policy that the record inherited. Changing only `purgeAfter` does not count. */
export function isUnedited({ metadata: { uid, generation, annotations }, spec }: LeakedVolume): boolean {
  if (spec.deletionPolicy === 'Retain' && spec.purgeAfter) return true;
  return generation === 1 || annotations?.[Annotation.unedited] === `${uid}/${generation}`;
}

function wishOf(owner: StorageOwner): Wish {
  const evicted = readNote(owner, 'evictedClaim') !== null;
  return { deletionPolicy: owner.spec.deletionPolicy, evicted };
}

/** A volume that existed before, and was only bound to a generic ephemeral claim, may hold data that should last. */
function wasMadeForOnePod(volume: LocalVolume): boolean {
  const claim = readClaimCopy(volume);
  return claim?.genericEphemeral === true && claim.uid === provisionedClaimUID(volume);
}
