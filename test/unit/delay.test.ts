// The real controller and agent in simulated time, where a delay of hours takes moments.
import { expect } from 'chai';
import { force } from '../model/actions.ts';
import { createClaim, createVolume } from '../model/objects.ts';
import { simulateGlobals } from '../model/globals.ts';
import { RETENTION_MS } from '../model/roles.ts';
import { World } from '../model/world.ts';

const MINUTE = 60_000;

describe('a delay of an hour', function () {
  this.timeout(60_000);
  let world: World, restoreGlobals: () => void, deletedAt: number;
  const only = (kind: string) => world.store.list(kind)[0];
  const storedCount = () => world.machines[0]!.disks[0]!.volumes.size;
  const untilMinute = (minute: number) => world.wait(deletedAt + minute * MINUTE - world.scheduler.now);

  async function deleteClaim() {
    deletedAt = world.scheduler.now;
    world.store.delete(only('PersistentVolumeClaim'));
    await world.wait(2000);
  }

  async function expectPurgeBetween(first: number, last: number) {
    await untilMinute(first);
    expect(storedCount(), `the storage at minute ${first}`).to.equal(1);
    await untilMinute(last);
    expect([storedCount(), only('LeakedVolume')], `at minute ${last}`).to.deep.equal([0, undefined]);
  }

  before(() => (restoreGlobals = simulateGlobals()));
  after(() => restoreGlobals());
  afterEach(() => expect(world.referee.violations).to.deep.equal([]));
  beforeEach(async () => {
    world = new World({ scanIntervalMs: 600 * MINUTE });
    world.store.patch(world.pool, { spec: { deletionDelay: '1h' } });
    createClaim(world, 'one');
    await world.rest();
  });

  it('costs no write but heartbeats, and one of the stopwatch in five minutes', async () => {
    await deleteClaim();
    const written: string[] = [];
    world.store.observers.add(({ object }) => written.push(object.metadata.name));
    await untilMinute(59);
    expect(written.filter((name) => name !== 'agent-a')).to.deep.equal(Array(11).fill('localvolume-stopwatch'));
    await expectPurgeBetween(59.9, 60.1);
  });

  it('is not cut short when the clock jumps a month forward, even as the controller restarts', async () => {
    await deleteClaim();
    await untilMinute(22);
    world.jumpedMs = 30 * 24 * 60 * MINUTE;
    world.startController(0);
    // The two minutes since the stopwatch was last saved are counted again.
    await expectPurgeBetween(61.9, 62.1);
  });

  it('leaves out the time in which no controller ran', async () => {
    await deleteClaim();
    await untilMinute(30.1);
    world.controllers[0]!.crash();
    await untilMinute(90);
    world.startController(0);
    await expectPurgeBetween(119.8, 120.1);
  });

  it('is not cut short by a restore of etcd', async () => {
    const backup = world.store.backUp();
    await deleteClaim();
    await untilMinute(50);
    world.rewind(backup);
    await world.rest();
    await deleteClaim();
    await expectPurgeBetween(59.9, 60.1);
  });

  it('purges on a node that was away for longer than the retention of records', async () => {
    await deleteClaim();
    world.powerOff(world.machines[0]!);
    await untilMinute(60 + RETENTION_MS / MINUTE / 2);
    world.boot(world.machines[0]!);
    await world.rest();
    expect([storedCount(), only('LeakedVolume')]).to.deep.equal([0, undefined]);
  });

  it("holds for a sweep although the controller's cache lacks it", async () => {
    world.store.patch(world.pool, { spec: { deletionDelay: null } });
    world.powerOff(world.machines[0]!);
    world.store.delete(only('Node'));
    await world.wait(2 * MINUTE);
    world.controllers[0]!.lag('LocalPool');
    world.store.patch(world.pool, { spec: { deletionDelay: '1h' } });
    await deleteClaim();
    await world.rest();
    expect(only('LeakedVolume').spec).to.include({ reason: 'Deleted', deletionPolicy: 'Retain' });
  });

  it('is counted anew for a record from another installation, which hurries no other', async () => {
    await deleteClaim();
    const { spec } = only('LeakedVolume');
    const annotations = { 'localvolume.io/stopwatch': `${1000 * 60 * MINUTE} ${world.store.now()}` };
    const metadata = { name: 'restored', annotations };
    world.store.create('LeakedVolume', { metadata, spec: { ...spec, nodeName: 'far', volumeID: 'far:one' } });
    await untilMinute(1);
    world.jumpedMs = 30 * 24 * 60 * MINUTE;
    world.startController(0);
    await untilMinute(60);
    expect(world.store.list('LeakedVolume').map((record) => record.spec.deletionPolicy)).to.deep.equal([
      'Retain',
      'Retain',
    ]);
    await untilMinute(63);
    expect(world.store.list('LeakedVolume')).to.deep.equal([]);
  });

  it('never shortens the time of a record whose undelete was given up', async () => {
    await deleteClaim();
    const purgeAfter = new Date(world.store.now() + 600 * MINUTE).toISOString();
    const { volumeID } = world.store.patch(only('LeakedVolume'), { spec: { purgeAfter } }).spec;
    world.powerOff(world.machines[0]!);
    createVolume(world, 'again', { volumeID });
    await world.rest();
    world.store.delete(only('LocalVolume'));
    await world.rest();
    expect([only('LocalVolume'), only('LeakedVolume').spec.purgeAfter]).to.deep.equal([undefined, purgeAfter]);
  });

  const untilRecord = async () => {
    world.store.delete(only('PersistentVolumeClaim'));
    while (!only('LeakedVolume')) await world.advance(1, 'after');
  };

  it("stands when the pool loses it between the record and the volume's release", async () => {
    await untilRecord();
    world.controllers[0]!.crash();
    world.store.patch(world.pool, { spec: { deletionDelay: null } });
    await world.rest();
    expect([storedCount(), only('LocalVolume')]).to.deep.equal([1, undefined]);
  });

  it('gives way to a Retain on a PV that is forced away just after the record is written', async () => {
    await untilRecord();
    force(world, world.store.patch(only('PersistentVolume'), { spec: { persistentVolumeReclaimPolicy: 'Retain' } }));
    await world.rest();
    expect(only('LeakedVolume').spec).to.include({ deletionPolicy: 'Retain' }).and.not.have.property('purgeAfter');
  });
});
