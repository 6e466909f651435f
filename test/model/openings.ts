// How histories begin. Most states that matter lie many steps deep, so each history is led to one and goes on at random.
import { BACKUP_STAGES, FILLING_STAGES } from './backup-actions.ts';
import { STAGES } from './move-actions.ts';
import { RESTORE_STAGES } from './restore-actions.ts';
import type { Setup } from './world.ts';

export interface Opening {
  weight: number;
  /** Actions, each with its first number and its second. A number that is left out is drawn at random. */
  steps: [action: string, first?: number, second?: number][];
  setup?: Partial<Setup>;
  /** The families of actions that the rest of the history must draw on. */
  families?: string[];
  /** What mostly follows the random actions, before users let their volumes go. */
  closing?: Opening['steps'];
}

type Steps = Opening['steps'];

const rest: Steps[number] = ['rest'];
const moment: Steps[number] = ['wait', 0];
const provisioned: Steps = [['claim', 0], rest];
const written: Steps = [['writeVolume', 0], rest];
const deleted: Steps = [['writeVolume', 0, 0], rest, ['deleteVolume']];
const retained: Steps = [['writeVolume', 0, 8], rest, ['deleteVolume'], rest];
const onTwoNodes: Steps = [['writeVolume', 0, 1], ['writeVolume', 1, 1], rest];
const nodeGoes: Steps[number] = ['removeNode', 0, 0];
const diskIsReplaced: Steps[number] = ['swapDisk', 0, 1];

const lvm = { discovery: false };
const delay = { delay: true };
const ephemeral = { ephemeral: true };
const [policies, force, machines, deaths] = ['policies', 'force', 'machines', 'deaths'];

const withPod: Steps = [['startPod'], ['wait', 0], ['write']];
const pair: Steps = [['writePair'], rest];

/** The move gets the time to end and its volume is used again, or most would only ever meet a deleted claim. */
const ofMove = (weight: number, steps: Steps, setup: Partial<Setup> = delay, families: string[] = []): Opening => ({
  weight,
  steps,
  setup: { ...lvm, nodes: 2, classPolicy: 'Delete', ...setup },
  families: ['moves', ...families],
  closing: [rest, ['write'], ['stopPod']],
});

/** A write that comes after the copy has caught up is one that only the last pass can bring over. */
function moveTo(stage: string): Steps {
  const stages = Object.keys(STAGES);
  const late: Steps = stages.indexOf(stage) > stages.indexOf('stopping') ? [['until stopping'], ['write']] : [];
  return [['move', 0], ...late, [`until ${stage}`], ['stopBeforeWrite']];
}

