// Takes a snapshot that is in no group.
import { fails, findCondition, type Finding } from '../../api/conditions.ts';
import { formatVolumeID, parseVolumeID } from '../../api/identity.ts';
import { scheduleNameOf, sourceIDOf, type LocalSnapshot } from '../../api/local-snapshot.ts';
import { localVolumes } from '../../api/local-volume.ts';
import { isVolume, type StorageOwner } from '../../api/owner.ts';
import { hasReason } from '../../api/reasons.ts';
import { isTooLate, timeOfRequest, TOO_LATE } from '../../api/snapshot-request.ts';
import type { Requeue } from '../../kube/queue.ts';
import type { SnapshotRequest } from '../../storage/backend.ts';
import type { Context } from '../context.ts';
import { locateVolume } from '../pool/locate.ts';
import type { Pool, Reading } from '../pool/pool.ts';
import { makeStorage, planStorage, whileLocked } from '../volume/create.ts';
import { reportStorage } from '../volume/report.ts';
import { whyNotTake } from './may-take.ts';

/** Says how to get a snapshot in place of one that has failed. */
export function adviceFor(snapshot: LocalSnapshot, byHand: string): string {
  return scheduleNameOf(snapshot) ? 'Its schedule will try again.' : byHand;
}

const notTaken = (snapshot: LocalSnapshot, cause: string) =>
  fails('NotTaken', `${cause} ${adviceFor(snapshot, 'Delete this snapshot, and take another.')}`);

/** Plans the snapshot, checks that it is still wanted, and makes it. One that has been given up is never taken. */
export async function takeSnapshot(context: Context, snapshot: LocalSnapshot, pool: Pool): Promise<Requeue> {
  if (!sourceIDOf(snapshot) || hasReason(findCondition(snapshot, 'StorageReady'), 'NotTaken')) return;
  let plan = planSnapshot(context, snapshot, pool, pool.reading);
  if ('reason' in plan) plan = planSnapshot(context, snapshot, pool, await pool.refresh());
  if ('reason' in plan) {
    // A snapshot whose creation has begun may have been cut in time, which only a reading of its pool can show.
    const overdue = snapshot.status?.volumeID ? undefined : whyOverdue(context, snapshot, timeOfRequest(snapshot));
    return reportStorage(context, snapshot, overdue ? notTaken(snapshot, overdue) : plan);
  }
  return whileLocked(context, plan, async () => {
    await giveWay(context, snapshot);
    const isCut = locateVolume(pool.reading, formatVolumeID(plan)).stored !== undefined;
    const objection = isCut ? undefined : await whyNotTakeNow(context, snapshot);
    return objection
      ? reportStorage(context, snapshot, notTaken(snapshot, objection))
      : makeStorage(context, snapshot, pool, plan);
  });
}

/** Nobody waits for a scheduled snapshot, and its LVM commands would slow those of a new volume, for which a pod does. */
export async function giveWay({ rightOfWay }: Context, snapshot: LocalSnapshot): Promise<void> {
  if (scheduleNameOf(snapshot)) await rightOfWay.giveWay();
}

export function planSnapshot(
  context: Context,
  snapshot: LocalSnapshot,
  pool: Pool,
  reading: Reading,
): SnapshotRequest | Finding {
  const storage = planStorage(context, snapshot, pool, reading);
  if ('reason' in storage) return storage;
  const sourceID = sourceIDOf(snapshot) ?? '';
  // A snapshot that exists no longer needs its source.
  if (![formatVolumeID(storage), sourceID].some((volumeID) => locateVolume(reading, volumeID).stored))
    return fails('SourceNotReady', "The claim's storage is not on this node. Check its LocalVolume.");
  return { ...storage, kind: 'Snapshot', source: parseVolumeID(sourceID), provisional: false };
}

/**
 * Says why the snapshot must not be cut now, if so. Its source is read live, because the cache may not show yet that
 * the volume has gone to another claim.
 */
export async function whyNotTakeNow(context: Context, snapshot: LocalSnapshot): Promise<string | undefined> {
  const { client, view } = context;
  const sourceID = sourceIDOf(snapshot) ?? '';
  const cached = view.ownersOfStorage(sourceID).find(isVolume);
  // A volume that is missing from the cache may only have been moved here a moment ago.
  const source = cached
    ? await client.get(localVolumes, cached.metadata)
    : (await client.list(localVolumes, { fieldSelector: `spec.volumeID=${sourceID}` }))[0];
  return whyOverdue(context, snapshot, timeOfRequest(snapshot)) ?? whyNotTake({ snapshot, sourceID, source });
}

/** If the snapshot has waited too long, returns a message that says so, and what it was last waiting for. */
export function whyOverdue({ client }: Context, snapshot: StorageOwner, askedAt: string): string | undefined {
  if (!isTooLate(askedAt, client.now())) return undefined;
  return `${TOO_LATE} ${findCondition(snapshot, 'StorageReady')?.message ?? ''}`.trim();
}
