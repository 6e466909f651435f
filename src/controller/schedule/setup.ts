import { findCondition } from '../../api/conditions.ts';
import type { LocalSnapshotSchedule } from '../../api/local-snapshot-schedule.ts';
import { scheduleNameOf, type LocalSnapshot } from '../../api/local-snapshot.ts';
import { isDeleting } from '../../api/owner.ts';
import { matchesSelector } from '../../api/selector.ts';
import { throttle } from '../../concurrency/throttle.ts';
import { keyOf, type Claim } from '../../kube/types.ts';
import type { Sample } from '../../runtime/metrics.ts';
import type { Manager } from '../manager.ts';
import { onKeptDataChange } from '../space/kept-data.ts';
import { onPoolChange, onRoomChange } from '../watches.ts';
import type { ScheduleContext } from './context.ts';
import { reconcileSchedule } from './reconcile.ts';

/** A pass looks at all of a namespace's claims and snapshots, so it does not follow each single change of theirs. */
const COSTLY_PASS = { intervalMs: 200, burst: 0 };
const ALL = 'all';

const isUnfinished = (snapshot: LocalSnapshot) =>
  scheduleNameOf(snapshot) !== undefined && !snapshot.spec.volumeID && !isDeleting(snapshot);

export function setUpSchedules(manager: Manager): void {
  const { view } = manager.context;
  const unfinished = view.snapshots.index((snapshot) => (isUnfinished(snapshot) ? ALL : undefined));
  const context: ScheduleContext = {
    ...manager.context,
    unfinishedSnapshots: () => unfinished(ALL),
    uncoveredSince: new Map(),
    unbackedSince: new Map(),
  };
  // One pass runs at a time, so that each sees the turns that the others have taken on a node.
  const queue = manager.role.queue('schedules', 1, (key) => reconcileSchedule(context, key));
  const addSoon = throttle(COSTLY_PASS, queue.add);
  const schedulesIn = view.schedules.index(({ metadata }) => metadata.namespace);
  const waiting = view.schedules.index(({ status }) => (status?.run?.waiting.length ? ALL : undefined));
  const wake = (schedules: LocalSnapshotSchedule[]) => schedules.forEach(({ metadata }) => addSoon(keyOf(metadata)));
  const wakeIn = (namespace = '') => wake(schedulesIn(namespace));
  // A claim that is made from a snapshot keeps that from expiring, whichever schedule took it.
  const wakeFor = ({ metadata: { namespace = '', labels }, spec }: Claim) =>
    wake(
      schedulesIn(namespace).filter(
        ({ spec: { selector } }) => spec.dataSourceRef ?? matchesSelector(selector, labels),
      ),
    );

  view.schedules.onChange(({ metadata }) => queue.add(keyOf(metadata)));
  view.claims.onChange((claim, { previous = claim }) => [claim, previous].forEach(wakeFor));
  view.volumes.onChange(({ metadata }) => view.claimsNaming(metadata.name).forEach(wakeFor));
  view.restores.onChange(({ metadata }) => wakeIn(metadata.namespace));
  view.backups.onChange(({ metadata }) => wakeIn(metadata.namespace));
  view.job.onChange(wakeIn);
  view.snapshots.onChange((snapshot, { previous, deleted }) => {
    for (const name of new Set([snapshot, previous ?? snapshot].map(scheduleNameOf)))
      if (name) addSoon(keyOf({ ...snapshot.metadata, name }));
    if (previous && isUnfinished(previous) && (deleted || !isUnfinished(snapshot))) wake(waiting(ALL));
  });
  onRoomChange(context, () => wake(waiting(ALL).filter((each) => findCondition(each, 'Ready')?.status !== 'True')));
  onPoolChange(context, () => wake(view.schedules.list()));
  onKeptDataChange(context, wakeIn);
  registerScheduleMetrics(manager, context);
}

function registerScheduleMetrics(
  { gauge }: Manager,
  { client, view, uncoveredSince, unbackedSince }: ScheduleContext,
): void {
  const perSchedule = (name: string, help: string, valueOf: (schedule: LocalSnapshotSchedule) => number) =>
    gauge(name, help, ['namespace', 'schedule'], () =>
      view.schedules.list().flatMap((schedule): Sample<'namespace' | 'schedule'>[] => {
        const [{ namespace = '', name }, value] = [schedule.metadata, valueOf(schedule)];
        return Number.isNaN(value) ? [] : [[{ namespace, schedule: name }, value]];
      }),
    );
  perSchedule(
    'schedule_overdue_seconds',
    'For how long a scheduled snapshot of one of its claims has been missing.',
    ({ metadata }) => Math.max(client.now() - (uncoveredSince.get(keyOf(metadata)) ?? NaN), 0) / 1000,
  );
  perSchedule(
    'schedule_last_success_timestamp_seconds',
    'Every claim that it serves has a good snapshot and backup, as asked for, of this time or later.',
    ({ status }) => Date.parse(status?.lastSuccessTime ?? '') / 1000,
  );
  const overdue = "For how long a claim's scheduled backup has been missing, also if it has never had one.";
  gauge('backup_overdue_seconds', overdue, ['namespace', 'schedule', 'claim'], () =>
    [...unbackedSince].flatMap(([key, claims]) => {
      const [namespace = '', schedule = ''] = key.split('/');
      return [...claims].map(([claim, since]): Sample<'namespace' | 'schedule' | 'claim'> => [
        { namespace, schedule, claim },
        Math.max(client.now() - since, 0) / 1000,
      ]);
    }),
  );
  const failing = "1 if the last pruning or check of a schedule's repository has failed.";
  gauge('backup_upkeep_failing', failing, ['namespace', 'schedule', 'reason'], () =>
    view.schedules.list().flatMap((schedule): Sample<'namespace' | 'schedule' | 'reason'>[] => {
      const [{ namespace = '', name }, pruned] = [schedule.metadata, findCondition(schedule, 'Pruned')];
      return schedule.spec.backup && pruned?.status === 'False'
        ? [[{ namespace, schedule: name, reason: pruned.reason }, 1]]
        : [];
    }),
  );
}