const moveOpenings: Record<string, Opening> = {
  ...Object.fromEntries(
    Object.keys(STAGES).flatMap((stage) => [
      [`a move that is ${stage}`, ofMove(0.4, [...provisioned, ...withPod, ...moveTo(stage)])],
      [`a move of two volumes that is ${stage}`, ofMove(0.2, [...pair, ...withPod, ...moveTo(stage)])],
      [`a move with no pod that is ${stage}`, ofMove(0.2, [...written, ...moveTo(stage)], {})],
    ]),
  ),
  'a move that a budget holds': ofMove(0.3, [...provisioned, ...withPod, ['switchBudget'], ['move', 0], rest]),
  'a move that is being called off': ofMove(0.8, [...pair, ...moveTo('fenced'), ['deleteMove'], ['stopBeforeWrite']]),
  'a move that has lost a machine': ofMove(0.5, [...written, ...moveTo('verified'), ['powerOff']], delay, [machines]),
  'two moves of one volume': ofMove(0.3, [...written, ['move', 0, 0], ['move', 0, 0]], { controllers: 2 }),
  'a source that is lost beside its copy': ofMove(0.3, [...written, ...moveTo('fencing'), nodeGoes], delay, [machines]),
  'a target that is lost after the commit': ofMove(0.4, [
    ...written,
    ['move', 0],
    ['until committed'],
    ['removeNode', 1, 0],
    rest,
    ['deleteClaim'],
    ['deleteVolume', 0],
    rest,
  ]),
  'a switch that gets no further': ofMove(0.4, [
    ...written,
    ['move', 0],
    ['until fencing'],
    ['switchLink'],
    rest,
    ['waitOutSwitch'],
  ]),
  'a kept source': ofMove(0.8, [...provisioned, ...moveTo('finished'), ['write']], delay, ['undeletes', 'reuse']),
  'a kept source whose delay ends while its successor is gone': ofMove(0.3, [
    ['writeVolume', 0, 0],
    rest,
    ...moveTo('finished'),
    ['removeNode', 1, 0],
    ['heal'],
    ['rest', 0, 0],
    ['waitOutGrace'],
  ]),
  'a moved volume whose machine dies': ofMove(
    1.5,
    [...provisioned, ...withPod, ...moveTo('finished'), ['write'], ['killMachine', 1], rest, ['waitOutDelay']],
    delay,
    [deaths],
  ),
  'a moved volume that is abandoned': ofMove(
    1,
    [...provisioned, ...withPod, ...moveTo('finished'), ['write'], ['killMachine', 1], ['abandon'], ['waitOutDelay']],
    delay,
    [deaths],
  ),
  'a volume that is abandoned in its switch': ofMove(
    0.4,
    [...provisioned, ...withPod, ['move', 0], ['until committed'], ['killMachine', 1], ['abandon']],
    delay,
    [deaths],
  ),
  'a volume that is abandoned beside its verified copy': ofMove(
    0.4,
    [...provisioned, ...withPod, ['move', 0], ['until verified'], ['killMachine', 0], ['abandon']],
    delay,
    [deaths],
  ),
  'a volume that has moved twice': ofMove(
    0.8,
    [...provisioned, ['move', 0, 0], rest, ['write'], ['move', 0, 1], rest, ['write'], ['killMachine']],
    { ...delay, nodes: 3 },
    [deaths],
  ),
  'a move that is called off when its source has died': ofMove(
    0.6,
    [...provisioned, ...withPod, ['switchBudget'], ['move', 0], rest, ['killMachine', 0], rest, ['deleteMove']],
    delay,
    [deaths],
  ),
  'a kept source whose successor is gone': ofMove(0.5, [
    ...written,
    ...moveTo('finished'),
    ['removeNode', 1, 0],
    rest,
    ['purge'],
    rest,
  ]),
};

const ofRestore = (weight: number, steps: Steps, setup: Partial<Setup>): Opening => ({
  weight,
  steps,
  setup: { ...lvm, classPolicy: 'Delete', ...delay, ...setup },
  families: ['localRestores', 'moves'],
  closing: [rest, ['write'], ['stopPod']],
});

const twoClaims: Steps = [['claim', 0], ['claim', 1], rest, ...withPod];
const claimsGone: Steps = [['stopPod'], moment, ['deleteClaim', 0], moment, ['deleteClaim', 0], moment];
const snapshotted: Steps = [...twoClaims, ['snapshot'], moment, ['write']];
const [ofSnapshots, ofRecords]: Steps = [
  ['restoreSnapshots', 0],
  ['restoreRecords', 0, 0],
];
const thin = { thin: true, nodes: 1 };

/** What is restored, and in which kind of pool. */
const RESTORES: Record<string, [Steps, Partial<Setup>]> = {
  'snapshots under a pod': [[...snapshotted, ofSnapshots!], thin],
  'snapshots of claims that are gone': [[...snapshotted, ...claimsGone, ofSnapshots!], thin],
  'deleted claims': [[...twoClaims, ...claimsGone, ofRecords!], {}],
  'deleted claims under new ones': [[...twoClaims, ...claimsGone, ...twoClaims, ofRecords!], {}],
  'a deleted disk under a new claim': [
    [...provisioned, ...withPod, ...claimsGone, ['claim', 0], moment, ...withPod, ofRecords!],
    { discovery: true, disks: 2 },
  ],
};

