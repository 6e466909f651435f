import { expect } from 'chai';
import * as e2e from '../support/use-site.ts';

const { site, until, NODE } = e2e;

describe('directories and discovered disks under real pods', () => {
  const claims = ['directory', 'mounted', 'raw'];
  const volumes = {};
  let written;

  e2e.useSite(async () => {
    await site.vm.sh(`
      mkfs.ext4 -q /dev/disk/by-id/virtio-mounted
      mount --mkdir /dev/disk/by-id/virtio-mounted /srv/disk
      mkdir -p /mnt/disks /var/lib/localvolume
      ln -s /srv/disk /mnt/disks/mounted
      ln -s "$(realpath /dev/disk/by-id/virtio-raw)" /mnt/disks/raw`);
    const discovery = { path: '/mnt/disks', storageClassName: 'disks' };
    await site.api.create('StorageClass', 'disks', { provisioner: 'kubernetes.io/no-provisioner' });
    await site.api.create('LocalPool', 'disks', { spec: { discovery } });
    await site.api.create('LocalPool', 'directories', { spec: { directory: { path: '/var/lib/localvolume' } } });
    await e2e.createClaimedVolume('directory', { poolName: 'directories' });
    await e2e.createClaim('mounted', '1Mi', { storageClassName: 'disks' });
    await e2e.createClaim('raw', '1Mi', { storageClassName: 'disks', volumeMode: 'Block' });
    const script = 'for to in /directory/file /mounted/file /raw; do echo secret >$to; done; sync; echo done';
    written = await e2e.runPod('tenant', claims, script);
    for (const claim of claims) volumes[claim] = await e2e.volumeOfClaim(claim);
    await e2e.remove('Pod', 'tenant');
  });

  const publishedPath = async (claim) =>
    (await site.api.get('PersistentVolume', volumes[claim].metadata.name)).spec.local.path;

  it('lets a pod write to a directory volume', async () => {
    expect(written).to.equal('done');
    expect(await site.vm.sh(`cat ${await publishedPath('directory')}/file`)).to.equal('secret');
  });

  it('leaves no mount behind once the pod has ended', async () => {
    await until(async () => expect(await site.vm.sh('cat /proc/mounts')).not.to.include('local-volume'));
  });

  it('publishes a symlinked mount and device by their real names, and cleans and offers them once released', async () => {
    expect(await publishedPath('mounted')).to.match(/^\/srv\/disk(\/|$)/);
    expect(await site.vm.sh(`cat ${await publishedPath('mounted')}/file`)).to.equal('secret');
    expect(await publishedPath('raw')).to.equal('/dev/disk/by-id/virtio-raw');
    expect(await site.vm.sh('head -n 1 /dev/disk/by-id/virtio-raw')).to.equal('secret');

    await e2e.remove('PersistentVolumeClaim', 'mounted', 'raw');
    await until(async () => {
      const offered = (await site.api.list('PersistentVolume')).filter((pv) => pv.spec.storageClassName === 'disks');
      expect(offered.map((pv) => pv.status.phase)).to.eql(['Available', 'Available']);
    });
    const search = await site.vm.run(['grep', '-rl', 'secret', '/srv/disk', '/dev/disk/by-id/virtio-raw']);
    expect(search).to.include({ code: 1, stdout: '' });
  });

  it('keeps the agent running on a node tainted for disk pressure, where it frees the space', async () => {
    const taints = async () => ((await site.api.get('Node', NODE)).spec.taints ?? []).map(({ key }) => key);
    const [agent] = await site.operatorPods('agent');
    await e2e.createVolume('hog', { poolName: 'directories' });
    const filler = `${(await e2e.untilReady('hog')).status.path}/filler`;
    await site.vm.sh(`fallocate --length $(($(df --block-size 1M --output=avail / | tail -n 1) - 500))M ${filler}`);
    await until(async () => expect(await taints()).to.include('node.kubernetes.io/disk-pressure'));

    await e2e.remove('LocalVolume', 'hog');
    await until(async () => expect(await taints()).to.eql([]));
    expect((await site.operatorPods('agent'))[0].status.containerStatuses).to.eql(agent.status.containerStatuses);
  });
});
