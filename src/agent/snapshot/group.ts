// Takes the snapshots of a group at one instant. All get their data while their sources' writes are held, and only then
// is any marked ready. So one that is ready proves that all were cut in time.
import { fails, findCondition, type Finding } from '../../api/conditions.ts';
import { formatVolumeID } from '../../api/identity.ts';
import { attachedID, describeOwner, hasFinalizer, isDeleting, refOf, type StorageOwner } from '../../api/owner.ts';
import { hasReason } from '../../api/reasons.ts';
import { GROUP_ARRIVAL_MS } from '../../api/snapshot-request.ts';
import type { KeyedLock } from '../../concurrency/keyed-lock.ts';
import type { Requeue } from '../../kube/queue.ts';
import type { SnapshotRequest, TemporaryRequest } from '../../storage/backend.ts';
import type { Context } from '../context.ts';
import { locateVolume } from '../pool/locate.ts';
import { volumesOf, type Pool } from '../pool/pool.ts';
import { writeVolumeID } from '../volume/create.ts';
import { failureOf, readiness, reportStorage } from '../volume/report.ts';
import { whyOverdue } from './take.ts';

/** Says how the objects of one kind make up a group. kinds.ts has both. */
export interface GroupKind<T extends StorageOwner> {
  /** Returns what `find` knows each member of the object's group by. */
  idsOf: (member: T) => string[];
  find: (context: Context, id: string) => T | undefined;
  plan: (context: Context, member: T, pool: Pool) => SnapshotRequest | TemporaryRequest | Finding;
  askedAt: (member: T) => string;
  /** Says why the member must not be cut now, if so. */
  whyNotNow: (context: Context, member: T) => Promise<string | undefined>;
  /** Waits while more urgent work needs the disks. */
  giveWay: (context: Context, member: T) => Promise<void>;
  /** Says what a user can do about a group that has failed. */
  wayOn: (member: T) => string;
}

interface Member {
  snapshot: StorageOwner;
  pool: Pool;
  request: SnapshotRequest | TemporaryRequest;
  whyNotNow: () => Promise<string | undefined>;
  giveWay: () => Promise<void>;
  wayOn: string;
}

const RECHECK_MS = 1000;

const groupFailed = (cause: string, wayOn: string) => fails('GroupFailed', `${cause} ${wayOn}`.trim());

const storedOf = ({ pool, request }: Member) => locateVolume(pool.reading, formatVolumeID(request)).stored;

const giveWayAll = (members: Member[]) => Promise.all(members.map(({ giveWay }) => giveWay()));

export function takeGroup<T extends StorageOwner>(context: Context, cached: T, kind: GroupKind<T>): Promise<Requeue> {
  return context.storageLock.run(`group ${kind.idsOf(cached).join()}`, async () => {
    // Another member's pass may have done the work while this one waited.
    const snapshot = context.view.owner(refOf(cached));
    if (snapshot?.metadata.uid !== cached.metadata.uid || attachedID(snapshot)) return undefined;
    const pool = context.pools.get(snapshot.spec.poolName ?? '');
    const own =
      pool && volumesOf(pool.reading).find(({ key, state }) => key === cached.metadata.uid && state === 'ready');
    if (own) return reportStorage(context, snapshot, readiness(context, pool, own), own);
    if (hasReason(findCondition(snapshot, 'StorageReady'), 'GroupFailed')) return undefined;

    const members = planGroup(context, cached, kind);
    if ('reason' in members) {
      const overdue = cached.status?.volumeID ? undefined : whyOverdue(context, cached, kind.askedAt(cached));
      await reportStorage(context, snapshot, overdue ? groupFailed(overdue, kind.wayOn(cached)) : members);
      return RECHECK_MS;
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

function planGroup<T extends StorageOwner>(context: Context, own: T, kind: GroupKind<T>): Member[] | Finding {
  const members: Member[] = [];
  for (const id of kind.idsOf(own)) {
    const snapshot = kind.find(context, id);
    const pool = context.pools.get(snapshot?.spec.poolName ?? '');
    if (!snapshot || !pool || !hasFinalizer(snapshot) || isDeleting(snapshot)) return lackOfMember(context, own, kind);
    const failure = findCondition(snapshot, 'StorageReady');
    if (failure && hasReason(failure, 'GroupFailed')) return fails('GroupFailed', failure.message);
    const request = kind.plan(context, snapshot, pool);
    if ('reason' in request) return request;
    members.push({
      ...{ snapshot, pool, request, wayOn: kind.wayOn(snapshot) },
      whyNotNow: () => kind.whyNotNow(context, snapshot),
      giveWay: () => kind.giveWay(context, snapshot),
    });
  }
  return members;
}

/** The controller writes a group's members one by one, so a missing one is no cause for a warning at first. */
function lackOfMember<T extends StorageOwner>({ client }: Context, own: T, kind: GroupKind<T>): Finding {
  const advice = kind.wayOn(own) && ` If this stays: ${kind.wayOn(own)}`;
  return client.now() - Date.parse(kind.askedAt(own)) < GROUP_ARRIVAL_MS
    ? fails('WaitingForGroup', 'Waiting for the other snapshots of its group.')
    : fails('GroupIncomplete', `A snapshot of its group is not here yet, or was deleted.${advice}`);
}

async function take(context: Context, members: Member[]): Promise<void> {
  await giveWayAll(members);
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
  const { cutAt, failure } = finished ? { cutAt: finished.createdAt } : await cutIfStillWanted(members, listedSince);
  for (const member of members) {
    const { snapshot, pool, request } = member;
    const isCut = !failure && storedOf(member) !== undefined;
    await member.giveWay();
    if (isCut) await pool.change((backend) => backend.create({ ...request, cutAt }, listedSince));
    const stored = storedOf(member);
    const cause = failure ?? 'Its storage went before it was finished.';
    const finding = isCut && stored ? readiness(context, pool, stored) : groupFailed(cause, member.wayOn);
    await reportStorage(context, snapshot, finding, stored);
  }
}

/** Returns when the group was cut, or why it was not. */
async function cutIfStillWanted(members: Member[], listedSince: number): Promise<{ cutAt?: Date; failure?: string }> {
  await giveWayAll(members);
  const objections = await Promise.all(members.map(({ whyNotNow }) => whyNotNow()));
  const failure = objections.find(Boolean);
  if (failure) return { failure };
  try {
    return { cutAt: await cut(members, listedSince) };
  } catch (error) {
    return { failure: failureOf(error).message };
  }
}

async function cut(members: Member[], listedSince: number): Promise<Date | undefined> {
  // The snapshots of an interrupted attempt may show different instants. None was ever ready, so they can be destroyed.
  for (const { pool, request } of members.filter(storedOf))
    while (!(await pool.change((backend) => backend.destroyStep(request, request.owner.uid))).done);
  // LVM would make them one at a time anyway. Each command's listing serves the next.
  for (const { pool, request, giveWay } of members) {
    await giveWay();
    await pool.change((backend) => backend.create({ ...request, provisional: true }, listedSince));
  }
  // LVM's own cut serves for one snapshot, unless the filesystem is on an encrypted device above the LV.
  if (members.length === 1 && !members.some((member) => storedOf(member)?.encrypted)) return undefined;
  await giveWayAll(members);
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
