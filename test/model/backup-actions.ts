// What users and Jobs can do to a backup, its schedule or a restore from it, and the stages that an opening can lead to.
import { localBackups } from '../../src/api/local-backup.ts';
import type { Json } from '../lab/api.ts';
import type { Family } from './actions.ts';
import { ENDINGS } from './jobs.ts';
import { forceAway, onOneOf, write } from './move-actions.ts';
import { claimsOfUsers, isTemporary } from './referee/facts.ts';
import { createRestore } from './restore-actions.ts';
import { CLASS, type World } from './world.ts';

const KIND = 'LocalBackup';
const SCHEDULE = 'LocalSnapshotSchedule';
const LAGGING_KINDS = [KIND, 'Job', 'Pod', 'LocalRestore', SCHEDULE];
const MINUTE_MS = 60_000;
const secretName = 'repository';

const backupsOf = ({ store }: World) => store.list(KIND);
const schedulesOf = ({ store }: World) => store.list(SCHEDULE);
const podsOf = ({ jobs }: World) => jobs.pods;
const lastingVolumesOf = ({ store }: World) => store.list('LocalVolume').filter((volume) => !isTemporary(volume));
const remove = ({ store }: World, object: Json) => store.delete(object);

/** Mostly of all claims. It takes the first name that is free, so the name of a deleted one is soon used again. */
function createBackup({ store }: World, _: number, second: number) {
  const all = claimsOfUsers(store).map(({ metadata }) => metadata.name);
  const name = ['first', 'second', 'third'].find((each) => !store.get(KIND, `db/${each}`));
  if (!name || all.length === 0 || store.terminating.has(KIND)) return;
  const spec = { claimNames: second === 11 ? all.slice(-1) : all, secretName, allowLive: true };
  store.create(KIND, { metadata: { namespace: 'db', name }, spec });
}

/** Mostly the latest backup of all claims; else the oldest backup, or only one claim. */
function restoreBackup(world: World, first: number, second: number) {
  const oldest = world.jobs.repository.runs.find(({ id }) => id);
  const which = { 9: { id: oldest?.id }, 10: { id: oldest?.id }, 11: { claimNames: ['one'] } }[second];
  const backup = { secretName, storageClassName: CLASS, ...which };
  createRestore(world, first % 2 === 0 ? 'back' : 'again', { backup });
}

/** Both schedules use the one repository. Their time lies months ahead, until `backupComesDue` changes it. */
function scheduleBackups({ store }: World, first: number, second: number) {
  const name = first % 2 === 0 ? 'nightly' : 'weekly';
  const backup = { secretName, allowLive: true, keep: { last: second % 3 === 2 ? 2 : 1 } };
  const spec = { selector: {}, schedule: '0 0 1 12 *', backup, suspend: false };
  if (!store.get(SCHEDULE, `db/${name}`)) store.create(SCHEDULE, { metadata: { namespace: 'db', name }, spec });
}

/** Sets the schedule to the next minute, and waits for that. It comes only once a year, so the history can come to rest. */
function backupComesDue(world: World, schedule: Json) {
  const { store } = world;
  const waitMs = MINUTE_MS - (store.now() % MINUTE_MS);
  const due = new Date(store.now() + waitMs);
  const fields = [due.getUTCMinutes(), due.getUTCHours(), due.getUTCDate(), due.getUTCMonth() + 1];
  store.patch(schedule, { spec: { schedule: `${fields.join(' ')} *` } });
  return world.wait(waitMs - 1).then(() => world.advance(0, 'before'));
}

/** As `restic forget --keep-last` can, this takes one claim out of the latest backup. */
function forgetPart({ jobs: { repository } }: World) {
  const part = repository.runs.findLast(({ id }) => id)?.parts.at(-1);
  if (part) repository.forget([part.id]);
}

function grow({ store, setup }: World, volume: Json) {
  if (!setup.discovery) store.patch(volume, { spec: { size: '2Gi' } });
}

