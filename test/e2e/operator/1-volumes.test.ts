import { expect } from 'chai';
import * as e2e from '../support/use-site.ts';

const { site, until, Mi, NODE } = e2e;

describe('LocalVolumes under real pods', () => {
  const claims = ['ext4', 'xfs', 'block'];
  let written;
  let xfsCapacity;

  // Each test leaves a pod named `app` running on the three claims.
  e2e.useSite(async () => {
    await e2e.createClaimedVolume('ext4');
    await e2e.createClaimedVolume('xfs', { fsType: 'xfs', size: '100Mi' });
    await e2e.createClaimedVolume('block', { volumeMode: 'Block' });
    const script = 'for to in /ext4/file /xfs/file /block; do echo "data in $to" >$to; done; echo done';
    written = await e2e.runPod('app', claims, script);
    xfsCapacity = (await e2e.getVolume('xfs')).status.capacity;
  });

  it('runs two controllers without privileges, and a healthy agent', async () => {
    await site.install(e2e.thisBuild, 'controller.replicas=2');
    const controllers = await site.operatorPods('controller');
    expect(controllers).to.have.length(2);
    for (const pod of controllers) {
      const process = await site.vm.sh(`cat /proc/${e2e.mainProcess(pod)}/{status,mounts}`);
      expect(process).to.match(/^Uid:\s+65532\s/m);
      expect(process).to.match(/^CapEff:\s+0+$/m);
      expect(process).to.match(/^\S+ \/ \S+ ro,/m);
    }
    await until(async () => {
      const node = await site.api.get('LocalNode', NODE);
      expect(e2e.condition(node, 'StorageReady'), JSON.stringify(node.status)).to.include({ status: 'True' });
    });
    await site.install();
  });

  it('lets a pod write to ext4, xfs and a raw device', async () => {
    expect(written).to.equal('done');
    const mounts = await e2e.inPod('app', 'cat /proc/mounts; stat -c %F /block');
    expect(mounts).to.include(' /ext4 ext4 ').and.include(' /xfs xfs ').and.include('block special file');
  });

  it("raises a 100Mi xfs volume to the filesystem's minimum", () => {
    expect(xfsCapacity).to.equal('300Mi');
  });

  it('grows volumes while they are mounted', async () => {
    const sizes = { ext4: '64Mi', xfs: '400Mi', block: '32Mi' };
    const before = await site.api.get('Pod', 'app');
    for (const [name, size] of Object.entries(sizes)) await site.api.patch('LocalVolume', name, { spec: { size } });
    for (const [name, size] of Object.entries(sizes)) await e2e.untilClaimHas(name, size);

    expect(await e2e.filesystemBytes('app', 'ext4')).to.be.above(48 * Mi);
    expect(await e2e.filesystemBytes('app', 'xfs')).to.be.above(300 * Mi);
    expect(Number(await e2e.inPod('app', 'blockdev --getsize64 /block'))).to.equal(32 * Mi);
    expect((await site.api.get('Pod', 'app')).status.containerStatuses).to.eql(before.status.containerStatuses);
  });

  it('gives the data to the pod that replaces the first', async () => {
    await e2e.remove('Pod', 'app');
    const output = await e2e.runPod('app', claims, 'cat /ext4/file /xfs/file; head -n 1 /block');
    expect(output.split('\n')).to.eql(['data in /ext4/file', 'data in /xfs/file', 'data in /block']);
  });

  it('formats no volume whose superblock is damaged', async () => {
    await e2e.createClaimedVolume('damaged');
    const { path } = (await e2e.untilReady('damaged')).status;
    await site.vm.sh(
      `mount --mkdir ${path} /mnt/damaged; echo 'data in /damaged/file' >/mnt/damaged/file; umount ${path}`,
    );
    const checksum = () => site.vm.sh(`md5sum <${path}`);
    await site.vm.sh(`dd if=/dev/zero of=${path} bs=4k count=1 conv=fsync`);
    const damaged = await checksum();

    await e2e.createPod('victim', ['damaged']);
    await e2e.untilEvent('victim', /FailedMount: .*(format|mount)/);
    expect((await site.api.get('Pod', 'victim')).status.phase).to.equal('Pending');
    await e2e.remove('Pod', 'victim');
    expect(await checksum()).to.equal(damaged);
    await site.vm.sh(`grep --quiet 'data in /damaged/file' ${path}`);
  });

  it("names a mount beneath a pod's volume, and leaves it alone", async () => {
    const { uid } = (await site.api.get('Pod', 'app')).metadata;
    const nested = `/var/lib/kubelet/pods/${uid}/volumes/kubernetes.io~local-volume/ext4/nested`;
    await site.vm.sh(`mount --mkdir --types tmpfs none ${nested}; echo foreign >${nested}/file`);
    await e2e.untilHeldBy('ext4', '/ext4/nested');
    expect(await site.vm.sh(`cat ${nested}/file; umount ${nested}`)).to.equal('foreign');
  });

  it('waits for a process that has a deleted volume open, names it, and removes others meanwhile', async () => {
    for (const name of ['held', 'free']) await e2e.createVolume(name, { volumeMode: 'Block' });
    const [held, free] = [(await e2e.untilReady('held')).status.path, (await e2e.untilReady('free')).status.path];
    const holder = await site.vm.sh(`echo kept >${held}; exec 3<${held}; sleep infinity >/dev/null 2>&1 & echo $!`);
    await site.api.delete('LocalVolume', 'held');
    await e2e.remove('LocalVolume', 'free');

    await e2e.untilHeldBy('held', `process ${holder} (sleep)`);
    expect(await site.vm.sh(`head -n 1 ${held}; kill ${holder}`)).to.equal('kept');
    await e2e.untilGone('LocalVolume', 'held');
    expect(await site.logicalVolumes())
      .not.to.include(held)
      .and.not.include(free);
  });
});
