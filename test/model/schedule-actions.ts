// What the users of a namespace can do with a LocalSnapshotSchedule.
import { Label } from '../../src/api/names.ts';
import type { Family } from './actions.ts';
import { onOneOf } from './move-actions.ts';
import { createRestore } from './restore-actions.ts';
import type { World } from './world.ts';

const KIND = 'LocalSnapshotSchedule';
const schedulesOf = ({ store }: World) => store.list(KIND);
const snapshotsOf = ({ store }: World) => store.list('LocalSnapshot');
const keepOf = (choice: number) => ({ last: 1 + (choice % 2) });

/** A schedule that came due by itself would never let a history come to rest, so `comeDue` stands in for the time. */
function createSchedule({ store }: World, choice: number) {
  const spec = { selector: {}, schedule: '0 0 1 7 *', keep: keepOf(choice), suspend: false };
  if (!store.get(KIND, 'db/often')) store.create(KIND, { metadata: { namespace: 'db', name: 'often' }, spec });
}

export const scheduleFamily: Family = {
  createSchedule: [3, createSchedule],
  comeDue: [
    12,
    onOneOf(schedulesOf, ({ store }, schedule) => {
      const run = { number: 0, waiting: [], ...schedule.status?.run, time: '2001-01-01T00:00:00Z' };
      store.patch(schedule, { status: { run } });
    }),
  ],
  changeKeep: [
    5,
    onOneOf(schedulesOf, ({ store }, schedule) =>
      store.patch(schedule, { spec: { keep: keepOf(schedule.spec.keep.last) } }),
    ),
  ],
  suspendSchedule: [
    1,
    onOneOf(schedulesOf, ({ store }, schedule) => store.patch(schedule, { spec: { suspend: !schedule.spec.suspend } })),
  ],
  deleteSchedule: [2, onOneOf(schedulesOf, ({ store }, schedule) => store.delete(schedule))],
  keepForGood: [
    3,
    onOneOf(snapshotsOf, ({ store }, snapshot) =>
      store.patch(snapshot, { metadata: { labels: { [Label.schedule]: null } } }),
    ),
  ],
  deleteNewestSnapshot: [
    4,
    onOneOf(
      (world) => snapshotsOf(world).slice(-1),
      ({ store }, snapshot) => store.delete(snapshot),
    ),
  ],
  restoreOneSnapshot: [
    3,
    onOneOf(snapshotsOf, (world, { metadata }) => createRestore(world, 'back', { snapshotNames: [metadata.name] })),
  ],
  lagOnSchedules: [
    5,
    onOneOf(
      ({ controllers }) => controllers,
      (world, controller, choice) => [
        world.referee.disturbed(),
        controller.lag([KIND, 'LocalSnapshot', 'LocalRestore'][choice % 3]),
      ],
    ),
  ],
};
