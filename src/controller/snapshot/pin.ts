// Ties a new LocalSnapshot to the storage that it is to be taken of.
import { fails, findCondition, timestampOf, type Finding } from '../../api/conditions.ts';
import { keyOfOwner, keyOfRecord } from '../../api/data-key.ts';
import { derivedName } from '../../api/identity.ts';
import { isOpenTo } from '../../api/leaked-volume.ts';
import { poolRefusal } from '../../api/local-pool.ts';
import { groupKeyOf, localSnapshots, sourceIDOf, type LocalSnapshot } from '../../api/local-snapshot.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { Annotation, Label } from '../../api/names.ts';
import { isVolume } from '../../api/owner.ts';
import { hasReason } from '../../api/reasons.ts';
import { GROUP_ARRIVAL_MS, servesClaim } from '../../api/snapshot-request.ts';
import { volumeSnapshotOf } from '../../binding/snapshot-content.ts';
import type { LookUp } from '../../kube/cache.ts';
import { updateStatus } from '../../kube/changes.ts';
import { keyOf } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { servesContent } from '../csi/links.ts';
import { volumeOfClaim } from '../provisioner/source.ts';
import { describeTerms, nameInRun, scheduleOf, willExpireOne } from '../schedule/history.ts';
import { keptDataRefusal } from '../space/kept-data.ts';

export interface SnapshotContext extends Context {
  /** By NAMESPACE/NAME of the group. */
  snapshotsInGroup: LookUp<LocalSnapshot>;
}

/** The source goes into the status, which tenants cannot write, so an agent copies only what the claim really holds. */
export async function pin(context: SnapshotContext, snapshot: LocalSnapshot): Promise<LocalSnapshot | Finding> {
  const { client } = context;
  const source = sourceOf(context, snapshot);
  if ('reason' in source) return source;
  const { volume, claimUID } = source;
  if (!servesClaim(volume, claimUID)) return fails('Publishing', "Its claim's volume has yet to note the binding.");
  const { nodeName, poolName, volumeID: sourceVolumeID = '' } = volume.spec;
  const memberUIDs = snapshot.spec.group ? membersOf(context, snapshot, nodeName) : undefined;
  if (memberUIDs && 'reason' in memberUIDs) return memberUIDs;
  const overQuota = quotaObstacle(context, snapshot, source);
  if (overQuota) return overQuota;
  const labels = snapshot.spec.group && { [Label.group]: groupLabelOf(snapshot.spec.group.name) };
  const placed = await client.patch(localSnapshots, snapshot, { metadata: { labels }, spec: { nodeName, poolName } });
  const status = memberUIDs ? { group: { sourceVolumeID, memberUIDs } } : { sourceVolumeID };
  const { size, storageClassName, accessModes } = volume.spec;
  const time = timeAskedFor(context, snapshot);
  const request = { claimUID, claimedSize: String(size), storageClassName, accessModes, time };
  const key = { encryption: volume.spec.encryption, keyFingerprint: volume.status?.keyFingerprint };
  return updateStatus(client, localSnapshots, placed, {
    ...status,
    ...key,
    request,
    schedule: termsOf(context, snapshot),
  });
}

const MAX_LABEL = 63;

const groupLabelOf = (name: string) => (name.length <= MAX_LABEL ? name : derivedName(name, name));

/** The terms go into the status too, so that no tenant can make an older snapshot skip its pool's deletionDelay. */
function termsOf(context: Context, snapshot: LocalSnapshot) {
  const schedule = scheduleOf(context, snapshot);
  return (
    schedule && { uid: schedule.metadata.uid, terms: describeTerms(schedule), run: schedule.status?.run?.number ?? 0 }
  );
}

/** A group passes as a whole. So does a scheduled snapshot that will let an older one expire, or none ever would. */
function quotaObstacle(context: SnapshotContext, snapshot: LocalSnapshot, source: Source): Finding | undefined {
  const pool = context.view.pools.get(source.volume.spec.poolName);
  const refusal = pool && keptDataRefusal(context, source.volume.spec.claimRef?.namespace ?? '', pool);
  const members = snapshot.spec.group ? context.snapshotsInGroup(groupKeyOf(snapshot) ?? '') : [snapshot];
  if (!refusal || members.some(({ status }) => status?.group)) return undefined;
  const schedule = scheduleOf(context, snapshot);
  const claimUIDs = members.flatMap(
    ({ metadata, spec }) => context.view.claims.get(keyOf({ ...metadata, name: spec.claimName }))?.metadata.uid ?? [],
  );
  const isInRun = schedule && snapshot.metadata.name === nameInRun(schedule, snapshot.spec.claimName);
  return isInRun && willExpireOne(context, schedule, claimUIDs) ? undefined : fails('KeptDataOverQuota', refusal);
}

/** A snapshot may be made ahead of its claim, its group or room in its quota. It then counts as asked for once they are there. */
function timeAskedFor({ client }: Context, snapshot: LocalSnapshot): string {
  const ready = findCondition(snapshot, 'Ready');
  const wasEarly = hasReason(
    ready,
    'SourceNotReady',
    'Publishing',
    'WaitingForGroup',
    'GroupIncomplete',
    'KeptDataOverQuota',
  );
  return wasEarly ? timestampOf(client.now()) : snapshot.metadata.creationTimestamp;
}

interface Source {
  volume: LocalVolume;
  claimUID: string;
}

