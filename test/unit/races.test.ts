// Histories that random search has found only once in many thousands. Each is played in many orders of its tasks.
import { expect } from 'chai';
import { simulateGlobals } from '../model/globals.ts';
import { play, type Step } from '../model/history.ts';
import { DEFAULT_SETUP, type Setup } from '../model/world.ts';

const ORDERS = 40;

const races: [title: string, setup: Partial<Setup>, steps: string][] = [
  [
    "a volume that names a move's replica does not get it ahead of the moved one",
    { nodes: 2 },
    'claim 0 4; rest 0 0; move 0 7; until fencing 0 0; attach 0 2; rest 0 0; deleteVolume 0 0',
  ],
  [
    'a claim is deleted and undeleted while its volume is switched to storage that is lost',
    { delay: true, thin: true, scanIntervalMs: 86_400_000, seed: 35002 },
    'claim 0 11; rest 7 1; snapshot 7 5; wait 0 4; restoreSnapshots 0 4; until the restore is switched 9 8; retireLostDisk 4 5; forceRestore 8 5; deleteClaim 0 1; restoreRecords 4 7',
  ],
  [
    'the volume that an undelete has just made is deleted under Retain',
    { delay: true, scanIntervalMs: 86_400_000, seed: 11957 },
    'claim 0 0; claim 1 5; rest 4 8; startPod 6 11; wait 0 1; stopPod 4 7; deleteClaim 0 10; wait 0 3; deleteClaim 0 10; restoreRecords 0 0; until the restore is committed 0 4; stopBeforeWrite 6 5; deleteVolume 1 11; rest 1 9; deleteClaim 0 0',
  ],
  [
    'the volume that a restore has just made from a snapshot is deleted under Retain',
    { controllers: 2, delay: true, thin: true, scanIntervalMs: 86_400_000, seed: 8067 },
    'claim 0 10; claim 1 7; rest 8 5; wait 0 2; snapshot 0 1; wait 0 2; stopPod 8 5; wait 0 0; deleteClaim 0 8; wait 0 3; deleteClaim 0 5; wait 0 9; restoreSnapshots 0 4; until the restore is committed 7 1; stopBeforeWrite 1 6; deleteVolume 1 1; move 0 4; waitOutSwitch 1 9; deleteClaim 0 0',
  ],
  [
    'a second undelete follows one that has just been called off, and that is still deleting its claims',
    { controllers: 2, delay: true, csi: true, scanIntervalMs: 45_000, protectNodes: true, seed: 18788 },
    'claim 0 10; claim 1 1; rest 3 9; startPod 7 6; wait 0 2; stopPod 7 0; wait 0 4; deleteClaim 0 3; wait 0 1; deleteClaim 0 8; wait 0 5; restoreRecords 0 0; until the restore is begun 8 2; stopBeforeWrite 6 7; removeNode 0 1; stopAfterWrite 6 0; handOver 0 3; restoreRecords 1 11; swapDisk 0 10; applyAgain 0 1',
  ],
  [
    'a disk is offered anew under the name that the claim of a belated undelete waits for',
    { discovery: true, delay: true, scanIntervalMs: 86_400_000, seed: 85791 },
    'claim 0 9; rest 0 6; deleteClaim 6 1; rest 8 8; waitForWrite 7 1; undeleteAll 0 6',
  ],
  [
    'a restore from a backup deletes the volumes that it has filled while their claims are still going',
    { jobs: true },
    'claim 0 0; claim 1 0; rest 0 0; startPod 0 0; createBackup 0 0; rest 0 0; restoreBackup 0 0',
  ],
  [
    "a backup's snapshot and its PersistentVolume are forced away from under their claim",
    { thin: true, jobs: true },
    'claim 0 0; startPod 5 9; createBackup 1 6; until the backup is given a Job 5 1; switchAndForcePV 11 3; ' +
      'forceVolume 0 6; switchAndForceVolume 0 3',
  ],
  [
    "the listing before a backup's cut runs out of time, and no scan is due",
    { jobs: true, scanIntervalMs: 86_400_000, seed: 8158 },
    'claim 0 0; claim 1 7; startPod 5 1; wait 3 5; scheduleBackups 1 5; backupComesDue 1 2; backupComesDue 0 10; ' +
      'stall the answer: a call 8 1; backupComesDue 0 3',
  ],
  [
    'a claim is restored whose volume is meant for another claim',
    { thin: true },
    'claim 0 4; rest 0 0; snapshot 0 0; rest 0 0; rebind 11 2; restoreSnapshots 0 0',
  ],
  [
    'a PV that its class has just made Delete is switched back and forced away',
    { discovery: true, classPolicy: 'Missing' },
    'rest 0 0; replaceClass 5 5; stripVolume 0 2; waitForWrite 6 0; switchAndForcePV 0 11; deleteVolume 10 0',
  ],
  [
    'a record says Retain, and its volume has been set back to Delete',
    {},
    'writeVolume 0 0; rest 0 0; freeze 2 7; deleteVolume 0 0; switchVolume 0 0; stopAfterWrite 0 0; switchVolume 0 0; switchRecord 0 0; switchRecord 0 0',
  ],
  [
    'a PV is forced away under Retain while it is let go, and then its volume',
    { discovery: true, delay: true },
    'claim 0 5; rest 0 0; deleteClaim 0 2; waitForWrite 9 0; switchAndForcePV 0 1; stopAfterWrite 1 0; stripVolume 0 0',
  ],
  [
    'the record of a volume that a restore from a backup has filled is undeleted',
    { jobs: true },
    'claim 0 0; createBackup 0 0; rest 0 0; restoreBackup 0 0; until the restore is on record 0 0; restoreRecords 1 11',
  ],
  [
    'a volume is forced away under Retain while it is being released',
    { delay: true },
    'claim 0 4; rest 0 0; deleteClaim 0 0; waitForWrite 9 0; stopAfterWrite 2 0; switchAndForceVolume 0 0',
  ],
  [
    'a conversion goes on from a PV that the cache has yet to update',
    { csi: true },
    'claim 0 9; rest 0 0; switchVolume 1 11; convert 0 1; lag 0 9; stopBeforeWrite 4 0; switchVolume 0 10; wait 5 0',
  ],
  [
    'a disk is back, and its node is removed before the next scan',
    { classPolicy: 'Retain' },
    'claim 0 5; rest 0 0; swapDisk 0 1; deleteClaim 2 11; rest 0 0; waitForWrite 3 9; writeVolume 0 2; swapDisk 2 3; rest 0 0; switchPV 1 11; removeNode 1 0',
  ],
  [
    'a PV comes and goes while the watch is down',
    { classPolicy: 'Retain', seed: 414_932, scanIntervalMs: 86_400_000 },
    'claim 0 1; writeVolume 1 5; stopBeforeWrite 8 9; disconnect 0 6; deleteVolume 0 10; switchVolume 0 5; deleteClaim 1 0',
  ],
  [
    'a claim goes half way through its binding to a deleted volume',
    { discovery: true, scanIntervalMs: 45_000, seed: 100_909 },
    'claim 0 5; rest 5 0; swapDisk 0 1; deleteClaim 0 4; rest 3 1; waitForWrite 8 2; rest 6 0; claim 0 7; waitForWrite 1 0; deleteVolume 1 10; deleteClaim 0 0',
  ],
];

