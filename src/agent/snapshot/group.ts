// Takes the snapshots of a group at one instant. All get their data while their sources' writes are held, and only then
// is any marked ready. So one that is ready proves that all were cut in time.
import { fails, findCondition, type Finding } from '../../api/conditions.ts';
import { formatVolumeID } from '../../api/identity.ts';
import type { LocalSnapshot } from '../../api/local-snapshot.ts';
import { attachedID, describeOwner, hasFinalizer, isDeleting, isSnapshot, refOf } from '../../api/owner.ts';
import { hasReason } from '../../api/reasons.ts';
import { GROUP_ARRIVAL_MS, timeOfRequest } from '../../api/snapshot-request.ts';
import type { KeyedLock } from '../../concurrency/keyed-lock.ts';
import type { Requeue } from '../../kube/queue.ts';
import type { SnapshotRequest } from '../../storage/backend.ts';
import type { Context } from '../context.ts';
import { locateVolume } from '../pool/locate.ts';
import { volumesOf, type Pool } from '../pool/pool.ts';
import { writeVolumeID } from '../volume/create.ts';
import { failureOf, readiness, reportStorage } from '../volume/report.ts';
import { adviceFor, giveWay, planSnapshot, whyNotTakeNow, whyOverdue } from './take.ts';

interface Member {
  snapshot: LocalSnapshot;
  pool: Pool;
  request: SnapshotRequest;
}

const RECHECK_MS = 1000;

const wayOn = (snapshot: LocalSnapshot) =>
  adviceFor(snapshot, 'Delete the group, and take it again under another name.');

const groupFailed = (snapshot: LocalSnapshot, cause: string) => fails('GroupFailed', `${cause} ${wayOn(snapshot)}`);

const storedOf = ({ pool, request }: Member) => locateVolume(pool.reading, formatVolumeID(request)).stored;

const giveWayAll = (context: Context, members: Member[]) =>
  Promise.all(members.map(({ snapshot }) => giveWay(context, snapshot)));

export function takeGroup(context: Context, cached: LocalSnapshot): Promise<Requeue> {
  return context.storageLock.run(`group ${cached.status?.group?.memberUIDs.join() ?? ''}`, async () => {
    // Another member's pass may have done the work while this one waited.
    const snapshot = context.view.owner(refOf(cached));
    if (snapshot?.metadata.uid !== cached.metadata.uid || attachedID(snapshot)) return undefined;
    const pool = context.pools.get(snapshot.spec.poolName ?? '');
    const own =
      pool && volumesOf(pool.reading).find(({ key, state }) => key === cached.metadata.uid && state === 'ready');
    if (own) return reportStorage(context, snapshot, readiness(context, pool, own), own);
    if (hasReason(findCondition(snapshot, 'StorageReady'), 'GroupFailed')) return undefined;

    const members = planGroup(context, cached);
    if ('reason' in members) {
      const overdue = cached.status?.volumeID ? undefined : whyOverdue(context, cached);
      return reportStorage(context, snapshot, overdue ? groupFailed(cached, overdue) : members).then(() => RECHECK_MS);
    }
    const storage = [members.map(({ request }) => request), members.map(({ request }) => request.source)];
    // Nothing else may grow or copy a source meanwhile, because LVM must not meet it suspended.
    const keys = storage.flatMap((refs) => [...new Set(refs.map(formatVolumeID))].sort());
    await withLocks(context.storageLock, keys, () => take(context, members));
    return undefined;
  });
}

function withLocks(lock: KeyedLock, [first, ...rest]: string[], work: () => Promise<void>): Promise<void> {
  return first === undefined ? work() : lock.run(first, () => withLocks(lock, rest, work));
}

