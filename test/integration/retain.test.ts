import { expect } from 'chai';
import { claimsOf } from '../lab/claims.ts';
import { FINALIZER } from '../lab/objects.ts';
import { eventually, useLab } from '../lab/use-lab.ts';

describe('Retain', () => {
  const lab = useLab({ nodes: ['a'], controller: true, pool: true, per: 'suite' });
  const { createClass, createClaim, provision, boundVolume, volume, volumesNaming, lvOf } = claimsOf(lab);
  const { until, untilGone, untilEvent, untilReason } = claimsOf(lab);

  const setPolicy = (name, deletionPolicy) => lab.api.patch('LocalVolume', name, { spec: { deletionPolicy } });
  const setReclaimPolicy = (name, policy) =>
    lab.api.patch('PersistentVolume', name, { spec: { persistentVolumeReclaimPolicy: policy } });
  const setFinalizers = (kind, name, finalizers) => lab.api.patch(kind, name, { metadata: { finalizers } });
  const untilPolicy = (name, policy) =>
    until('LocalVolume', name, ({ spec }) => expect(spec.deletionPolicy).to.equal(policy));
  const untilOnlyOurs = (name) =>
    until('PersistentVolume', name, ({ metadata }) => expect(metadata.finalizers).to.deep.equal([FINALIZER]));

  async function deleteClaim(name) {
    await lab.api.delete('PersistentVolumeClaim', name);
    await untilGone('PersistentVolumeClaim', name);
  }

  async function forceAway(name) {
    await lab.api.delete('PersistentVolume', name);
    await setFinalizers('PersistentVolume', name, null);
  }

  async function whileControllerIsDown(work) {
    await lab.controller.kill();
    await work();
    await lab.controller.start({});
  }

  const recordOf = ({ spec, status }) =>
    eventually(async () => {
      const records = await lab.api.list('LeakedVolume');
      const record = records.find((each) => each.spec.volumeID === (spec.volumeID ?? status.volumeID));
      expect(record, 'its record').to.be.an('object');
      return record;
    });

  /** Waits until the agent has found the storage whole, and the controller has refused its purge. */
  async function expectKeptOnRecord(made) {
    const { metadata, spec } = await recordOf(made);
    expect(spec.deletionPolicy).to.equal('Retain');
    await untilReason(metadata.name, 'Retained', 'DeletionApproved', 'LeakedVolume');
    expect((await lvOf({ spec }))?.tags).to.include('localvolume.io/state=ready');
  }

  before(async () => {
    await createClass('deleted', { volumeBindingMode: 'Immediate' });
    await createClass('kept', { volumeBindingMode: 'Immediate', reclaimPolicy: 'Retain' });
  });

  it('holds when the PV was switched to Delete and the volume edited, in an order that nobody saw', async () => {
    const made = await provision('unordered', 'kept');
    const { name } = made.metadata;
    await whileControllerIsDown(async () => {
      await setReclaimPolicy(name, 'Delete');
      await setPolicy(name, 'Delete');
      await setPolicy(name, 'Retain');
      await deleteClaim('unordered');
    });
    await untilEvent(name, 'EditOrderUnknown', /The data is kept/);
    await expectKeptOnRecord(made);
  });

  it('gives way when the PV alone was switched to Delete, also while the controller was down', async () => {
    const made = await provision('ordered', 'kept');
    await whileControllerIsDown(async () => {
      await setReclaimPolicy(made.metadata.name, 'Delete');
      await deleteClaim('ordered');
    });
    await untilGone('LocalVolume', made.metadata.name);
    expect(await lvOf(made)).to.equal(undefined);
  });

  it('is assumed of a PV that went unseen, whether or not its volume was deleted too', async () => {
    const [living, deleted] = await Promise.all([provision('living', 'deleted'), provision('deleted', 'deleted')]);
    await whileControllerIsDown(async () => {
      for (const { metadata, spec } of [living, deleted]) {
        await setReclaimPolicy(metadata.name, 'Retain');
        await deleteClaim(spec.claimRef.name);
        await forceAway(metadata.name);
      }
      await lab.api.delete('LocalVolume', deleted.metadata.name);
    });
    await untilReason(living.metadata.name, 'Released');
    const { spec } = await lab.api.get('PersistentVolume', living.metadata.name);
    expect([
      spec.persistentVolumeReclaimPolicy,
      (await volume(living.metadata.name)).spec.deletionPolicy,
    ]).to.deep.equal(['Retain', 'Retain']);
    await untilEvent(living.metadata.name, 'ReclaimPolicyUnknown');
    await expectKeptOnRecord(deleted);
  });

  it('stands on a volume that is made but not yet published when its claim goes', async () => {
    const { faults } = lab.node('a');
    await faults.inject('lvchange', 'hang');
    await createClaim('early', { storageClassName: 'deleted' });
    const { name } = await eventually(async () => {
      const [made] = await volumesNaming('early');
      expect(made?.status?.volumeID).to.be.a('string');
      return made.metadata;
    });
    let made;
    await whileControllerIsDown(async () => {
      await faults.clear();
      await untilReason(name, 'MetadataOnly', 'StorageReady');
      made = await setPolicy(name, 'Retain');
      await deleteClaim('early');
    });
    await untilGone('LocalVolume', name);
    await expectKeptOnRecord(made);
  });

  it('is not overwritten by a discard whose delete fails', async () => {
    const proxy = await lab.startProxy();
    const isDiscard = ({ method, path }) => method === 'DELETE' && path.includes('/localvolumes/');
    proxy.beforeWrite = (request) => (isDiscard(request) ? 409 : undefined);
    await lab.node('a').faults.inject('lvcreate', 'hang');
    await lab.controller.restart({ proxy });
    await createClaim('discarded', { storageClassName: 'kept' });
    const made = await eventually(async () => {
      const [found] = await volumesNaming('discarded');
      expect(found?.status?.volumeID).to.be.a('string');
      return found;
    });
    await deleteClaim('discarded');
    await eventually(() => expect(proxy.requests.filter(isDiscard)).to.have.length.above(1));
    expect((await volume(made.metadata.name)).spec).to.deep.equal(made.spec);
    proxy.heal();
    await lab.node('a').faults.clear();
    await untilGone('LocalVolume', made.metadata.name);
  });

  for (const [kind, make] of [
    ['provisioned', () => provision('late-provisioned', 'deleted')],
    ['written by hand', () => boundVolume('late-written')],
  ] as const) {
    it(`holds on the deleted PV of a volume that was ${kind}, up to its last moment`, async () => {
      const made = await make();
      const { name } = made.metadata;
      await setReclaimPolicy(name, 'Delete');
      const { finalizers } = (await lab.api.get('PersistentVolume', name)).metadata;
      await setFinalizers('PersistentVolume', name, [...finalizers, 'example.com/keep']);
      await deleteClaim(made.spec.claimRef.name);
      await untilReason(name, 'PersistentVolumeRemains');
      await whileControllerIsDown(async () => {
        await setReclaimPolicy(name, 'Retain');
        await setFinalizers('PersistentVolume', name, [FINALIZER]);
        await untilOnlyOurs(name);
      });
      await untilGone('LocalVolume', name);
      await expectKeptOnRecord(made);
    });
  }

  it("holds when it overtakes the removal of the PV's last finalizer, and the PV is then forced away", async () => {
    const made = await provision('overtaken', 'deleted');
    const { name } = made.metadata;
    const proxy = await lab.startProxy();
    proxy.beforeWrite = async ({ path, body }) => {
      if (!path.endsWith(`/persistentvolumes/${name}`) || body?.metadata?.finalizers?.length !== 0) return;
      await setReclaimPolicy(name, 'Retain');
      await forceAway(name);
    };
    await lab.controller.restart({ proxy });
    await deleteClaim('overtaken');
    await untilGone('LocalVolume', name);
    await expectKeptOnRecord(made);
  });

  it('is not assumed of a PV that the controller itself replaced', async () => {
    const made = await provision('replaced', 'deleted');
    const { name } = made.metadata;
    const former = await lab.api.get('PersistentVolume', name);
    const hold = (holdDeletion) => lab.api.patch('LocalPool', 'default', { spec: { holdDeletion } });
    await hold(true);
    await deleteClaim('replaced');
    await lab.api.delete('PersistentVolume', name);
    const { spec } = await until('PersistentVolume', name, ({ metadata }) =>
      expect(metadata.uid).not.to.equal(former.metadata.uid),
    );
    expect(spec.persistentVolumeReclaimPolicy).to.equal('Delete');
    await hold(false);
    await untilGone('LocalVolume', name);
    expect(await lvOf(made)).to.equal(undefined);
  });

  it('is taken from a class that was made anew, although the cache still shows the former', async () => {
    await createClass('edited', { volumeBindingMode: 'Immediate' });
    const proxy = await lab.startProxy();
    await lab.controller.restart({ proxy });
    const isClassRequest = ({ path }) => path.endsWith('/storageclasses');
    await eventually(() =>
      expect(proxy.requests.filter((each) => each.watch && each.status && isClassRequest(each))).to.have.length(1),
    );
    proxy.stallWatches(isClassRequest);
    await lab.api.delete('StorageClass', 'edited');
    await createClass('edited', { volumeBindingMode: 'Immediate', reclaimPolicy: 'Retain' });
    await createClaim('edited', { storageClassName: 'edited' });
    await eventually(() =>
      expect(proxy.requests.some(({ query }) => query.get('fieldSelector') === 'metadata.name=edited')).to.equal(true),
    );
    proxy.dropConnections();
    await untilPolicy((await claimsOf(lab).volumeOf('edited')).metadata.name, 'Retain');
  });
});
