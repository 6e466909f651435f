// Races that random histories reach too rarely: each lets one actor work on a view that has just become wrong.
import { expect } from 'chai';
import { leakName } from '../../src/api/identity.ts';
import { runKubernetes } from '../model/store.ts';
import { World, type Actor } from '../model/world.ts';

const NAME = 'one';
const POLICY_SEEN = 'localvolume.io/reclaim-policy-seen';

describe('an actor with a stale view', () => {
  let world: World, laggard: Actor, controller: Actor, agent: Actor;
  const volume = () => world.store.get('LocalVolume', NAME);
  const pv = () => world.store.get('PersistentVolume', NAME);
  const stored = () => [...world.disk!.volumes.values()];
  const setReclaimPolicy = (policy) => world.store.patch(pv(), { spec: { persistentVolumeReclaimPolicy: policy } });

  function create(spec = {}, annotations = {}) {
    const shape = {
      nodeName: 'a',
      poolName: 'default',
      size: '1Gi',
      volumeMode: 'Block',
      deletionPolicy: 'Delete',
      accessModes: ['ReadWriteOnce'],
    };
    world.store.create('LocalVolume', { metadata: { name: NAME, annotations }, spec: { ...shape, ...spec } });
  }

  async function releaseUnderDelete() {
    create();
    const metadata = { namespace: 'db', name: NAME };
    const claim = world.store.create('PersistentVolumeClaim', { metadata, spec: { volumeName: NAME } });
    await world.rest();
    setReclaimPolicy('Delete');
    world.store.delete(claim);
    runKubernetes(world.store);
  }

  /** One pass, on whatever its caches hold. */
  async function pass({ process, ...actor }: Actor, key = NAME) {
    await process.begin(key, 0, new Map(actor.work()).get(key)!);
    await process.advance(Infinity);
    expect(process.bugs).to.deep.equal([]);
  }

  beforeEach(() => {
    world = new World();
    [laggard, controller, agent] = world.actors as [Actor, Actor, Actor];
  });

  it('publishes no PV for a volume that is gone', async () => {
    create();
    await world.rest();
    laggard.process.catchUp();
    world.store.delete(volume());
    await world.rest();
    laggard.process.catchUp('PersistentVolume');
    await pass(laggard);
    expect([volume(), pv()]).to.deep.equal([undefined, undefined]);
  });

  for (const [policy, reclaimed] of [
    ['Delete', true],
    ['Retain', false],
  ] as const) {
    it(`reclaims a released PV by its live policy, ${policy}`, async () => {
      await releaseUnderDelete();
      laggard.process.catchUp();
      setReclaimPolicy(policy);
      await pass(laggard);
      expect('deletionTimestamp' in volume().metadata).to.equal(reclaimed);
    });

    it(`follows a PV from Retain by its live policy, ${policy}`, async () => {
      create({ deletionPolicy: 'Retain' }, { [POLICY_SEEN]: 'Retain' });
      await world.rest();
      setReclaimPolicy('Delete');
      laggard.process.catchUp();
      setReclaimPolicy(policy);
      await pass(laggard);
      expect(volume().spec.deletionPolicy).to.equal(policy);
    });
  }

  it('reclaims nothing on the word of a status that was restored from another object', async () => {
    await releaseUnderDelete();
    world.store.patch(volume(), { status: { boundClaim: { seenBy: 'former' } } });
    await world.round([controller]);
    expect(volume().metadata).not.to.have.property('deletionTimestamp');
  });

  it('turns an earlier Delete record into Retain when the volume is let go under Retain', async () => {
    create({ deletionPolicy: 'Retain' });
    await world.rest();
    const { spec } = world.store.delete(volume());
    const name = leakName('a', spec.volumeID);
    world.store.create('LeakedVolume', { metadata: { name }, spec: { ...spec, deletionPolicy: 'Delete' } });
    await world.round([controller]);
    expect(world.store.get('LeakedVolume', name).spec.deletionPolicy).to.equal('Retain');
  });

  it('destroys nothing once the pool holds deletion, though the approval stands', async () => {
    create();
    await world.rest();
    world.store.delete(volume());
    for (let rounds = 0; rounds < 2; rounds++) await world.round([controller]);
    expect(volume().status.conditions.find(({ type }) => type === 'DeletionApproved').status).to.equal('True');
    agent.process.catchUp();
    world.store.patch(world.store.get('LocalPool', 'default'), { spec: { holdDeletion: true } });
    await pass(agent);
    expect(stored().map(({ state }) => state)).to.deep.equal(['ready']);
  });

  it('makes no storage before the finalizer', async () => {
    create();
    for (let rounds = 0; rounds < 2; rounds++) await world.round([agent]);
    expect(stored()).to.deep.equal([]);
  });

  it('makes no empty replacement for a volume that has been published meanwhile', async () => {
    create();
    for (const actor of [agent, controller, agent, controller]) await world.round([actor]);
    expect(pv()).to.be.an('object');
    world.disk!.volumes.clear();
    await pass(agent, 'scan');
    await pass(agent);
    expect(stored()).to.deep.equal([]);
  });

  it('attaches no storage to a volume that is gone', async () => {
    create({ deletionPolicy: 'Retain' });
    await world.rest();
    const former = world.store.delete(volume());
    await world.rest();
    create(former.spec);
    await world.round([controller]);
    agent.process.catchUp();
    world.store.delete(volume());
    await world.round([controller]);
    expect(volume()).to.equal(undefined);
    await pass(agent);
    expect(stored().map(({ owner }) => owner.uid)).to.deep.equal([former.metadata.uid]);
  });
});