function planGroup(context: Context, own: LocalSnapshot): Member[] | Finding {
  const snapshots = context.view.owners().filter(isSnapshot);
  const members: Member[] = [];
  for (const uid of own.status?.group?.memberUIDs ?? []) {
    const snapshot = snapshots.find(({ metadata }) => metadata.uid === uid);
    const pool = context.pools.get(snapshot?.spec.poolName ?? '');
    if (!snapshot?.status?.group || !pool || !hasFinalizer(snapshot) || isDeleting(snapshot))
      return lackOfMember(context, own);
    const failure = findCondition(snapshot, 'StorageReady');
    if (failure && hasReason(failure, 'GroupFailed')) return fails('GroupFailed', failure.message);
    const plan = planSnapshot(context, snapshot, pool, pool.reading);
    if ('reason' in plan) return plan;
    members.push({ snapshot, pool, request: plan });
  }
  return members;
}

/** The controller pins a group's snapshots one by one, so a missing member is no cause for a warning at first. */
function lackOfMember({ client }: Context, snapshot: LocalSnapshot): Finding {
  return client.now() - Date.parse(timeOfRequest(snapshot)) < GROUP_ARRIVAL_MS
    ? fails('WaitingForGroup', 'Waiting for the other snapshots of its group.')
    : fails(
        'GroupIncomplete',
        `A snapshot of its group is not here yet, or was deleted. If this stays: ${wayOn(snapshot)}`,
      );
}

async function take(context: Context, members: Member[]): Promise<void> {
  await giveWayAll(context, members);
  const listedSince = performance.now();
  const readings = await Promise.all(members.map(({ pool }) => pool.refresh()));
  const unread = readings.find(({ present }) => !present);
  if (unread) throw new Error(unread.problem);
  const finished = members.map(storedOf).find((stored) => stored?.state === 'ready');
  if (!finished) {
    for (const member of members) {
      const current = await writeVolumeID(context, member.snapshot, formatVolumeID(member.request));
      if (!current || attachedID(current)) throw new Error(`${describeOwner(member.snapshot)} has changed`);
    }
  }
  const { cutAt, failure } = finished
    ? { cutAt: finished.createdAt }
    : await cutIfStillWanted(context, members, listedSince);
  for (const member of members) {
    const { snapshot, pool, request } = member;
    const isCut = !failure && storedOf(member) !== undefined;
    await giveWay(context, snapshot);
    if (isCut) await pool.change((backend) => backend.create({ ...request, cutAt }, listedSince));
    const stored = storedOf(member);
    const cause = failure ?? 'Its storage went before it was finished.';
    const finding = isCut && stored ? readiness(context, pool, stored) : groupFailed(snapshot, cause);
    await reportStorage(context, snapshot, finding, stored);
  }
}

/** Returns when the group was cut, or why it was not. */
async function cutIfStillWanted(
  context: Context,
  members: Member[],
  listedSince: number,
): Promise<{ cutAt?: Date; failure?: string }> {
  await giveWayAll(context, members);
  const objections = await Promise.all(members.map(({ snapshot }) => whyNotTakeNow(context, snapshot)));
  const failure = objections.find(Boolean);
  if (failure) return { failure };
  try {
    return { cutAt: await cut(context, members, listedSince) };
  } catch (error) {
    return { failure: failureOf(error).message };
  }
}

async function cut(context: Context, members: Member[], listedSince: number): Promise<Date | undefined> {
  // The snapshots of an interrupted attempt may show different instants. None was ever ready, so they can be destroyed.
  for (const { pool, request } of members.filter(storedOf))
    await pool.change((backend) => backend.destroyStep(request, request.owner.uid));
  // LVM would make them one at a time anyway. Each command's listing serves the next.
  for (const { snapshot, pool, request } of members) {
    await giveWay(context, snapshot);
    await pool.change((backend) => backend.create({ ...request, provisional: true }, listedSince));
  }
  await giveWayAll(context, members);
  const planned = members.map(async ({ pool, request }) =>
    pool.capabilities.groupSnapshots?.planRetake({ ...request, ownerUID: request.owner.uid }, request.source),
  );
  const retakes = (await Promise.all(planned)).filter((retake) => retake !== undefined);
  try {
    return await members[0]?.pool.capabilities.groupSnapshots?.retakeTogether(retakes);
  } finally {
    // A scan may have seen the sources suspended.
    await Promise.all(members.map(({ pool }) => pool.refresh()));
  }
}
