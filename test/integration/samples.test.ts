import { expect } from 'chai';
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { claimsOf, SAMPLES } from '../lab/claims.ts';
import { useDiskLinks } from '../lab/disk-links.ts';
import { eventually, Mi, useLab } from '../lab/use-lab.ts';

describe('config/samples', () => {
  const lab = useLab({
    nodes: { 'worker-1': { labels: { disks: 'instance-store' } } },
    controller: true,
    per: 'suite',
  });
  const { applySample, createClaim, createPod, volumeOf, lvOf, nodeOfPod } = claimsOf(lab);
  const { until, untilGone, untilReason, untilRefused, untilPoolReport, onlyLeak } = claimsOf(lab);

  it('has no file that the tests do not apply', () => {
    const tests = readdirSync(import.meta.dirname).map((file) =>
      readFileSync(`${import.meta.dirname}/${file}`, 'utf8'),
    );
    const unapplied = readdirSync(SAMPLES).filter(
      (file) => !tests.some((text) => text.includes(`applySample('${file}'`)),
    );
    expect(unapplied).to.deep.equal([]);
  });

  it('gives each replica of a StatefulSet a volume', async () => {
    await applySample('lvm.yaml');
    await applySample('statefulset.yaml');
    for (const pod of ['db-0', 'db-1']) {
      expect(await nodeOfPod(pod)).to.equal('worker-1');
      expect((await lvOf(await volumeOf(`data-${pod}`)))?.tags).to.include('localvolume.io/fs=xfs');
    }
  });

  it('keeps the data of the GitOps sample through a prune, and attaches it again', async () => {
    await applySample('lvm.yaml');
    await applySample('gitops.yaml');
    const { volumeID } = (await volumeOf('ledger')).spec;
    await lab.api.delete('PersistentVolumeClaim', 'ledger');
    await untilReason('ledger', 'Released');
    await lab.api.delete('LocalVolume', 'ledger');
    await untilGone('LocalVolume', 'ledger');
    expect((await onlyLeak()).spec).to.include({ reason: 'Retained', volumeID });

    await applySample('gitops.yaml');
    await untilReason('ledger', 'PreviousDataFound');
    await lab.api.patch('LocalVolume', 'ledger', { spec: { volumeID } });
    expect((await volumeOf('ledger')).spec.volumeID).to.equal(volumeID);
  });

  it('accepts the thin pool and its snapshot, restore and clone, which wait for their source', async () => {
    await applySample('thin.yaml');
    await applySample('snapshot.yaml');
    await untilReason('before-upgrade', 'SourceNotReady', 'Ready', 'LocalSnapshot');
    await untilRefused('restored', /before-upgrade is not ready yet/);
    await untilRefused('cloned', /original is not bound yet/);
    await applySample('schedule.yaml');
    // The StatefulSet's claims, if its sample has been applied, bear the label and are in no thin pool.
    await eventually(async () => {
      const { status } = await lab.api.get('LocalSnapshotSchedule', 'hourly');
      expect(status.conditions[0].message).to.match(
        /matches no claim|data-db-0: Snapshots and clones need a thin pool/,
      );
    });
    await applySample('restore.yaml');
    await untilReason('undo-upgrade', 'SourceNotReady', 'Complete', 'LocalRestore');
  });

  it("accepts the tutorial's database, whose claim asks for the thin class", async () => {
    await applySample('postgres.yaml');
    await until('PersistentVolumeClaim', 'data-postgres-0', ({ spec }) =>
      expect(spec.storageClassName).to.equal('local-thin'),
    );
  });

  it('accepts the backup and its restore, and a move, which say what they lack', async () => {
    await applySample('backup.yaml');
    await applySample('restore-backup.yaml');
    expect((await lab.api.get('LocalSnapshotSchedule', 'nightly')).spec.backup.secretName).to.equal('restic');
    await untilReason('from-backup', 'BackupsDisabled', 'Complete', 'LocalRestore');
    await applySample('move.yaml');
    const { message } = await untilReason('db-0-off-worker-1', 'CannotMove', 'Complete', 'LocalMove');
    expect(message).to.include('db-0 does not exist');
  });

  describe('with lvm.devices', () => {
    const { directory: links, plugIn } = useDiskLinks();
    const system = () => lab.node('worker-1').group.system;
    let blank, used;

    before(async () => {
      blank = await plugIn(system(), 'blank');
      used = await plugIn(system(), 'used', 256 * Mi, (device) => execFileSync('mkfs.ext4', ['-q', device]));
      await applySample('instance-store.yaml', {
        '/dev/disk/by-id/nvme-Amazon_EC2_NVMe_Instance_Storage_*': `${links}/*`,
      });
      await createClaim('cache', { storageClassName: 'instance-store' });
      await createPod('cache');
      await volumeOf('cache');
    });

    it('builds the group from the blank disks, and lists what it took and rejected', async () => {
      expect((await volumeOf('cache')).status.path).to.match(/^\/dev\/instance-store\//);

      const { disks } = await untilPoolReport('worker-1', 'instance-store', ({ health }) =>
        expect(health).to.equal('Healthy'),
      );
      expect(disks.map(({ name, state }) => [name, state])).to.deep.equal([
        [`${links}/blank`, 'Taken'],
        [`${links}/used`, 'Rejected'],
      ]);
      expect(disks[1].reason).to.be.a('string');
      expect(execFileSync('blkid', ['--probe', used.device], { encoding: 'utf8' })).to.contain('ext4');
    });

    it('builds no mirror from one disk', async () => {
      const { link } = await plugIn(system(), '.single');
      await applySample('raid.yaml', { '/dev/disk/by-id/nvme-*': link });
      await untilPoolReport('worker-1', 'mirrored', ({ message }) =>
        expect(message).to.include('raid1 needs 2 disks, and this node has 1'),
      );
      expect(await system().lvm('pvs')).not.to.include('mirrored');
    });

    it('shows the old volumes as Lost when it builds the group anew', async () => {
      await lab.api.patch('LocalPool', 'instance-store', { spec: { ephemeral: false } });
      const { metadata, spec } = await volumeOf('cache');
      rmSync(`${links}/blank`);
      await system().setVisible(blank, false);
      await plugIn(system(), 'new');
      await untilReason(metadata.name, 'PoolReplaced');
      expect((await volumeOf('cache')).status).to.include({ phase: 'Lost', volumeID: spec.volumeID });
      expect((await system().lvm('lvs', '--noheadings', 'instance-store')).trim()).to.equal('');
    });
  });
});
