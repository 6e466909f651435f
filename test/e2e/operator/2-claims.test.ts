import { expect } from 'chai';
import { readFileSync } from 'node:fs';
import { untilAgentAlerts } from '../support/alerts.ts';
import * as e2e from '../support/use-site.ts';

const { site, until, Mi, NODE } = e2e;

describe('claims of a StorageClass under real pods', () => {
  const ofClass = { storageClassName: 'thin-xfs' };
  const tinyPool = async () => (await site.api.get('LocalNode', NODE)).status.pools.find(({ name }) => name === 'tiny');
  let written;

  e2e.useSite(async () => {
    const thin = { name: 'thin', overcommitPercent: 200 };
    const lvm = { volumeGroup: 'tiny', devices: ['/dev/disk/by-id/virtio-tiny'], thin };
    await site.api.create('LocalPool', 'tiny', { spec: { lvm } });
    await site.api.create('StorageClass', 'tiny', { provisioner: 'localvolume.io', parameters: { poolName: 'tiny' } });
    await e2e.createClaim('greedy', '128Mi', { storageClassName: 'tiny', volumeMode: 'Block' });
    await e2e.createClaim('source', '300Mi', ofClass);
    written = await e2e.runPod('app', ['source', 'greedy'], 'echo first >/source/file; sync; stat -f -c %T /source');
  });

  it("provisions a volume for a pod's claim", async () => {
    expect(written).to.equal('xfs');
    expect((await e2e.volumeOfClaim('source')).spec).to.include({ nodeName: NODE, poolName: 'thin' });
  });

  it('grows the mounted volume when its claim is edited', async () => {
    await site.api.patch('PersistentVolumeClaim', 'source', {
      spec: { resources: { requests: { storage: '400Mi' } } },
    });
    await e2e.untilClaimHas('source', '400Mi');
    expect(await e2e.filesystemBytes('app', 'source')).to.be.above(300 * Mi);
  });

  it('takes a snapshot of the mounted volume', async () => {
    await site.api.create('LocalSnapshot', 'first', { spec: { claimName: 'source' } });
    expect((await e2e.untilReady('first', 'LocalSnapshot')).status.capacity).to.equal('400Mi');
    await e2e.inPod('app', 'echo second >/source/file; sync');
  });

  it('mounts a restored snapshot and a clone beside their xfs source', async () => {
    const snapshot = { apiGroup: 'localvolume.io', kind: 'LocalSnapshot', name: 'first' };
    await e2e.createClaim('restored', '500Mi', { ...ofClass, dataSourceRef: snapshot });
    await e2e.createClaim('clone', '400Mi', {
      ...ofClass,
      dataSource: { kind: 'PersistentVolumeClaim', name: 'source' },
    });
    // As if the scheduler had picked another node: the copy is made beside its source, and the pod follows it.
    const annotations = { 'volume.kubernetes.io/selected-node': 'elsewhere' };
    await site.api.patch('PersistentVolumeClaim', 'clone', { metadata: { annotations } });
    await e2e.untilClaimHas('clone', '400Mi');
    expect((await e2e.volumeOfClaim('clone')).spec.nodeName).to.equal(NODE);
    const script = 'cat /restored/file /clone/file; echo third >/clone/file; sync';
    expect(await e2e.runPod('copies', ['restored', 'clone'], script)).to.equal('first\nsecond');
    expect(await e2e.inPod('app', 'cat /source/file')).to.equal('second');
  });

  it('gives a restored volume the larger size of its claim', async () => {
    await until(async () => expect(await e2e.filesystemBytes('copies', 'restored')).to.be.above(400 * Mi));
  });

  it('hands out nothing past the overcommit limit', async () => {
    await e2e.createVolume('excess', { poolName: 'tiny', size: '128Mi', volumeMode: 'Block' });
    await until(async () =>
      expect(e2e.condition(await e2e.getVolume('excess'), 'StorageReady')).to.include({ reason: 'NoRoom' }),
    );
    await e2e.remove('LocalVolume', 'excess');
  });

  it('alerts on a filling thin pool while it still works', async () => {
    const mebibytes = Math.round(0.9 * parseInt((await tinyPool()).size));
    await e2e.inPod('app', `dd if=/dev/zero of=/greedy bs=1M count=${mebibytes} oflag=direct`);
    await untilAgentAlerts('tiny', ['LocalVolumeThinDataFilling']);
    await until(async () => expect((await tinyPool()).thin.dataPercent).to.be.within(86, 94));
    expect((await tinyPool()).health).to.equal('Healthy');
  });

  it('reports a thin pool that a pod has filled, refuses new volumes, and goes on once space is freed', async () => {
    // Otherwise the kernel holds the last write for a minute before it fails it.
    await site.vm.sh('lvchange --errorwhenfull y tiny/thin');
    const fill = 'dd if=/dev/zero of=/greedy bs=1M count=128 oflag=direct 2>&1 || true';
    expect(await e2e.inPod('app', fill)).to.include('No space left');
    await until(async () => expect((await tinyPool()).thin.dataPercent).to.equal(100));
    expect(await tinyPool()).to.include({ health: 'Degraded', free: '0' });

    await e2e.createClaim('late', '4Mi', { storageClassName: 'tiny', volumeMode: 'Block' });
    await e2e.untilEvent('late', /room|full/i);
    await e2e.remove('Pod', 'app', 'copies');
    await e2e.remove('PersistentVolumeClaim', 'greedy');
    await e2e.untilClaimHas('late', '4Mi');
  });

  it('alerts, and stops handing out a thin pool, before its metadata is full', async () => {
    // Each thin device takes one of its 2,048 blocks: first up to 72%, then past the 75% at which LVM itself refuses.
    const input = readFileSync(new URL('../support/use-thin-metadata.pl', import.meta.url), 'utf8');
    await site.vm.sh('perl - tiny-thin-tpool 10001 11255', { input });
    await untilAgentAlerts('tiny', ['LocalVolumeThinMetadataFilling']);
    await until(async () => expect((await tinyPool()).thin.metadataPercent).to.be.within(70, 74));
    expect((await tinyPool()).health).to.equal('Healthy');
    await site.vm.sh('perl - tiny-thin-tpool 11256 11365', { input });
    await e2e.createVolume('excess', { poolName: 'tiny', size: '4Mi', volumeMode: 'Block' });
    await until(async () => {
      const refusal = e2e.condition(await e2e.getVolume('excess'), 'StorageReady');
      expect(refusal).to.include({ reason: 'NoRoom' });
      expect(refusal.message).to.include('metadata');
      expect(await tinyPool()).to.include({ health: 'Degraded', free: '0' });
    });
    expect((await tinyPool()).thin.metadataPercent).to.be.within(75, 79);
    await e2e.remove('LocalVolume', 'excess');
  });

  it('removes the storage with the claims and the snapshot', async () => {
    await site.api.delete('LocalSnapshot', 'first');
    await e2e.remove('PersistentVolumeClaim', 'source', 'restored', 'clone', 'late');
    await e2e.untilGone('LocalSnapshot', 'first');
    await until(async () => expect(await site.api.list('LocalVolume')).to.eql([]));
    expect(await site.vm.sh('lvs --noheadings --select pool_lv=thin')).to.equal('');
    await e2e.remove('LocalPool', 'tiny');
  });
});
