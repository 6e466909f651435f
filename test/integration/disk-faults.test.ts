import { expect } from 'chai';
import { LISTING } from '../lab/faults.ts';
import { condition, objectsOf } from '../lab/objects.ts';
import { onOwnNodes } from '../lab/side-by-side.ts';
import { consistently, eventually, useLab } from '../lab/use-lab.ts';

describe('faults of disks and of LVM', () => {
  const lab = useLab({ controller: true, pool: true, per: 'suite' });
  const alongside = onOwnNodes(lab);
  const { volume, until, untilPhase, untilReason, untilGone, untilEvent } = objectsOf(lab);

  alongside(
    'reports a hidden or swapped disk as Lost, makes no replacement, and heals when the disk is back',
    async (own) => {
      const { node, db, readyVolume, logicalVolumes } = own;
      await readyVolume(db);
      const { group } = node;
      const data = await logicalVolumes();
      await group.hideDisk();
      await untilReason(db, 'PoolMissing');
      const oldDisk = await group.replaceDisk();
      await untilReason(db, 'PoolReplaced');
      await untilEvent(db, 'PoolReplaced');
      await node.agent.restart();
      await consistently(async () =>
        expect([(await volume(db)).status.phase, await logicalVolumes()]).to.deep.equal(['Lost', []]),
      );

      await group.restoreDisk(oldDisk);
      await untilPhase(db, 'Ready');
      expect(await logicalVolumes()).to.deep.equal(data);
    },
  );

  alongside('reports an LV that was removed by hand as Lost, and lets that volume go with no record', async (own) => {
    const { node, db, readyVolume, logicalVolumes, leaks } = own;
    await readyVolume(db);
    await node.group.lvm('lvremove', '-y', 'data');
    await untilReason(db, 'VolumeMissing');
    await consistently(async () =>
      expect([(await volume(db)).status.phase, await logicalVolumes()]).to.deep.equal(['Lost', []]),
    );
    await lab.api.delete('LocalVolume', db);
    await untilGone('LocalVolume', db);
    expect(await leaks()).to.deep.equal([]);
  });

  for (const fault of ['fail', 'garbage'] as const) {
    alongside(`takes a listing that ends in "${fault}" for unknown, not for absent`, async (own) => {
      const { node, db, readyVolume, logicalVolumes, leaks } = own;
      const [kept, deleted] = [`${db}-kept`, `${db}-deleted`];
      await Promise.all([readyVolume(kept), readyVolume(deleted)]);
      await node.faults.inject(LISTING, fault);
      expect(await untilReason(kept, 'InventoryFailed')).to.include({ status: 'Unknown' });
      await lab.api.delete('LocalVolume', deleted);
      await untilPhase(deleted, 'Deleting');
      await untilReason(deleted, 'InventoryFailed');
      await consistently(
        async () => {
          expect((await Promise.all([deleted, kept].map(volume))).map(({ status }) => status.phase)).to.deep.equal([
            'Deleting',
            'Ready',
          ]);
        },
        { duration: fault === 'fail' ? 5000 : 1000 },
      );
      await node.faults.clear();
      await untilGone('LocalVolume', deleted);
      expect([(await logicalVolumes()).length, await leaks()]).to.deep.equal([1, []]);
    });
  }

  alongside(
    'gives a command that never returns a deadline, while health, metrics and other pools stay alive',
    async (own) => {
      const { node, createVolume, readyVolume } = own;
      const { agent, group, faults } = node;
      await group.system.createGroup({ name: 'stuck' });
      const nodeSelector = { matchLabels: { 'kubernetes.io/hostname': node.name } };
      await lab.addPool('stuck', { lvm: { volumeGroup: 'stuck' }, nodeSelector });
      await agent.restart({ flags: ['--command-timeout', '5s'] });
      await faults.inject('lvcreate', 'hang', { matching: 'pool=stuck' });
      await createVolume('slow', { poolName: 'stuck' });
      await eventually(async () => expect(await faults.struck()).not.to.have.length(0));

      await readyVolume('quick');
      expect((await agent.get('/healthz')).status).to.equal(200);
      expect((await untilReason('slow', 'CommandTimedOut')).message).to.contain('lvcreate did not finish within 5s');
      expect(
        (await agent.metrics()).value('localvolume_operation_errors_total', { operation: 'lvcreate' }),
      ).to.be.above(0);
      await faults.clear();
      await untilPhase('slow', 'Ready');
    },
  );

  alongside('shows a new volume as Pending at once, and says what a slow one waits for', async (own) => {
    const { node, db, createVolume } = own;
    await node.faults.inject('lvcreate', 'hang');
    await createVolume(db);
    expect((await volume(db)).status.phase).to.equal('Pending');
    await untilReason(db, 'Creating');
  });

  alongside('converges when the agent is killed after each LVM command, before its status write', async (own) => {
    const { node, db, createVolume, logicalVolumes, leaks } = own;
    const { agent, faults } = node;
    async function crashAfter(subcommands: string[], act: () => Promise<unknown>) {
      for (const subcommand of subcommands) await faults.inject(subcommand, 'kill-after', { once: true });
      await act();
      for (const subcommand of subcommands) {
        await eventually(() => expect(agent.running, `running before ${subcommand}`).to.equal(false));
        await agent.start({ waitFor: 'nothing' });
      }
    }
    await crashAfter(['lvcreate', 'lvchange'], () => createVolume(db));
    await untilPhase(db, 'Ready');
    const data = await logicalVolumes();
    expect(data).to.have.length(1);

    await crashAfter(['lvextend'], () => lab.api.patch('LocalVolume', db, { spec: { size: '200Mi' } }));
    await until('PersistentVolume', db, ({ spec }) => expect(spec.capacity.storage).to.equal('200Mi'));
    expect(await logicalVolumes()).to.deep.equal(data);

    await crashAfter(['lvremove'], () => lab.api.delete('LocalVolume', db));
    await untilGone('LocalVolume', db);
    expect([await logicalVolumes(), await leaks()]).to.deep.equal([[], []]);
  });

  alongside(
    'puts the storage on record before it exists, so a node that dies during lvcreate leaks nothing silently',
    async (own) => {
      const { node, db, createVolume, logicalVolumes, leaks } = own;
      const { agent, faults } = node;
      await faults.inject('lvcreate', 'kill-after', { once: true });
      await createVolume(db);
      await eventually(() => expect(agent.running).to.equal(false));
      await node.unregister();
      expect(await lab.api.get('PersistentVolume', db)).to.equal(undefined);
      await lab.api.delete('LocalVolume', db);
      await untilGone('LocalVolume', db);
      const [leak] = await leaks();
      expect((await node.volumes())[0]?.tags).to.include(`localvolume.io/id=${leak.spec.volumeID}`);

      await node.comeBack();
      await untilGone('LeakedVolume', leak.metadata.name);
      expect(await logicalVolumes()).to.deep.equal([]);
    },
  );

  alongside('holds a deletion steady, with its cause, while the group lacks a disk', async (own) => {
    const { node, db, readyVolume } = own;
    await readyVolume(db);
    const { group } = node;
    const second = await group.system.addDisk(2 ** 28);
    await group.lvm('vgextend', 'data', second.device);
    await group.system.setVisible(second, false);
    await lab.api.delete('LocalVolume', db);
    await untilReason(db, 'PoolDegraded');
    const { resourceVersion } = (await volume(db)).metadata;
    await consistently(async () => expect((await volume(db)).metadata).to.include({ resourceVersion }));
    await group.system.setVisible(second, true);
    await untilGone('LocalVolume', db);
  });

  alongside('never attaches storage whose destruction has begun', async (own) => {
    const { node, db, createVolume, readyVolume, leaks } = own;
    const { spec } = await readyVolume(db, { deletionPolicy: 'Retain' });
    await lab.kubectl(['delete', 'lvol', db, '--timeout=20s']);
    const retag = ['--deltag', 'localvolume.io/state=ready', '--addtag', 'localvolume.io/state=destroying'];
    await node.group.lvm('lvchange', ...retag, 'data');
    await until('LeakedVolume', (await leaks())[0].metadata.name, (leak) =>
      expect(condition(leak, 'StorageReady')?.reason).to.equal('PartlyDestroyed'),
    );
    await createVolume('rescue', { volumeID: spec.volumeID });
    await untilReason('rescue', 'PartlyDestroyed');
    expect(await lab.api.get('PersistentVolume', 'rescue')).to.equal(undefined);
  });
});
