import { expect } from 'chai';
import { movesOf } from '../../lab/moves.ts';
import { useLab } from '../../lab/use-lab.ts';
import { startAgentNode, type AgentNode } from '../../lab/vm/agent-node.ts';
import { placeOf, until } from '../../lab/vm/pair.ts';

describe('a change of pool on a node whose volume group lacks a disk', () => {
  const lab = useLab({ controller: true, per: 'suite' });
  const { createMove, outcomeOf } = movesOf(lab, 240_000);
  const published = (name: string) => until(async () => placeOf(await lab.api.get('PersistentVolume', name)).path);
  let node: AgentNode;

  before(async () => {
    await lab.addPool('failing');
    await lab.addPool('sound', { lvm: { volumeGroup: 'sound' } });
    node = await startAgentNode(lab, 'a', undefined, { doomed: '64M', sound: '128M' });
    await node.vm.sh('vgextend data /dev/disk/by-id/virtio-doomed; vgcreate sound /dev/disk/by-id/virtio-sound');
    await node.agent.start({ flags: ['--move-listen', '127.0.0.1:7443'] });
    for (const name of ['rows', 'newer'])
      await lab.api.create('LocalVolume', name, { spec: { nodeName: 'a', poolName: 'failing', size: '8Mi' } });
    // No kernel knows that feature, as an old one does not know those of a new mkfs.
    await node.vm.sh(`mount ${await published('rows')} /mnt; echo saved >/mnt/rows; umount /mnt
      debugfs -w -R 'feature FEATURE_I30' ${await published('newer')}`);
    await node.vm.pull('doomed');
  });
  after(() => node?.vm.stop());

  it('takes the data along, and leaves no path to the source', async () => {
    const former = await published('rows');
    await createMove('rows', { volumeNames: ['rows'], nodeName: 'a', poolName: 'sound' });
    expect(await outcomeOf('rows')).to.match(/^Succeeded/);
    expect(await node.vm.sh(`mount ${await published('rows')} /mnt; cat /mnt/rows; umount /mnt`)).to.equal('saved');
    await until(() => node.vm.sh(`test ! -e ${former}`));
  });

  it('fails before the volume is withdrawn, if the target cannot mount its filesystem', async () => {
    const { metadata } = await lab.api.get('PersistentVolume', 'newer');
    await createMove('newer', { volumeNames: ['newer'], nodeName: 'a', poolName: 'sound' });
    expect(await outcomeOf('newer')).to.match(/^Failed CopyFailed: .*does not mount this ext4 filesystem/);
    expect((await lab.api.get('PersistentVolume', 'newer')).metadata.uid).to.equal(metadata.uid);
  });
});