function boundSource(context: Context, snapshot: LocalSnapshot): Source | Finding {
  const { view } = context;
  const { metadata, spec } = snapshot;
  const volumeSnapshot = servesContent(context, snapshot) ? volumeSnapshotOf(snapshot) : undefined;
  const sourceID = metadata.annotations?.[Annotation.sourceVolumeID] ?? '';
  const volume = volumeSnapshot
    ? (view.ownersOfStorage(sourceID).find(isVolume) ?? `No LocalVolume has the storage ${sourceID}.`)
    : volumeOfClaim(context, { namespace: metadata.namespace, name: spec.claimName });
  // A VolumeSnapshotContent is made only once its claim is bound, so its source is not merely early.
  const reason = volumeSnapshot ? 'SourceElsewhere' : 'SourceNotReady';
  if (typeof volume === 'string') return fails(reason, volume);
  const pv = view.persistentVolumes.get(volume.metadata.name);
  const claim = pv && view.boundClaim(pv);
  const { namespace = '' } = volumeSnapshot ?? metadata;
  if (claim?.metadata.namespace === namespace) return { volume, claimUID: claim.metadata.uid };
  return fails(reason, `Its source is not bound to a claim of namespace ${namespace}.`);
}

function sourceOf(context: Context, snapshot: LocalSnapshot): Source | Finding {
  const { spec } = snapshot;
  const source = boundSource(context, snapshot);
  if ('reason' in source) return source;
  const { nodeName, poolName, volumeMode } = source.volume.spec;
  const pool = context.view.pools.get(poolName);
  const refusal = pool && poolRefusal(pool, { accessModes: [], volumeMode, source: {} });
  if (refusal) return fails('Unsupported', refusal);
  if ((spec.nodeName ?? nodeName) === nodeName && (spec.poolName ?? poolName) === poolName) return source;
  const advice = 'Create the snapshot again without nodeName and poolName.';
  return fails('SourceElsewhere', `The claim is in pool ${poolName} on node ${nodeName}. ${advice}`);
}

function isArriving({ client }: Context, members: LocalSnapshot[]): boolean {
  return members.some(({ metadata }) => client.now() - Date.parse(metadata.creationTimestamp) < GROUP_ARRIVAL_MS);
}

/** Returns the UIDs of the snapshot's group, once all of it can be taken. */
function membersOf(context: SnapshotContext, snapshot: LocalSnapshot, nodeName: string): string[] | Finding {
  const { name = '', size = 0 } = snapshot.spec.group ?? {};
  const members = context.snapshotsInGroup(groupKeyOf(snapshot) ?? '');
  const settled = members.map(({ status }) => status?.group?.memberUIDs).find(Boolean);
  if (settled?.includes(snapshot.metadata.uid)) return settled;
  if (settled ?? members.some(({ spec }) => spec.volumeID))
    return fails('GroupFailed', `Group ${name} was taken without this snapshot. Use another name.`);
  if (members.length > size || members.some(({ spec }) => spec.group?.size !== size))
    return fails('GroupFailed', `Group ${name} has ${members.length} snapshots, and each must give that as its size.`);
  if (members.length < size) {
    const reason = isArriving(context, members) ? 'WaitingForGroup' : 'GroupIncomplete';
    return fails(reason, `Group ${name} has ${members.length} of its ${size} snapshots.`);
  }
  const twice = members.find(
    (member, index) => members.findIndex(({ spec }) => spec.claimName === member.spec.claimName) < index,
  );
  if (twice) return fails('GroupFailed', `Group ${name} names claim ${twice.spec.claimName} twice.`);
  const obstacle = members.map((member) => memberObstacle(context, member, nodeName)).find(Boolean);
  return obstacle ?? members.map(({ metadata }) => metadata.uid).sort();
}

function memberObstacle(context: Context, member: LocalSnapshot, nodeName: string): Finding | undefined {
  const source = sourceOf(context, member);
  const it = `Snapshot ${member.metadata.name} of its group`;
  if ('reason' in source) return fails('GroupIncomplete', `${it} cannot be taken. ${source.message}`);
  const { nodeName: memberNode } = source.volume.spec;
  if (memberNode === nodeName) return undefined;
  return fails('GroupFailed', `${it} is on node ${memberNode}, and this one on ${nodeName}.`);
}

/** An agent reads no namespace, and gives a kept snapshot only to the one that it was taken in. */
export async function noteNamespace({ client, view }: Context, snapshot: LocalSnapshot): Promise<LocalSnapshot> {
  if (!snapshot.spec.volumeID || snapshot.status?.volumeID) return snapshot;
  const namespaceUID = view.namespaceUID(snapshot.metadata.namespace, snapshot);
  return updateStatus(client, localSnapshots, snapshot, { namespaceUID });
}

/**
 * Fills in where the key of an encrypted snapshot is, if pinning has not: from the record of one that is attached, or
 * from the source of one that an earlier version took. That source may have had its passphrase changed since, so its
 * fingerprint is not taken over.
 */
export async function inheritKey(context: Context, snapshot: LocalSnapshot): Promise<LocalSnapshot> {
  const { client, view } = context;
  const { metadata, spec, status = {} } = snapshot;
  const { encryption, namespaceUID } = status;
  if (encryption) return snapshot;
  // A tenant may write any volumeID, and must learn nothing of another namespace's data.
  const record = view
    .recordsOfStorage(spec.volumeID ?? '')
    .filter((record) => !record.spec.namespaceUID || servesContent(context, snapshot) || isOpenTo(record, namespaceUID))
    .find((record) => record.spec.formerOwner?.namespace === metadata.namespace);
  const recorded = record && keyOfRecord(record);
  const source = view.ownersOfStorage(sourceIDOf(snapshot) ?? '').find(isVolume);
  const secretRef = recorded?.secretRef ?? (source && keyOfOwner(source)?.secretRef);
  if (!secretRef) return snapshot;
  const key = { encryption: { secretRef }, keyFingerprint: recorded?.fingerprint };
  return updateStatus(client, localSnapshots, snapshot, key);
}
