// Gathers the facts for `judgeDestruction`. Its approval is the controller's key to destroying storage, and the agent's
// own check is the other key.
import { currentCondition, fails, type Finding } from '../../api/conditions.ts';
import { leakName } from '../../api/identity.ts';
import { isRecord, leakedVolumes, successorOf, type LeakedVolume } from '../../api/leaked-volume.ts';
import type { LocalPool } from '../../api/local-pool.ts';
import { localSnapshots } from '../../api/local-snapshot.ts';
import { isLostOrOrphaned, isTemporarySnapshot, type LocalVolume } from '../../api/local-volume.ts';
import {
  describeOwner,
  isReleased,
  isVolume,
  ownerOfRecord,
  refOf,
  storageID,
  type OwnerName,
  type StorageOwner,
} from '../../api/owner.ts';
import { isBeingImported, mayPublish } from '../../binding/annotation.ts';
import { isBound } from '../../binding/claims.ts';
import { decideFate, type FateFacts } from '../../binding/fate.ts';
import { classFacts } from '../../binding/policy-facts.ts';
import { ignoreMissingKind } from '../../kube/errors.ts';
import { keyOf, persistentVolumes, type Claim, type PersistentVolume } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { CATCH_UP_MS } from '../live-reads.ts';
import { cachedNewerCopy, findNewerData, liveNewerCopy } from '../record/older-copy.ts';
import { isUnedited, ownerFacts, recordFacts } from './fate-facts.ts';
import { judgeDestruction } from './judge-destruction.ts';

/** An object whose storage is to be destroyed. */
type Candidate = StorageOwner | LeakedVolume;

interface Observed {
  crdDeleted: boolean;
  pool?: LocalPool;
  /** The PV that has the owner's name. It may stand for other storage. */
  sameNamePV?: PersistentVolume;
  claims: Claim[];
  owners: StorageOwner[];
  records: LeakedVolume[];
  newerCopy?: Finding;
}

/**
 * Returns the condition DeletionApproved. The caches are enough to refuse, or to let an approval stand, but only live
 * reads approve. A pass that has just read the CRD, written the volume and removed its PV can spare some of those
 * reads: it gives the `performance.now()` from before that write as `unpublishedSince`.
 */
export async function judgeApproval(
  context: Context,
  candidate: Candidate,
  unpublishedSince?: number,
): Promise<Finding> {
  const cached = judge(context, candidate, observeCache(context, candidate));
  const standing = currentCondition(candidate, 'DeletionApproved')?.status === 'True';
  if (cached.status === 'True' ? standing : cached.reason !== 'PersistentVolumeRemains') return cached;
  return judge(context, candidate, await observeLive(context, candidate, unpublishedSince));
}

/** Whether, going by the caches, only a PersistentVolume stands in the way of the approval. */
export function waitsOnlyForPV(context: Context, candidate: Candidate): boolean {
  return judge(context, candidate, observeCache(context, candidate)).reason === 'PersistentVolumeRemains';
}

/** Returns the key of a claim that is bound to the storage's PV or names it. Of several, it is always the same one. */
export function claimOn(candidate: Candidate, sameNamePV: PersistentVolume | undefined, claims: Claim[]) {
  const name = volumeNameOf(candidate);
  if (!name || (sameNamePV && !mayPublish(sameNamePV, volumeIDOf(candidate)))) return undefined;
  const users = claims.filter((claim) => claim.spec.volumeName === name || isBound(sameNamePV, claim));
  return users.map(({ metadata }) => keyOf(metadata)).sort()[0];
}

/** Returns the owner that the storage belongs to, or belonged to. */
function ownerOf(candidate: Candidate): OwnerName | undefined {
  return isRecord(candidate) ? ownerOfRecord(candidate) : refOf(candidate);
}

function volumeNameOf(candidate: Candidate): string | undefined {
  const owner = ownerOf(candidate);
  return owner?.kind === 'LocalVolume' ? owner.name : undefined;
}

function volumeIDOf(candidate: Candidate): string {
  return isRecord(candidate) ? candidate.spec.volumeID : (storageID(candidate) ?? '');
}

function judge(context: Context, candidate: Candidate, observed: Observed): Finding {
  const { pool, sameNamePV, claims, owners } = observed;
  const volumeID = volumeIDOf(candidate);
  const others = owners.filter(
    (owner) => owner.metadata.uid !== candidate.metadata.uid && storageID(owner) === volumeID && !isReleased(owner),
  );
  const otherPV = context.view
    .persistentVolumesOfStorage(volumeID)
    .find((pv) => pv.metadata.name !== volumeNameOf(candidate));
  const pv = mayPublish(sameNamePV, volumeID) || isBeingImported(sameNamePV) ? sameNamePV : otherPV;
  // A backup's snapshot that was held would slow its source, and keep that from its next backup.
  const isExempt = !isRecord(candidate) && isVolume(candidate) && isTemporarySnapshot(candidate);
  const poolState = pool?.spec.holdDeletion && !isExempt ? 'Holding' : 'Open';
  return judgeDestruction({
    fate: decideFate(fateFacts(context, candidate, observed)),
    poolName: candidate.spec.poolName ?? '',
    pool: pool ? poolState : 'Missing',
    claim: claimOn(candidate, sameNamePV, claims),
    // Always the same one of several, so that the message does not change for nothing.
    otherOwner: others.map(describeOwner).sort()[0],
    newerCopy: isRecord(candidate) && !isUnedited(candidate) ? holdOnPurge(context, candidate) : observed.newerCopy,
    persistentVolume: pv?.metadata.name,
  });
}

