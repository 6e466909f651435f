// A ResourceQuota counts only claims. This holds a namespace's snapshots, and its deleted and replaced data, to a share
// of that quota too. Nothing is purged for it: the namespace's new claims and snapshots wait instead.
import { findCondition } from '../../api/conditions.ts';
import { bookedByRecord, isOpenTo, type LeakedVolume } from '../../api/leaked-volume.ts';
import { deletionDelayMs, type LocalPool } from '../../api/local-pool.ts';
import type { LocalSnapshot } from '../../api/local-snapshot.ts';
import { isTemporary, type LocalVolume } from '../../api/local-volume.ts';
import { isDeleting } from '../../api/owner.ts';
import { describeBytes, toBytes } from '../../api/quantity.ts';
import { namespaceOfRecord } from '../../binding/records.ts';
import { poolNameOf } from '../../binding/request.ts';
import { volumeSnapshotOf } from '../../binding/snapshot-content.ts';
import { keyOf } from '../../kube/types.ts';
import type { Context } from '../context.ts';

const DEFAULT_KEPT_DATA_PERCENT = 200;
const CLASS_QUOTA = '.storageclass.storage.k8s.io/requests.storage';

/** Says why the namespace gets no new claim or snapshot in this pool, if it gets none. */
export function keptDataRefusal(context: Context, namespace: string, pool: LocalPool): string | undefined {
  const quotaBytes = storageQuota(context, namespace, pool);
  if (quotaBytes === undefined) return undefined;
  const { keptDataPercent = DEFAULT_KEPT_DATA_PERCENT } = pool.spec;
  const keptBytes = bookedByKeptData(context, namespace, pool);
  if (keptBytes <= (quotaBytes * keptDataPercent) / 100) return undefined;
  return (
    `The snapshots and the deleted and replaced data of namespace ${namespace} book ${describeBytes(keptBytes)} of pool ` +
    `${pool.metadata.name}, whose keptDataPercent allows ${keptDataPercent}% of the storage quota of ${describeBytes(quotaBytes)}. ` +
    `Wait for deleted data to expire, or delete snapshots. An administrator can raise either limit, or purge: ` +
    `kubectl localvolume leaks list -n ${namespace}`
  );
}

/** Returns the lower of the namespace's quota for all storage, and the sum of those for the pool's classes. */
function storageQuota({ view }: Context, namespace: string, pool: LocalPool): number | undefined {
  const quotas = view.quotasIn(namespace);
  if (quotas.length === 0) return undefined;
  const lowest = (resource: string) =>
    Math.min(...quotas.flatMap(({ spec: { hard = {} } }) => (hard[resource] ? toBytes(hard[resource]) : [])));
  const ofClasses = view.classes
    .list()
    .filter((storageClass) => poolNameOf(storageClass) === pool.metadata.name)
    .map(({ metadata }) => lowest(metadata.name + CLASS_QUOTA))
    // A quota of 0 shuts a class off, and says nothing of how much the namespace may have of the others.
    .filter((bytes) => Number.isFinite(bytes) && bytes > 0);
  const bytes = Math.min(lowest('requests.storage'), ofClasses.reduce((sum, each) => sum + each, 0) || Infinity);
  return Number.isFinite(bytes) ? bytes : undefined;
}

function bookedByKeptData(context: Context, namespace: string, pool: LocalPool): number {
  const { view } = context;
  const inPool = ({ spec }: { spec: { poolName?: string } }) => spec.poolName === pool.metadata.name;
  const namespaceUID = view.namespaces.get(namespace)?.metadata.uid;
  const records = view
    .recordsOfTenant(namespace)
    .filter((record) => inPool(record) && isKeptData(record))
    .filter((record) => !record.spec.namespaceUID || isOpenTo(record, namespaceUID));
  // A volume goes on record a moment after its claim has gone, and the next claim may come before that.
  const leaving = deletionDelayMs(pool) > 0 ? view.volumesInNamespace(namespace).filter(inPool) : [];
  const booked = new Map<string, number>([
    ...leaving
      .filter((volume) => isOnItsWayToRecord(context, volume))
      .map(({ spec, status }) => [spec.volumeID ?? '', toBytes(status?.capacity ?? spec.size)] as const),
    ...records.map((record) => [record.spec.volumeID, bookedByRecord(record)] as const),
    ...view
      .snapshotsOfTenant(namespace)
      .filter(inPool)
      .map((snapshot) => [snapshot.status?.volumeID ?? snapshot.metadata.uid, bookedBy(snapshot)] as const),
  ]);
  return booked.values().reduce((sum, bytes) => sum + bytes, 0);
}

const isKeptData = ({ spec }: LeakedVolume) => spec.reason === 'Deleted' || spec.replacedBy !== undefined;

function isOnItsWayToRecord({ view }: Context, volume: LocalVolume): boolean {
  const { claimRef, deletionPolicy, volumeID } = volume.spec;
  if (!volumeID || !claimRef?.uid || deletionPolicy !== 'Delete' || isTemporary(volume)) return false;
  return isDeleting(volume) || view.claims.get(keyOf(claimRef))?.metadata.uid !== claimRef.uid;
}

/** Until its blocks have been counted, a snapshot counts at its full size. One that its agent has refused has none. */
function bookedBy(snapshot: LocalSnapshot): number {
  const { blocks, capacity, request } = snapshot.status ?? {};
  const isComing = (findCondition(snapshot, 'StorageReady')?.reason ?? 'Creating') === 'Creating';
  return blocks?.bookedBytes ?? toBytes(capacity ?? (isComing ? request?.claimedSize : undefined) ?? 0);
}

/** What a namespace with a quota keeps, or may keep, has changed. */
export function onKeptDataChange({ view }: Context, handler: (namespace: string) => void): void {
  const changed = (namespace = '') => view.quotasIn(namespace).length > 0 && handler(namespace);
  view.quotas.onChange(({ metadata }) => handler(metadata.namespace ?? ''));
  view.records.onChange((record) => changed(namespaceOfRecord(record)));
  view.snapshots.onChange((snapshot) =>
    [snapshot.metadata, volumeSnapshotOf(snapshot)].forEach((it) => changed(it?.namespace)),
  );
  view.volumes.onChange(({ spec }, { deleted }) => deleted && changed(spec.claimRef?.namespace));
  view.pools.onChange(({ spec }, { previous }) => {
    if (spec.keptDataPercent !== previous?.spec.keptDataPercent) view.quotasIn.values().forEach(changed);
  });
}
