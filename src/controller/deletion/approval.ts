// Gathers the facts for the controller's key to destroying storage.
import { currentCondition, fails, type Finding } from '../../api/conditions.ts';
import { leakName } from '../../api/identity.ts';
import { isRecord, type LeakedVolume, leakedVolumes, recordRetains, successorOf } from '../../api/leaked-volume.ts';
import type { LocalPool } from '../../api/local-pool.ts';
import { localSnapshots } from '../../api/local-snapshot.ts';
import { isLostOrOrphaned, type LocalVolume } from '../../api/local-volume.ts';
import { describeOwner, isReleased, storageID, type StorageOwner } from '../../api/owner.ts';
import { isBeingImported, mayPublish } from '../../binding/annotation.ts';
import { isBound } from '../../binding/claims.ts';
import { delayFacts } from '../../binding/delay-facts.ts';
import { decideFate, type FateFacts } from '../../binding/fate.ts';
import { ignoreMissingKind } from '../../kube/errors.ts';
import { keyOf, persistentVolumes, type Claim, type ObjectName, type PersistentVolume } from '../../kube/types.ts';
import { CATCH_UP_MS } from '../claim-barrier.ts';
import type { Context } from '../context.ts';
import { judgeDestruction } from './judge-destruction.ts';
import { cachedVerdict, findHolder, liveVerdict } from './older-copy.ts';
import { formerOwnerPolicy, isUnedited } from './record-fate.ts';

export interface Candidate {
  object: StorageOwner | LeakedVolume;
  volumeID: string;
  facts: FateFacts;
  /** The volume or snapshot that the storage belongs to, or belonged to. */
  owner?: ObjectName;
}

interface Observed {
  crdDeleted: boolean;
  pool?: LocalPool;
  /** The PV that has the owner's name, whatever storage it stands for. */
  namesake?: PersistentVolume;
  claims: Claim[];
  owners: StorageOwner[];
  records: LeakedVolume[];
  newerCopy?: Finding;
}

/**
 * The cache is enough to refuse, or to let an approval stand. Only live reads approve. `unpublishedSince` says that this
 * very pass has read the CRD, and after that `performance.now()` has written the volume and removed its PV.
 */
export async function judgeApproval(
  context: Context,
  candidate: Candidate,
  unpublishedSince?: number,
): Promise<Finding> {
  const cached = judge(context, candidate, observeCache(context, candidate));
  const standing = currentCondition(candidate.object, 'DeletionApproved')?.status === 'True';
  if (cached.status === 'True' ? standing : cached.reason !== 'PersistentVolumeRemains') return cached;
  return judge(context, candidate, await observeLive(context, candidate, unpublishedSince));
}

/** Whether, going by the caches, only a PersistentVolume stands in the way of the approval. */
export function waitsOnlyForPV(context: Context, candidate: Candidate): boolean {
  return judge(context, candidate, observeCache(context, candidate)).reason === 'PersistentVolumeRemains';
}

/** The first by name of the claims that is bound to the storage's PV or names it. */
export function claimOn(
  { volumeID, owner }: Pick<Candidate, 'volumeID' | 'owner'>,
  namesake: PersistentVolume | undefined,
  claims: Claim[],
) {
  const name = volumeName(owner);
  if (!name || (namesake && !mayPublish(namesake, volumeID))) return undefined;
  const users = claims.filter((claim) => claim.spec.volumeName === name || isBound(namesake, claim));
  return users.map(({ metadata }) => keyOf(metadata)).sort()[0];
}

function volumeName(owner: ObjectName | undefined): string | undefined {
  return owner?.namespace ? undefined : owner?.name;
}

