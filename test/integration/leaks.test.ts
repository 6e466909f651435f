import { expect } from 'chai';
import { objectsOf } from '../lab/objects.ts';
import { consistently, useLab } from '../lab/use-lab.ts';

describe('LeakedVolumes', () => {
  const lab = useLab({ nodes: ['a'], controller: true, pool: true });
  const { createVolume, readyVolume, createClaim, logicalVolumes, onlyLeak, untilNoLeaks } = objectsOf(lab);
  const { untilPhase, untilReason, untilGone, untilEvent } = objectsOf(lab);
  const purge = (leak) => lab.api.patch('LeakedVolume', leak.metadata.name, { spec: { deletionPolicy: 'Delete' } });

  async function retained(name: string) {
    await readyVolume(name, { deletionPolicy: 'Retain' });
    await lab.api.delete('LocalVolume', name);
    await untilGone('LocalVolume', name);
    return onlyLeak();
  }

  it('records a volume deleted under Retain, and recovers it by volumeID', async () => {
    const leak = await retained('db');
    const data = await logicalVolumes();
    expect(leak.spec).to.include({ reason: 'Retained', deletionPolicy: 'Retain' });
    expect([data.length, await lab.api.get('PersistentVolume', 'db')]).to.deep.equal([1, undefined]);

    await lab.node('a').faults.forgetCommands();
    const { metadata } = await readyVolume('recovered', { volumeID: leak.spec.volumeID });
    await untilNoLeaks();
    expect(await logicalVolumes()).to.deep.equal(data);
    expect((await lab.node('a').volumes())[0]?.tags).to.include(`localvolume.io/owner=${metadata.uid}`);
    expect((await lab.node('a').faults.commands()).join('\n')).not.to.contain('lvcreate');
  });

  it('purges when the policy is set to Delete, but not while the pool holds deletion or a claim names the PV', async () => {
    const leak = await retained('db');
    const waitsFor = (reason: string) => untilReason(leak.metadata.name, reason, 'DeletionApproved', 'LeakedVolume');
    await lab.api.patch('LocalPool', 'default', { spec: { holdDeletion: true } });
    await purge(leak);
    await waitsFor('DeletionHeld');
    await createClaim('hopeful', { volumeName: 'db' });
    await waitsFor('ClaimExists');
    await lab.api.patch('LocalPool', 'default', { spec: { holdDeletion: false } });
    await consistently(async () => expect(await logicalVolumes()).to.have.length(1));

    await lab.api.delete('PersistentVolumeClaim', 'hopeful');
    await untilNoLeaks();
    expect(await logicalVolumes()).to.deep.equal([]);
  });

  it('finds the storage of a volume whose finalizer was stripped; deleting that record touches nothing', async () => {
    const { spec } = await readyVolume('db');
    const data = await logicalVolumes();
    await lab.controller.kill();
    for (const kind of ['PersistentVolume', 'LocalVolume']) {
      await lab.api.patch(kind, 'db', { metadata: { finalizers: null } });
      await lab.api.delete(kind, 'db');
    }
    const first = await onlyLeak();
    expect(first.spec).to.include({ reason: 'Unreferenced', deletionPolicy: 'Retain', volumeID: spec.volumeID });
    await lab.controller.start();
    await lab.api.delete('LeakedVolume', first.metadata.name);
    expect((await onlyLeak()).metadata.uid).not.to.equal(first.metadata.uid);
    expect(await logicalVolumes()).to.deep.equal(data);
  });

  it('makes a manifest that is applied again wait, and attaches the old data with the command that it gives', async () => {
    await retained('db');
    const data = await logicalVolumes();
    await createVolume('db');
    const { message } = await untilReason('db', 'PreviousDataFound');
    const [, command = '', patch = ''] = /kubectl (patch .* -p) '(.*)'/.exec(message) ?? [];
    await lab.kubectl([...command.split(' '), patch]);
    await untilPhase('db', 'Ready');
    expect(await logicalVolumes()).to.deep.equal(data);
  });

  it('gives that manifest new storage once the old data is purged', async () => {
    const leak = await retained('db');
    await createVolume('db');
    expect((await untilReason('db', 'PreviousDataFound')).message).to.contain(leak.metadata.name);
    await purge(leak);
    expect((await untilPhase('db', 'Ready')).spec.volumeID).not.to.equal(leak.spec.volumeID);
    await untilNoLeaks();
    expect(await logicalVolumes()).to.have.length(1);
  });

  it('lets a recovery win over a purge that waits for the node', async () => {
    const leak = await retained('db');
    const data = await logicalVolumes();
    await lab.node('a').agent.kill();
    await purge(leak);
    await untilReason(leak.metadata.name, 'Approved', 'DeletionApproved', 'LeakedVolume');
    await lab.controller.kill();
    await createVolume('rescued', { volumeID: leak.spec.volumeID });
    await lab.node('a').agent.start();
    await consistently(async () => expect(await logicalVolumes()).to.deep.equal(data));
    await lab.controller.start();
    await untilPhase('rescued', 'Ready');
    await untilNoLeaks();
    expect(await logicalVolumes()).to.deep.equal(data);
  });

  it('does not purge by a record that names another owner than the disk does', async () => {
    const { metadata, spec } = await retained('db');
    const data = await logicalVolumes();
    await lab.node('a').agent.kill();
    await lab.api.delete('LeakedVolume', metadata.name);
    const formerOwner = { name: 'db', uid: 'someone-else' };
    await lab.api.create('LeakedVolume', metadata.name, { spec: { ...spec, formerOwner, deletionPolicy: 'Delete' } });
    await lab.node('a').agent.start();
    await untilEvent(metadata.name, 'Unreferenced');
    expect((await onlyLeak()).spec).to.include({ deletionPolicy: 'Retain', volumeID: spec.volumeID });
    expect(await logicalVolumes()).to.deep.equal(data);
  });

  it('expires a Delete record whose storage stays away, and no other; storage that returns later is kept', async () => {
    await lab.controller.restart({ flags: ['--leak-retention', '2s'] });
    await Promise.all([readyVolume('deleted'), readyVolume('kept', { deletionPolicy: 'Retain' })]);
    const data = await logicalVolumes();
    await lab.node('a').vanish();
    await lab.kubectl(['delete', 'lvol', '--all', '--timeout=20s']);
    const names = async () => (await lab.api.list('LeakedVolume')).map(({ spec }) => spec.formerOwner.name).sort();
    const expiring = (await lab.api.list('LeakedVolume')).find(({ spec }) => spec.deletionPolicy === 'Delete');
    await untilEvent(expiring.metadata.name, 'Expired');
    expect(await names()).to.deep.equal(['kept']);

    await lab.api.patch('LocalPool', 'default', { spec: { holdDeletion: true } });
    await lab.node('a').comeBack();
    await untilEvent(expiring.metadata.name, 'Unreferenced');
    await purge(expiring);
    await untilReason(expiring.metadata.name, 'DeletionHeld', 'DeletionApproved', 'LeakedVolume');
    await consistently(async () => expect(await names()).to.deep.equal(['deleted', 'kept']), { duration: 4000 });
    expect(await logicalVolumes()).to.deep.equal(data);
  });
});