const restoreOpenings: Record<string, Opening> = {
  ...Object.fromEntries(
    Object.entries(RESTORES).flatMap(([what, [steps, setup]]) =>
      Object.keys(RESTORE_STAGES).map((stage) => [
        `a restore of ${what} that is ${stage}`,
        ofRestore(0.4, [...steps, [`until the restore is ${stage}`], ['stopBeforeWrite']], setup),
      ]),
    ),
  ),
  'a restore that is undone': ofRestore(
    1,
    [...snapshotted, ofSnapshots!, moment, moment, ['write'], ['restoreRecords', 1, 2], ['stopBeforeWrite']],
    thin,
  ),
  'a restore that is applied again': ofRestore(
    1,
    [...snapshotted, ofSnapshots!, rest, ['write'], ['applyAgain']],
    thin,
  ),
  'a namespace that is made anew': ofRestore(
    1,
    [...twoClaims, ['renewNamespace'], ofRecords!, ['stopBeforeWrite']],
    {},
  ),
  'a restore of a volume that has moved': ofRestore(
    0.5,
    [
      ...provisioned,
      ...claimsGone,
      ['claim', 0],
      moment,
      ...moveTo('finished'),
      ['write'],
      ofRecords!,
      ['stopBeforeWrite'],
    ],
    { nodes: 2 },
  ),
};

const run: Steps = [['comeDue'], ['wait', 2]];
const ofSchedule = (weight: number, steps: Steps): Opening => ({
  weight,
  steps: [...provisioned, ['createSchedule'], moment, ...run, ...steps],
  setup: { ...lvm, ...thin, ...delay },
  families: ['schedules'],
  closing: run,
});

const scheduleOpenings: Record<string, Opening> = {
  'a schedule that is taking a snapshot': ofSchedule(3, [['comeDue'], ['stopBeforeWrite']]),
  'a schedule that has all that it keeps': ofSchedule(3, run),
};

const ofBackup = (weight: number, steps: Steps, setup: Partial<Setup>, families: string[] = []): Opening => ({
  weight,
  steps,
  setup: { ...lvm, classPolicy: 'Delete', jobs: true, ...setup },
  families: ['backups', ...families],
  closing: [rest, ['write'], ['stopPod']],
});

/** A write at each stage shows whether the claims are still cut at one instant. */
const backupTo = (stage: string): Steps => [
  ['createBackup'],
  [`until the backup is ${stage}`],
  ['write'],
  ['stopBeforeWrite'],
];
const backedUp: Steps = [...twoClaims, ['createBackup'], rest, ['write']];
const restoreTo = (stage: string): Steps => [
  ['restoreBackup', 0],
  [`until the restore is ${stage}`],
  ['stopBeforeWrite'],
];
const beingRead: Steps = [...provisioned, ...withPod, ['slowDownJobs'], ...backupTo('being read')];

const ofBackupSchedule = (weight: number, steps: Steps): Opening => ({
  ...ofBackup(weight, [...twoClaims, ['scheduleBackups', 0], ...scheduledRun(0), ...steps], {}, ['backupSchedules']),
  closing: [rest, ...scheduledRun(0), ['stopPod']],
});
const scheduledRun = (which: number): Steps => [['backupComesDue', which], ['wait', 3], ['write']];
const due: Steps[number] = ['backupComesDue', 0];

