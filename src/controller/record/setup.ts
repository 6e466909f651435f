import { findCondition } from '../../api/conditions.ts';
import {
  isAcknowledged,
  isDeletedRecord,
  isRecord,
  isUnattended,
  purgeBeganAt,
  type LeakedVolume,
} from '../../api/leaked-volume.ts';
import { STOPWATCH_LEASE } from '../../api/names.ts';
import { toBytes } from '../../api/quantity.ts';
import { hasReason } from '../../api/reasons.ts';
import { DELETION_THROTTLE } from '../../runtime/role.ts';
import type { Context } from '../context.ts';
import type { Manager } from '../manager.ts';
import { addAll, onNodeChange, onPoolChange, onPublicationChange, onRestoreEnd, onStorageChange } from '../watches.ts';
import { watchNewerCopies } from './older-copy.ts';
import { reconcileRecord, reconcileTombstone } from './reconcile.ts';

export function setUpRecords(manager: Manager): void {
  const { role, context } = manager;
  const { view, tombstones, stopwatch } = context;
  const queue = role.queue('leaks', 32, (name) => reconcileRecord(context, name), DELETION_THROTTLE);
  view.records.onChange(({ metadata }) => queue.add(metadata.name));
  onStorageChange(context, (volumeID) => addAll(queue, view.recordsOfStorage(volumeID)));
  onPublicationChange(context, (name) => addAll(queue, view.recordsOfFormerOwner(name)));
  onRestoreEnd(context, ({ status }) => {
    for (const { recordName } of [...(status?.claims ?? []), ...(status?.snapshots ?? [])])
      if (recordName) queue.add(recordName);
  });
  onNodeChange(context, (name) => addAll(queue, view.recordsOnNode(name)));
  onPoolChange(context, (name) => addAll(queue, view.recordsInPool(name)));
  view.classes.onChange(({ metadata: { name } }) => {
    const pools = view.pools.list().filter(({ spec }) => spec.discovery?.storageClassName === name);
    for (const { metadata } of pools) addAll(queue, view.recordsInPool(metadata.name));
  });
  watchNewerCopies(context, (older) => isRecord(older) && queue.add(older.metadata.name));

  const unrecorded = role.queue('tombstones', 4, (volumeID) => reconcileTombstone(context, volumeID));
  tombstones.onAdd((volumeID) => unrecorded.add(volumeID));

  const saves = role.queue('stopwatch', 1, () => stopwatch.save());
  view.records.onChange(({ spec }) => spec.purgeAfter && saves.add(STOPWATCH_LEASE));
  manager.onLeading(() => stopwatch.reset());
  registerRecordMetrics(manager);
}

const STUCK_AFTER_MS = 15 * 60_000;
const OVERDUE_MS = 3_600_000;

const one = () => 1;
const bytes = ({ spec }: LeakedVolume) => toBytes(spec.size);
const isReachable = (record: LeakedVolume) => findCondition(record, 'Reachable')?.status === 'True';

/** The gauges of LeakedVolumes. Those that stand for a delayed deletion are no leaks, and have gauges of their own. */
function registerRecordMetrics({ context, gauge }: Manager): void {
  const records = (counts: (record: LeakedVolume) => boolean) => context.view.records.list().filter(counts);
  const isLeak = (record: LeakedVolume) => !isDeletedRecord(record);
  const labelsOf = ({ spec }: LeakedVolume) => ({ node: spec.nodeName, pool: spec.poolName });
  const perLeak = (name: string, help: string, value: typeof bytes, counts = isLeak) =>
    gauge(name, help, ['node', 'pool', 'reason'], () =>
      records(counts).map((leak) => [{ ...labelsOf(leak), reason: leak.spec.reason }, value(leak)]),
    );
  const perDeleted = (name: string, help: string, value: typeof bytes, counts = isDeletedRecord) =>
    gauge(name, help, ['node', 'pool'], () => records(counts).map((record) => [labelsOf(record), value(record)]));

  perLeak('leaked_volumes', 'LeakedVolumes, less those with reason Deleted.', one);
  perLeak('leaked_bytes', 'The size of the leaked volumes.', bytes);
  perLeak('unattended_leaks', 'LeakedVolumes that are not deliberate, expected or acknowledged.', one, (leak) =>
    isUnattended(leak, isReachable(leak)),
  );
  perDeleted('deleted_volumes', 'Deleted volumes and snapshots whose storage is still kept.', one);
  perDeleted('deleted_bytes', 'The size of the deleted volumes and snapshots.', bytes);
  perDeleted('stuck_purges', 'Deleted volumes that are overdue, and are not being wiped.', one, (record) =>
    isStuck(context, record),
  );
}

function isStuck({ client, view }: Context, record: LeakedVolume): boolean {
  if (!isDeletedRecord(record) || isAcknowledged(record)) return false;
  // The stopwatch is behind the clock by this much only after a long outage, a jump, or the loss of its Lease.
  if (record.spec.deletionPolicy === 'Retain')
    return client.now() - Date.parse(record.spec.purgeAfter ?? '') > OVERDUE_MS;
  const expected = isReachable(record)
    ? hasReason(findCondition(record, 'StorageReady'), 'Destroying')
    : view.pools.get(record.spec.poolName)?.spec.ephemeral;
  return !expected && client.now() - purgeBeganAt(record) > STUCK_AFTER_MS;
}
