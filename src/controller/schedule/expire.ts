// Deletes the snapshots that a schedule no longer keeps, and those of its runs that have failed.
import { findCondition } from '../../api/conditions.ts';
import { localRestores, type LocalRestore } from '../../api/local-restore.ts';
import { localSnapshotSchedules, type LocalSnapshotSchedule } from '../../api/local-snapshot-schedule.ts';
import { localSnapshots, scheduleNameOf, type LocalSnapshot } from '../../api/local-snapshot.ts';
import { isDeleting } from '../../api/owner.ts';
import { isTooLate } from '../../api/snapshot-request.ts';
import { ignoreMissingKind } from '../../kube/errors.ts';
import { keyOf } from '../../kube/types.ts';
import type { ScheduleContext } from './context.ts';
import { describeTerms, expiredInstants, goodInstants, nameInRun } from './history.ts';
import { isBeingTaken } from './take.ts';

export async function expire(context: ScheduleContext, schedule: LocalSnapshotSchedule): Promise<void> {
  const { client, view } = context;
  const { namespace = '', uid, generation } = schedule.metadata;
  const cached = view.snapshotsOfTenant(namespace).filter(({ metadata }) => metadata.namespace === namespace);
  const own = cached.filter((snapshot) => scheduleNameOf(snapshot) === schedule.metadata.name && !isDeleting(snapshot));
  for (const snapshot of own.filter((each) => isLeftOver(context, schedule, each)))
    await client.delete(localSnapshots, snapshot);

  const cachedRestores = view.restores.list().filter(({ metadata }) => metadata.namespace === namespace);
  const due = dueAmong(context, schedule, cached, cachedRestores);
  // A crash may have come between the mark and the deletion, and the schedule may have changed since.
  for (const snapshot of own.filter((each) => each.status?.schedule?.expired && !due.includes(each)))
    await client.patchStatus(localSnapshots, snapshot, { schedule: { expired: null } });
  if (due.length === 0) return;

  // The caches may not show yet that `keep` was raised, a newer snapshot deleted, or a restore asked for.
  const restores = (await client.list(localRestores, { namespace }).catch(ignoreMissingKind)) ?? [];
  const snapshots = await client.list(localSnapshots, { namespace });
  const live = await client.get(localSnapshotSchedules, schedule.metadata);
  if (live?.metadata.uid !== uid || live.metadata.generation !== generation || isDeleting(live)) return;
  for (const snapshot of dueAmong(context, schedule, snapshots, restores))
    await deleteExpired(context, schedule, snapshot);
}

/** A snapshot is spared its pool's deletionDelay only if the terms that it was taken under still hold. */
async function deleteExpired(
  { client, log }: ScheduleContext,
  schedule: LocalSnapshotSchedule,
  snapshot: LocalSnapshot,
) {
  const { uid, terms, expired = false } = snapshot.status?.schedule ?? {};
  const isAsAgreed = uid === schedule.metadata.uid && terms === describeTerms(schedule);
  const marked =
    isAsAgreed === expired
      ? snapshot
      : await client.patchStatus(localSnapshots, snapshot, { schedule: { expired: isAsAgreed || null } });
  await client.delete(localSnapshots, marked);
  log.info('a snapshot has expired', { key: keyOf(snapshot.metadata) });
}

function dueAmong(
  { view }: ScheduleContext,
  schedule: LocalSnapshotSchedule,
  snapshots: LocalSnapshot[],
  restores: LocalRestore[],
) {
  // Whoever's restore has failed will want to try again.
  const open = restores.filter(({ status }) => status?.phase !== 'Succeeded').map(({ spec }) => spec);
  const unbound = view.claimsIn(schedule.metadata.namespace ?? '').filter(({ spec }) => !spec.volumeName);
  const isAwaited = ({ metadata: { name }, spec: { group } }: LocalSnapshot) =>
    open.some(
      ({ snapshotNames = [], groupName }) => snapshotNames.includes(name) || (group && groupName === group.name),
    ) || unbound.some(({ spec }) => spec.dataSourceRef?.name === name);
  return expiredInstants(schedule, goodInstants(schedule, snapshots))
    .filter((instant) => !instant.snapshots.some(isAwaited))
    .flatMap((instant) => instant.snapshots);
}

/** Whether the snapshot is of an earlier run, and was never taken. That of the latest run stays, to show why it failed. */
function isLeftOver({ client }: ScheduleContext, schedule: LocalSnapshotSchedule, snapshot: LocalSnapshot): boolean {
  const { metadata, spec } = snapshot;
  const wasTaken = Boolean(spec.volumeID) || findCondition(snapshot, 'StorageReady')?.status === 'True';
  if (wasTaken || !schedule.status?.run || metadata.name === nameInRun(schedule, spec.claimName)) return false;
  return !isBeingTaken(snapshot) || isTooLate(metadata.creationTimestamp, client.now());
}