/** These have histories of their own, as the controller needs other settings for them. */
export const backupOpenings: Record<string, Opening> = {
  ...Object.fromEntries([
    ...Object.keys(BACKUP_STAGES).flatMap((stage) => [
      [`a backup of thick volumes that is ${stage}`, ofBackup(1.5, [...twoClaims, ...backupTo(stage)], {})],
      [`a backup of thin volumes that is ${stage}`, ofBackup(1, [...twoClaims, ...backupTo(stage)], thin)],
    ]),
    ...Object.keys({ ...FILLING_STAGES, ...RESTORE_STAGES }).flatMap((stage) => [
      [
        `a restore under a pod that is ${stage}`,
        ofBackup(0.7, [...backedUp, ...restoreTo(stage)], {}, ['localRestores']),
      ],
      [
        `a restore of claims that are gone that is ${stage}`,
        ofBackup(0.5, [...backedUp, ...claimsGone, ...restoreTo(stage)], {}, ['localRestores']),
      ],
    ]),
  ]),
  'a schedule that is backing up': ofBackupSchedule(3, [due, ['stopBeforeWrite']]),
  'a schedule that is letting backups expire': ofBackupSchedule(3, [
    due,
    ['until the schedule is letting backups expire'],
    ['stopBeforeWrite'],
  ]),
  'a schedule whose Job is spoilt': ofBackupSchedule(2, [['spoilNextJob'], ...scheduledRun(0)]),
  'a schedule that has lost a claim': ofBackupSchedule(2, [['stopPod'], ['deleteClaim', 1], moment, due]),
  'a schedule beside other backups': ofBackupSchedule(3, [
    ['createBackup'],
    ['scheduleBackups', 1],
    ...scheduledRun(1),
    due,
  ]),
  'a restore of a backup that is about to expire': ofBackupSchedule(2, [due, ...restoreTo('surveying')]),
  'a restore that is called off when it has filled its volumes': ofBackup(
    2,
    [...backedUp, ...restoreTo('filled'), ['deleteRestore']],
    {},
  ),
  'a restore whose Job is spoilt': ofBackup(2, [...backedUp, ...restoreTo('begun'), ['spoilNextJob']], {}),
  'a restore after the latest backup has lost a claim': ofBackup(
    1,
    [...backedUp, ['createBackup'], rest, ['forgetPart'], ...restoreTo('surveying')],
    {},
  ),
  'a restore of claims whose node is gone': ofBackup(
    2,
    [...backedUp, nodeGoes, ['wait', 3], ...restoreTo('being filled')],
    { nodes: 2 },
    [machines],
  ),
  'a backup whose Job is spoilt': ofBackup(2, [...provisioned, ['spoilNextJob'], ...backupTo('over')], {}),
  'a backup under a hold': ofBackup(2, [...provisioned, ['switchHold'], ...backupTo('over')], delay),
  'a backup of a whole disk': ofBackup(1, beingRead, { discovery: true }),
  'a backup of a volume that is to grow': ofBackup(2, [...beingRead, ['grow'], ['stopBeforeWrite']], {}),
  'a backup of a volume that is to move': ofBackup(3, [...beingRead, ...moveTo('stopping')], { nodes: 2 }, ['moves']),
  'a backup of a claim that is deleted': ofBackup(2, [...beingRead, ['stopPod'], ['deleteClaim', 0], moment], {}),
  'a backup on a node that is gone': ofBackup(2, [...beingRead, nodeGoes], {}, [machines]),
};