function judge(context: Context, candidate: Candidate, observed: Observed): Finding {
  const { object, volumeID } = candidate;
  const { pool, namesake, claims, owners } = observed;
  const others = owners.filter(
    (owner) => owner.metadata.uid !== object.metadata.uid && storageID(owner) === volumeID && !isReleased(owner),
  );
  const elsewhere = context.view
    .persistentVolumesOfStorage(volumeID)
    .find((pv) => pv.metadata.name !== volumeName(candidate.owner));
  const poolState = pool?.spec.holdDeletion ? 'Holding' : 'Open';
  return judgeDestruction({
    fate: decideFate({
      ...candidate.facts,
      ...(observed.crdDeleted && { cause: 'CrdDeleted' }),
      ...(isRecord(object)
        ? { formerOwnerPolicy: formerOwnerPolicy(context, object, owners) }
        : { delay: delayFacts(object, pool), recordRetains: recordRetains(object, observed.records) }),
    }),
    poolName: object.spec.poolName ?? '',
    pool: pool ? poolState : 'Missing',
    claim: claimOn(candidate, namesake, claims),
    // Always the same one of several, so that the message does not change for nothing.
    otherOwner: others.map(({ metadata }) => describeOwner(metadata)).sort()[0],
    newerCopy: isRecord(object) && !isUnedited(object) ? holdOnPurge(context, object) : observed.newerCopy,
    persistentVolume: (mayPublish(namesake, volumeID) || isBeingImported(namesake) ? namesake : elsewhere)?.metadata
      .name,
  });
}

/** A person's purge of an older copy needs no proof. It waits only while a volume that has lost its storage may need it. */
function holdOnPurge({ view }: Context, record: LeakedVolume): Finding | undefined {
  const successor = successorOf(record);
  const holder = successor && findHolder(view, successor);
  if (!holder || isRecord(holder) || !isLostOrOrphaned(holder)) return undefined;
  const cause = `${describeOwner(holder.metadata)} has lost its storage, so this may be the last of its data.`;
  return fails('TargetLost', `${cause} Mend or delete it to go on.`);
}

function observeCache(context: Context, { object, volumeID, owner }: Candidate): Observed {
  const { view } = context;
  const name = volumeName(owner);
  const namesake = name ? view.persistentVolumes.get(name) : undefined;
  const bound = context.view.boundClaim(namesake);
  return {
    crdDeleted: false,
    pool: view.pools.get(object.spec.poolName ?? ''),
    namesake,
    claims: [...(name ? view.claimsNaming(name) : []), ...(bound ? [bound] : [])],
    owners: view.ownersOfStorage(volumeID),
    records: view.leaksOfStorage(volumeID),
    newerCopy: cachedVerdict(context, object),
  };
}

async function observeLive(context: Context, candidate: Candidate, unpublishedSince?: number): Promise<Observed> {
  const { client, live, view } = context;
  const { object, owner } = candidate;
  const name = volumeName(owner);
  // First, because once the PV is gone no claim can bind behind the listing's back.
  const namesake = name && unpublishedSince === undefined ? await client.get(persistentVolumes, { name }) : undefined;
  const [crdDeleted, pool, listed, volumes, snapshots, records, newerCopy] = await Promise.all([
    unpublishedSince === undefined && live.isCrdDeleted(object),
    live.pool(object.spec.poolName ?? ''),
    name ? live.allClaims() : [],
    volumesNaming(context, candidate, unpublishedSince),
    owner?.namespace ? client.list(localSnapshots, { namespace: owner.namespace }) : { items: [] },
    isRecord(object) ? [] : liveRecords(context, candidate),
    liveVerdict(context, object),
  ]);
  const claims = listed ?? [...view.claimsNaming(name ?? ''), view.boundClaim(namesake) ?? []].flat();
  return { crdDeleted, pool, namesake, claims, owners: [...volumes, ...snapshots.items], records, newerCopy };
}

/** The records that matter were written by a controller, so a cache that works knows of them, if not of their last edit. */
async function liveRecords({ client, view }: Context, { object, volumeID }: Candidate): Promise<LeakedVolume[]> {
  const names = new Set(view.leaksOfStorage(volumeID).map(({ metadata }) => metadata.name));
  if (view.leaks.problem) names.add(leakName(object.spec.nodeName ?? '', volumeID));
  const read = (name: string) => client.get(leakedVolumes, { name }).catch(ignoreMissingKind);
  const records = await Promise.all([...names].map(read));
  return records.flatMap((record) => record ?? []);
}

async function volumesNaming({ live, view }: Context, { object, volumeID }: Candidate, writtenSince?: number) {
  const isCurrent =
    writtenSince !== undefined && (await view.volumes.hasCaughtUp(object as LocalVolume, writtenSince, CATCH_UP_MS));
  return isCurrent ? view.ownersOfStorage(volumeID) : live.volumesNaming(volumeID);
}
