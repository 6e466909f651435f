// Races that random histories reach too rarely: each lets one actor work on a view that has just become wrong.
import { expect } from 'chai';
import { leakName } from '../../src/api/identity.ts';
import { localVolumes } from '../../src/api/local-volume.ts';
import { force } from '../model/actions.ts';
import { createClaim, createVolume } from '../model/objects.ts';
import { simulateGlobals } from '../model/globals.ts';
import { createMove, STAGES } from '../model/move-actions.ts';
import type { Process } from '../model/process.ts';
import { conditionOf } from '../model/referee/facts.ts';
import { GRACE_MS } from '../model/roles.ts';
import { World, type Setup } from '../model/world.ts';

const NAME = 'one';

describe('an actor with a stale view', function () {
  this.timeout(30_000);
  let world: World, controller: Process, agent: Process, restoreGlobals: () => void;
  const only = (kind: string) => world.store.list(kind)[0];
  const volume = () => only('LocalVolume');
  const pv = () => only('PersistentVolume');
  const claim = () => only('PersistentVolumeClaim');
  const stored = () => [...world.machines[0]!.disks[0]!.volumes.values()];
  const setReclaimPolicy = (policy) => world.store.patch(pv(), { spec: { persistentVolumeReclaimPolicy: policy } });
  const create = (spec = {}) => createVolume(world, NAME, spec);

  /** Those who are not frozen do all that they can, on whatever their caches hold. */
  const work = () => world.wait(2000);

  async function thaw(process: Process) {
    world.scheduler.thaw(process);
    await work();
  }

  async function start(setup: Partial<Setup> = {}) {
    world = new World(setup);
    controller = world.controllers[0]!;
    agent = world.machines[0]!.agent!;
    await world.rest();
  }

  async function moveUntil(hasReached, setup = {}) {
    await start({ nodes: 2, ...setup });
    create();
    await world.rest();
    createMove(world, NAME, [NAME]);
    await world.runUntil(() => hasReached(world));
  }

  /** The controller is frozen meanwhile. */
  async function releaseUnderDelete() {
    create();
    createClaim(world, NAME, NAME);
    await world.rest();
    setReclaimPolicy('Delete');
    await world.rest();
    controller.freeze();
    world.store.delete(claim());
    await work();
  }

  before(() => (restoreGlobals = simulateGlobals()));
  after(() => restoreGlobals());
  beforeEach(() => start());
  afterEach(() => expect(world.referee.violations).to.deep.equal([]));

  it('publishes no PV for a volume that is gone', async () => {
    await start({ controllers: 2 });
    create();
    await world.rest();
    const laggard = world.controllers[1]!;
    laggard.freeze();
    laggard.lag('LocalVolume');
    world.store.delete(volume());
    await work();
    expect([volume(), pv()]).to.deep.equal([undefined, undefined]);
    controller.freeze();
    await thaw(laggard);
    expect(pv()).to.equal(undefined);
  });

  it('publishes no PV for a volume whose name another has taken', async () => {
    await start({ controllers: 2 });
    create();
    await world.rest();
    const laggard = world.controllers[1]!;
    laggard.freeze();
    laggard.lag('LocalVolume');
    world.store.delete(volume());
    await work();
    agent.freeze();
    controller.freeze();
    create();
    await thaw(laggard);
    expect(pv()).to.equal(undefined);
  });

  for (const [policy, reclaimed] of [
    ['Delete', true],
    ['Retain', false],
  ] as const) {
    it(`reclaims a released PV by its live policy, ${policy}`, async () => {
      await releaseUnderDelete();
      agent.freeze();
      controller.lag('PersistentVolume');
      setReclaimPolicy(policy);
      await thaw(controller);
      expect('deletionTimestamp' in volume().metadata).to.equal(reclaimed);
    });

    it(`follows a PV from Retain by its live policy, ${policy}`, async () => {
      await start({ classPolicy: 'Retain' });
      createClaim(world, NAME);
      await world.rest();
      controller.freeze();
      setReclaimPolicy('Delete');
      controller.lag('PersistentVolume');
      setReclaimPolicy(policy);
      await thaw(controller);
      expect(volume().spec.deletionPolicy).to.equal(policy);
    });
  }

  it('reclaims nothing on the word of a status that was restored from another object', async () => {
    await releaseUnderDelete();
    world.store.patch(volume(), { status: { boundClaim: { seenBy: 'former' } } });
    world.startController(0);
    await work();
    expect(volume().metadata).not.to.have.property('deletionTimestamp');
  });

  it('turns an earlier Delete record into Retain when the volume is let go under Retain', async () => {
    create({ deletionPolicy: 'Retain' });
    await world.rest();
    agent.freeze();
    const { spec } = world.store.delete(volume());
    const name = leakName('a', spec.volumeID);
    world.store.create('LeakedVolume', { metadata: { name }, spec: { ...spec, deletionPolicy: 'Delete' } });
    await work();
    expect(world.store.get('LeakedVolume', name).spec.deletionPolicy).to.equal('Retain');
  });

  it('destroys nothing once the pool holds deletion, though the approval stands', async () => {
    create();
    await world.rest();
    agent.freeze();
    world.store.delete(volume());
    await work();
    expect(conditionOf(volume(), 'DeletionApproved').status).to.equal('True');
    controller.freeze();
    agent.lag('LocalPool');
    world.store.patch(world.pool, { spec: { holdDeletion: true } });
    await thaw(agent);
    expect(stored().map(({ state }) => state)).to.deep.equal(['ready']);
  });

  it('makes no storage before the finalizer', async () => {
    controller.freeze();
    create();
    await work();
    expect(stored()).to.deep.equal([]);
  });

  it('makes no empty replacement for a volume that has been published meanwhile', async () => {
    agent.freeze();
    create();
    await work();
    controller.freeze();
    await thaw(agent);
    agent.lag('LocalVolume');
    await thaw(controller);
    expect(pv()).to.be.an('object');
    world.machines[0]!.disk!.volumes.clear();
    await world.wait(world.setup.scanIntervalMs);
    expect(stored()).to.deep.equal([]);
  });

  it('attaches no storage to a volume that is gone', async () => {
    create({ deletionPolicy: 'Retain' });
    await world.rest();
    const former = world.store.delete(volume());
    await world.rest();
    agent.freeze();
    create(former.spec);
    await work();
    agent.lag();
    world.store.delete(volume());
    await work();
    expect(volume()).to.equal(undefined);
    await thaw(agent);
    expect(stored().map(({ owner }) => owner.uid)).to.deep.equal([former.metadata.uid]);
  });

  it('publishes no PV for a Node that goes during the pass', async () => {
    create();
    await world.rest();
    controller.trap('stall', ({ verb, kind }) => verb === 'get' && kind === 'LocalVolume');
    force(world, pv());
    await work();
    expect(controller.isStalled).to.equal(true);
    world.store.delete(only('Node'));
    await work();
    await world.rest();
    world.boot(world.machines[0]!);
    await world.rest();
    expect(pv().spec.nodeAffinity.required.nodeSelectorTerms[0].matchExpressions[0].values).to.deep.equal(['a']);
  });

  it('places a claim again on a node whose agent was silent and is back', async () => {
    world.powerOff(world.machines[0]!);
    createClaim(world, NAME);
    await world.wait(60_000);
    expect(volume()).to.equal(undefined);
    world.boot(world.machines[0]!);
    await world.rest();
    expect(claim().status.phase).to.equal('Bound');
  });

  it('lets go of a deletion that was already waiting when its CRD was deleted', async () => {
    create();
    await world.rest();
    world.store.patch(only('LocalPool'), { spec: { holdDeletion: true } });
    world.store.delete(volume());
    await world.wait(120_000);
    expect(conditionOf(volume(), 'Ready').reason).to.equal('DeletionHeld');
    world.deleteCrd(localVolumes);
    await world.wait(61_000);
    expect([volume(), stored().length]).to.deep.equal([undefined, 1]);
  });

  it('leaves a released PV alone while the CRD is being deleted', async () => {
    await releaseUnderDelete();
    world.deleteCrd(localVolumes);
    await thaw(controller);
    expect(pv().metadata).not.to.have.property('deletionTimestamp');
  });

  it('approves no deletion of storage that a volume unknown to its cache names', async () => {
    await releaseUnderDelete();
    agent.freeze();
    const { spec } = world.store.delete(volume());
    // With its PV on the way out, the approval lists no volumes unless the cache fails to catch up.
    world.store.delete(pv());
    await work();
    controller.lag('LocalVolume');
    createVolume(world, 'twin', spec);
    await thaw(controller);
    await world.wait(10_000);
    expect(conditionOf(world.store.get('LocalVolume', NAME), 'DeletionApproved').reason).to.equal('VolumeIDInUse');
  });

  it('provisions anew for a claim whose unpublished volume was pointed at another', async () => {
    agent.freeze();
    createClaim(world, NAME);
    await work();
    world.store.patch(volume(), { spec: { claimRef: { name: 'other', uid: null } } });
    await thaw(agent);
    await world.rest();
    expect(claim().status.phase).to.equal('Bound');
  });

  /** The controller hears of the node's new disk before it hears that the volume on the old one has failed. */
  async function replaceDiskUnderNewClaim() {
    const machine = world.machines[0]!;
    agent.freeze();
    createClaim(world, NAME);
    await work();
    controller.lag('LocalVolume');
    world.plug(machine, machine.disks[1]);
    await thaw(agent);
    await world.rest(GRACE_MS + 5000);
  }

  it('places a claim again on a node that has reported a new disk since the claim was placed', async () => {
    await replaceDiskUnderNewClaim();
    expect(claim().status.phase).to.equal('Bound');
  });

  it('does not take the record of a failed attempt for earlier data of the claim', async () => {
    await start({ classPolicy: 'Retain' });
    await replaceDiskUnderNewClaim();
    expect(only('LeakedVolume').spec.deletionPolicy).to.equal('Retain');
    expect(claim().status.phase).to.equal('Bound');
  });

  it('records a replica whose volume is forced away while it is being handed over', async () => {
    await moveUntil(STAGES.switched);
    const { volumeID } = world.store.get('LocalVolume', NAME).spec;
    world.machines[1]!.agent!.freeze();
    force(world, world.store.get('LocalVolume', NAME));
    await world.wait(5000);
    expect(world.store.list('LeakedVolume').map(({ spec }) => spec.volumeID)).to.include(volumeID);
  });

  it('hands over a replica that is deleted after the commit, however late the switch comes', async () => {
    await moveUntil(STAGES.committed);
    const replica = only('LocalReplica');
    controller.trap('stall', ({ verb, kind }) => verb === 'patchStatus' && kind === 'LocalVolume');
    world.store.delete(replica);
    await world.wait(25_000);
    await world.rest();
    expect([volume().spec.volumeID, volume().status.phase]).to.eql([replica.status.volumeID, 'Ready']);
  });

  it('does not record a replica as a leak, on an agent that has yet to hear of the switch', async () => {
    await moveUntil(STAGES.committed);
    world.machines[1]!.agent!.lag('LocalVolume');
    await world.wait(2 * world.setup.scanIntervalMs);
    expect(only('LocalReplica'), 'it has been handed over').to.equal(undefined);
    expect(world.store.list('LeakedVolume').map(({ spec }) => spec.reason)).not.to.include('Unreferenced');
  });

  it("tells a move's kept source of its volume's deletion, however late that record's own pass comes", async () => {
    await moveUntil(STAGES.finished, { delay: true });
    await world.rest();
    const { name } = only('LeakedVolume').metadata;
    controller.trap('stall', ({ verb, kind }) => verb === 'patchStatus' && kind === 'LeakedVolume');
    world.store.patch(only('LocalPool'), { spec: { deletionDelay: null } });
    world.store.delete(volume());
    await world.runUntil(() => !volume());
    expect(conditionOf(world.store.get('LeakedVolume', name), 'Superseded').reason).to.equal('NewerCopyDeleted');
  });

  it('keeps for good what was about to be delayed, if its volume and its PV are both forced away', async () => {
    await start({ delay: true });
    await releaseUnderDelete();
    world.scheduler.thaw(controller);
    await world.runUntil(() => only('LeakedVolume'));
    setReclaimPolicy('Retain');
    force(world, pv());
    force(world, volume());
    await world.rest();
    expect(only('LeakedVolume').spec).to.include({ deletionPolicy: 'Retain' }).and.not.to.have.property('purgeAfter');
  });

  it('records a volume that was forced away, though another has taken its name at once', async () => {
    create();
    await world.rest();
    const { volumeID } = volume().spec;
    agent.freeze();
    force(world, volume());
    create({ nodeName: 'elsewhere' });
    await world.wait(5000);
    expect(only('LeakedVolume').spec.volumeID).to.equal(volumeID);
  });
});