function fateFacts({ tombstones }: Context, candidate: Candidate, observed: Observed): FateFacts {
  const { crdDeleted, pool, records, owners } = observed;
  // judgeDestruction gets the whole verdict on a newer copy, and refuses with its message unless that copy is whole.
  const newerCopyLost = false;
  if (!isRecord(candidate)) return ownerFacts(candidate, { crdDeleted, newerCopyLost, pool, records });
  // This pass has already written what the class and purgeAfter say into the record's policy.
  const followed = { classPolicy: classFacts(candidate, 'NotFollowed'), purge: 'NotScheduled' } as const;
  const tombstone = tombstones.get(candidate.spec.volumeID);
  return recordFacts(candidate, { crdDeleted, newerCopyLost, owners, tombstone, ...followed });
}

/** A user's own purge of an older copy needs no proof. It waits only while the newer volume has lost its storage. */
function holdOnPurge({ view }: Context, record: LeakedVolume): Finding | undefined {
  const successor = successorOf(record);
  const newer = successor && findNewerData(view, successor);
  if (!newer || isRecord(newer) || !isLostOrOrphaned(newer)) return undefined;
  const cause = `${describeOwner(newer)} has lost its storage, so this may be the last of its data.`;
  return fails('TargetLost', `${cause} Mend or delete it to go on.`);
}

function observeCache(context: Context, candidate: Candidate): Observed {
  const { view } = context;
  const [name, volumeID] = [volumeNameOf(candidate), volumeIDOf(candidate)];
  const sameNamePV = name ? view.persistentVolumes.get(name) : undefined;
  const bound = view.boundClaim(sameNamePV);
  return {
    crdDeleted: false,
    pool: view.pools.get(candidate.spec.poolName ?? ''),
    sameNamePV,
    claims: [...(name ? view.claimsNaming(name) : []), ...(bound ? [bound] : [])],
    owners: view.ownersOfStorage(volumeID),
    records: view.recordsOfStorage(volumeID),
    newerCopy: cachedNewerCopy(context, candidate),
  };
}

async function observeLive(context: Context, candidate: Candidate, unpublishedSince?: number): Promise<Observed> {
  const { client, live, view } = context;
  const [name, namespace] = [volumeNameOf(candidate), ownerOf(candidate)?.namespace];
  // The PV is read first. Once it is gone no claim can bind, so the listing of claims cannot miss a new binding.
  const sameNamePV = name && unpublishedSince === undefined ? await client.get(persistentVolumes, { name }) : undefined;
  const [crdDeleted, pool, listed, volumes, snapshots, records, newerCopy] = await Promise.all([
    unpublishedSince === undefined && live.isCrdDeleted(candidate),
    live.pool(candidate.spec.poolName ?? ''),
    name ? live.allClaims() : [],
    volumesNaming(context, candidate, unpublishedSince),
    namespace ? client.list(localSnapshots, { namespace }) : [],
    isRecord(candidate) ? [] : liveRecords(context, candidate),
    liveNewerCopy(context, candidate),
  ]);
  const claims = listed ?? [...view.claimsNaming(name ?? ''), view.boundClaim(sameNamePV) ?? []].flat();
  return { crdDeleted, pool, sameNamePV, claims, owners: [...volumes, ...snapshots], records, newerCopy };
}

/**
 * Reads the storage's records live. The cache gives their names, because the records that matter here were written by a
 * controller, but it may lack a user's last edit.
 */
async function liveRecords({ client, view }: Context, candidate: Candidate): Promise<LeakedVolume[]> {
  const volumeID = volumeIDOf(candidate);
  const names = new Set(view.recordsOfStorage(volumeID).map(({ metadata }) => metadata.name));
  if (view.records.problem) names.add(leakName(candidate.spec.nodeName ?? '', volumeID));
  const read = (name: string) => client.get(leakedVolumes, { name }).catch(ignoreMissingKind);
  const records = await Promise.all([...names].map(read));
  return records.flatMap((record) => record ?? []);
}

/**
 * Returns the volumes that name the storage: from the cache if that has caught up with this pass's write, or else live.
 */
async function volumesNaming({ live, view }: Context, candidate: Candidate, writtenSince?: number) {
  const volumeID = volumeIDOf(candidate);
  const isCurrent =
    writtenSince !== undefined && (await view.volumes.hasCaughtUp(candidate as LocalVolume, writtenSince, CATCH_UP_MS));
  return isCurrent ? view.ownersOfStorage(volumeID) : live.volumesNaming(volumeID);
}