export const backupFamily: Family = {
  createBackup: [5, createBackup],
  deleteBackup: [5, onOneOf(backupsOf, remove)],
  deleteBackupCrd: [0.3, (world) => world.store.terminating.has(KIND) || world.deleteCrd(localBackups)],
  restoreBackup: [3, restoreBackup],
  forgetPart: [2, forgetPart],
  spoilNextJob: [3, ({ jobs }, _, second) => jobs.endings.push(ENDINGS[second % ENDINGS.length]!)],
  slowDownJobs: [2, ({ jobs }) => (jobs.slow = true)],
  deleteJob: [2, onOneOf(({ store }) => store.list('Job'), remove)],
  deleteJobPod: [2, onOneOf(podsOf, remove)],
  forceJobPod: [1, onOneOf(podsOf, forceAway)],
  grow: [3, onOneOf(lastingVolumesOf, grow)],
  write: [3, write],
  lagOnBackups: [
    4,
    onOneOf(
      ({ controllers }) => controllers,
      (world, controller, choice) => [
        world.referee.disturbed(),
        controller.lag(LAGGING_KINDS[choice % LAGGING_KINDS.length]),
      ],
    ),
  ],
};

export const backupScheduleFamily: Family = {
  scheduleBackups: [3, scheduleBackups],
  backupComesDue: [14, onOneOf(schedulesOf, backupComesDue)],
  keepOtherBackups: [
    2,
    onOneOf(schedulesOf, ({ store }, schedule) =>
      store.patch(schedule, { spec: { backup: { keep: { last: 3 - schedule.spec.backup.keep.last } } } }),
    ),
  ],
  suspendBackups: [
    2,
    onOneOf(schedulesOf, ({ store }, schedule) => store.patch(schedule, { spec: { suspend: !schedule.spec.suspend } })),
  ],
  deleteBackupSchedule: [2, onOneOf(schedulesOf, remove)],
};

const some = (kind: string, matches: (object: Json) => unknown) => (world: World) =>
  world.store.list(kind).some(matches);
const someJobWithVolumes = (phase: string) =>
  some('Pod', ({ spec, status }) => spec.containers[0]?.volumeDevices.length > 0 && status.phase === phase);
const someEntry = (matches: (entry: Json) => unknown) =>
  some('LocalRestore', ({ status }) => status.claims?.some(matches));

/** The stages of a backup in their order, each with the sign that one has just got there. */
export const BACKUP_STAGES = {
  planned: some(KIND, ({ status }) => status.claims && !status.completionTime),
  'being cut': some('LocalVolume', (volume) => isTemporary(volume) && volume.status.volumeID),
  'half cut': ({ allStored }) => allStored.some(({ temporary }) => temporary),
  'given a Job': some('Job', () => true),
  'being read': someJobWithVolumes('Running'),
  read: someJobWithVolumes('Succeeded'),
  over: some(KIND, ({ status }) => status.completionTime),
} satisfies Record<string, (world: World) => boolean>;

/** The stages that only a restore from a backup has. It goes on with those of any other restore. */
export const FILLING_STAGES = {
  surveying: some('Job', () => true),
  'being filled': someJobWithVolumes('Running'),
  filled: someEntry(({ backup }) => backup?.filledID),
  'on record': someEntry(({ backup, recordName }) => backup && recordName),
} satisfies Record<string, (world: World) => boolean>;

const stepsUntil = (what: string, stages: Record<string, (world: World) => boolean>) =>
  Object.entries(stages).map(([stage, isReached]): [string, Family[string]] => [
    `until the ${what} is ${stage}`,
    [0, (world) => world.runUntil(() => isReached(world))],
  ]);

/** Only openings use these, so their weights do not matter. */
export const backupSteps: Family = Object.fromEntries([
  ...stepsUntil('backup', BACKUP_STAGES),
  ...stepsUntil('restore', FILLING_STAGES),
  ...stepsUntil('schedule', {
    'letting backups expire': some('Pod', ({ metadata }) => metadata.name.startsWith('upkeep')),
  }),
]);