export const openings: Record<string, Opening> = {
  'a bound volume': { weight: 12, steps: provisioned },
  'a volume that was written by hand': { weight: 6, steps: written, setup: lvm },
  'a volume that is being made': { weight: 8, steps: [rest, ['claim', 0], ['stopBeforeWrite']], families: [policies] },
  'a cluster that is starting': { weight: 3, steps: [['claim', 0], ['writeVolume', 1], ['stopBeforeWrite']] },
  'no controller running': { weight: 12, steps: [...provisioned, ['stopControllers']], families: [policies] },
  'a claim that is being reclaimed': { weight: 12, steps: [...provisioned, ['deleteClaim'], ['waitForWrite']] },
  'a volume that is being deleted': { weight: 5, steps: [...deleted, ['waitForWrite']], setup: lvm },
  'an approval that the agent has yet to act on': {
    weight: 3,
    steps: [['writeVolume', 0, 0], rest, ['freeze', 2], ['deleteVolume'], ['wait', 0]],
    setup: { ...lvm, controllers: 1, nodes: 1 },
    families: [policies, 'settings'],
  },
  'a deletion that waits for its claim': { weight: 1, steps: [...provisioned, ['deleteVolume'], rest] },
  'a purge that waits for a claim': {
    weight: 1,
    steps: [['writeVolume', 0, 2], rest, ['forcePV'], ['forceVolume'], rest, ['purge'], rest],
    setup: lvm,
  },
  'a deletion that is held': { weight: 2, steps: [['switchHold'], ...deleted, rest], setup: lvm },
  'a deletion whose pool is gone': { weight: 1, steps: [...deleted, ['forcePool'], ['wait']], setup: lvm },
  'a deletion that no agent has heard of': {
    weight: 2,
    steps: [['powerOff', 0], ...deleted],
    setup: lvm,
  },
  'a record': { weight: 4, steps: retained, setup: lvm, families: ['reuse'] },
  'a purge': { weight: 3, steps: [...retained, ['purge'], ['waitForWrite']], setup: lvm },
  'a purge while the CRD goes': {
    weight: 1,
    steps: [...retained, ['deleteCrd', 0], ['purge'], ['wait']],
    setup: lvm,
  },
  'a deletion that is being delayed': {
    weight: 4,
    steps: [...provisioned, ['deleteClaim'], ['waitForWrite']],
    setup: delay,
    families: [policies, 'undeletes'],
  },
  'a deleted volume that waits': {
    weight: 4,
    steps: [...provisioned, ['deleteClaim'], rest],
    setup: delay,
    families: ['undeletes'],
  },
  'two deleted claims, one of which is made and deleted again': {
    weight: 2,
    steps: [
      ...([['claim', 0], ['claim', 1], rest, ...withPod, ['stopPod'], moment] as Steps),
      ...([['deleteClaim', 0], moment, ['deleteClaim', 0], moment, ['claim'], moment, ['deleteClaim', 0]] as Steps),
    ],
    setup: { ...lvm, ...delay, classPolicy: 'Delete' },
    families: ['undeletes'],
    closing: [['undeleteAll'], rest],
  },
  'a delay that is just over': {
    weight: 4,
    steps: [...provisioned, ['deleteClaim'], rest, ['waitForWrite']],
    setup: delay,
    families: ['undeletes'],
  },
  "a delay that the controller's cache lacks": {
    weight: 1,
    steps: [['writeVolume', 0, 0], rest, ['lag', 0, 6], ['switchDelay'], ['deleteVolume'], ['wait', 0]],
    setup: { ...lvm, delay: false, controllers: 1 },
  },
  'a node that is gone': { weight: 4, steps: [...provisioned, nodeGoes], families: [force] },
  'a deletion on a silent node': { weight: 1, steps: [...deleted, ['powerOff', 0]], setup: lvm, families: [machines] },
  'a sweep of a node': {
    weight: 5,
    steps: [...provisioned, nodeGoes, ['deleteClaim'], rest, ['waitForWrite']],
    families: [policies, machines],
  },
  'a sweep of a disk': {
    weight: 4,
    steps: [...provisioned, diskIsReplaced, ['deleteClaim'], rest, ['waitForWrite']],
    families: [policies, machines],
  },
  'an eviction from a node': { weight: 4, steps: [...provisioned, nodeGoes, rest, ['waitForWrite']], setup: ephemeral },
  'an eviction from a disk': { weight: 3, steps: [...provisioned, diskIsReplaced], setup: ephemeral },
  'two ephemeral nodes, one of them gone': {
    weight: 2,
    steps: [...onTwoNodes, nodeGoes],
    setup: { ...lvm, ...ephemeral, nodes: 2 },
    families: [machines],
  },
  'two ephemeral nodes that are both gone': {
    weight: 1,
    steps: [...onTwoNodes, nodeGoes, ['removeNode', 1], rest, ['waitOutGrace']],
    setup: { ...lvm, ...ephemeral, nodes: 2 },
  },
  'a disk whose class has yet to come': {
    weight: 2,
    steps: [rest, ['replaceClass']],
    setup: { discovery: true, classPolicy: 'Missing' },
  },
  ...moveOpenings,
  ...restoreOpenings,
  ...scheduleOpenings,
};
