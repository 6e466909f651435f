// What the users of a namespace can do with snapshots and LocalRestores, and the stages that an opening can lead one to.
import { localRestores } from '../../src/api/local-restore.ts';
import { Annotation } from '../../src/api/names.ts';
import type { Json } from '../lab/api.ts';
import type { Family } from './actions.ts';
import { forceAway, onOneOf } from './move-actions.ts';
import { SWITCH_TIMEOUT_MS } from './roles.ts';
import type { World } from './world.ts';

const restoresOf = ({ store }: World) => store.list('LocalRestore');
const snapshotsOf = ({ store }: World) => store.list('LocalSnapshot');
const namesOf = (objects: Json[]): string[] => objects.map(({ metadata }) => metadata.name);

/** Applies a manifest. One whose name is in use changes nothing, as under GitOps. */
export function createRestore({ store }: World, name: string, fields: object) {
  const defaults = { replace: true, planOnly: false, allowDifferentTimes: true };
  const spec = { ...defaults, switchTimeout: `${SWITCH_TIMEOUT_MS / 1000}s`, ...fields };
  if (store.get('LocalRestore', `db/${name}`) || store.terminating.has('LocalRestore')) return;
  store.create('LocalRestore', { metadata: { namespace: 'db', name }, spec });
}

/** An administrator gives the record's data to the namespace that has the name now. */
export function handOver({ store }: World, record: Json) {
  const annotations = { [Annotation.restoreTo]: store.get('Namespace', 'db').metadata.uid };
  store.patch(record, { metadata: { annotations } });
}

function snapshot(world: World) {
  if (!world.setup.thin) return;
  for (const claimName of namesOf(world.store.list('PersistentVolumeClaim'))) {
    const metadata = { namespace: 'db', name: `of-${claimName}` };
    if (world.store.get('LocalSnapshot', `db/${metadata.name}`)) continue;
    world.store.create('LocalSnapshot', { metadata, spec: { claimName, deletionPolicy: 'Delete' } });
  }
}

function restoreSnapshots(world: World, first: number) {
  const snapshotNames = namesOf(snapshotsOf(world));
  if (snapshotNames.length > 0) createRestore(world, first % 2 === 0 ? 'back' : 'again', { snapshotNames });
}

/** Mostly all that is deleted; else the newest record of each claim, which goes back to what a restore has replaced. */
function restoreRecords(world: World, first: number, second: number) {
  const records = world.store
    .list('LeakedVolume')
    .filter(({ spec }) => spec.formerClaim && !spec.formerOwner.namespace);
  const recordNames = [
    ...new Map(records.map(({ metadata, spec }) => [spec.formerClaim.name, metadata.name])).values(),
  ];
  const deleted = second % 3 === 2 && recordNames.length > 0 ? { recordNames } : {};
  createRestore(world, first % 2 === 0 ? 'back' : 'again', { deleted, replace: second !== 10 });
}

/** The object is pruned and applied again, or comes back from a backup with its annotations. */
async function applyAgain(world: World, restore: Json, choice: number) {
  const { name, annotations } = restore.metadata;
  world.store.delete(restore);
  await world.rest();
  createRestore(world, name, restore.spec);
  const copy = world.store.get('LocalRestore', `db/${name}`);
  if (copy && choice % 2 === 1) world.store.patch(copy, { metadata: { annotations } });
}

/** Deletes all that is in the namespace, and once that has gone, makes another of the same name. */
async function renewNamespace(world: World) {
  const { store, workload } = world;
  const contents = () =>
    ['LocalRestore', 'LocalBackup', 'LocalSnapshot', 'PersistentVolumeClaim', 'Job', 'Pod']
      .flatMap((kind) => store.list(kind))
      .concat(store.list('LocalSnapshotSchedule').filter(({ spec }) => spec.backup));
  store.isNamespaceTerminating = true;
  workload.scale([]);
  for (const object of contents()) store.delete(object);
  await world.rest();
  store.isNamespaceTerminating = false;
  if (contents().length > 0) return;
  store.delete(store.get('Namespace', 'db'));
  store.create('Namespace', { metadata: { name: 'db' } });
}

export const restoreFamily: Family = {
  snapshot: [1, snapshot],
  deleteSnapshot: [1, onOneOf(snapshotsOf, ({ store }, object) => store.delete(object))],
  restoreSnapshots: [2, restoreSnapshots],
  restoreRecords: [3, restoreRecords],
  deleteRestore: [5, onOneOf(restoresOf, ({ store }, object) => store.delete(object))],
  forceRestore: [1, onOneOf(restoresOf, forceAway)],
  applyAgain: [3, onOneOf(restoresOf, applyAgain)],
  deleteRestoreCrd: [0.3, (world) => world.store.terminating.has('LocalRestore') || world.deleteCrd(localRestores)],
  renewNamespace: [2, renewNamespace],
  handOver: [1, onOneOf(({ store }) => store.list('LeakedVolume'), handOver)],
  lagOnRestores: [
    2,
    onOneOf(
      ({ controllers }) => controllers,
      (world, controller, choice) => [
        world.referee.disturbed(),
        controller.lag(choice % 2 === 0 ? 'LocalRestore' : 'Namespace'),
      ],
    ),
  ],
};

const someRestore = (matches: (status: Json) => unknown) => (world: World) =>
  restoresOf(world).some(({ status }) => matches(status));
const someSwitch = (matches: (volume: Json) => unknown) => (world: World) =>
  world.store.list('LocalVolume').some((volume) => volume.status.move?.restore && matches(volume));

/** The stages of a restore in their order, each with the sign that one has just got there. */
export const RESTORE_STAGES = {
  begun: someRestore(({ startTime }) => startTime),
  stopping: someRestore(({ phase }) => phase === 'Switching'),
  fenced: someSwitch(({ status }) => status.fence),
  committed: someRestore(({ committed }) => committed),
  switched: someSwitch(({ spec, status }) => spec.volumeID === status.move.to?.volumeID),
  finished: someRestore(({ completionTime }) => completionTime),
} satisfies Record<string, (world: World) => boolean>;

/** Only openings use these, so their weights do not matter. */
export const restoreSteps: Family = Object.fromEntries(
  Object.entries(RESTORE_STAGES).map(([stage, isReached]): [string, Family[string]] => [
    `until the restore is ${stage}`,
    [0, (world) => world.runUntil(() => isReached(world))],
  ]),
);