function parseStep(text: string): Step {
  const [, action, first, second] = /(.+) (\d+) (\d+)/.exec(text)!;
  return [action!, Number(first), Number(second)];
}

describe('the referee finds no fault when', function () {
  this.timeout(30_000);
  let restoreGlobals: () => void;
  before(() => (restoreGlobals = simulateGlobals()));
  after(() => restoreGlobals());

  for (const [title, setup, text] of races) {
    it(title, async () => {
      const steps = text.split('; ').map(parseStep);
      const first = setup.seed ?? 1;
      for (let seed = first; seed < first + ORDERS; seed++) {
        const { referee } = await play({ setup: { ...DEFAULT_SETUP, ...setup, seed }, steps });
        expect(referee.violations, `order ${seed}`).to.deep.equal([]);
      }
    });
  }

  it('a volume is forced away under Retain while the watch is down, and its record is kept for good', async () => {
    const steps =
      'writeVolume 0 0; rest 0 0; deleteVolume 0 0; waitForWrite 1 0; disconnect 0 0; switchAndForceVolume 0 0';
    for (let seed = 1; seed <= ORDERS; seed++) {
      const world = await play({
        setup: { ...DEFAULT_SETUP, delay: true, seed },
        steps: steps.split('; ').map(parseStep),
      });
      expect(world.referee.violations).to.deep.equal([]);
      expect(
        world.allStored.map(({ state }) => state),
        `order ${seed}`,
      ).to.deep.equal(['ready']);
    }
  });
});
