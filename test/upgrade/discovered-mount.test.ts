import { expect } from 'chai';
import * as fs from 'node:fs';
import { claimsOf } from '../lab/claims.ts';
import { Scratch } from '../lab/filesystem.ts';
import { buildRelease, releases } from '../lab/release.ts';
import { eventually, useLab } from '../lab/use-lab.ts';

describe('a discovered mount point, across a rollback to the first release', () => {
  const lab = useLab({ nodes: { a: { agent: false } }, controller: true });
  const { volume, untilPhase, untilReason } = claimsOf(lab);
  let scratch: Scratch;
  before(async () => (scratch = await Scratch.create()));
  after(() => scratch?.remove());

  it('keeps its path and its data, is never published without its subdirectory, and can be deleted', async () => {
    const { agent } = lab.node('a');
    const release = { source: await buildRelease(releases[0]!) };
    const switchTo = (build) => Promise.all([agent.restart(build), lab.controller.restart(build)]);
    const disk = await scratch.filesystem('disks/ssd');
    await lab.api.create('StorageClass', 'disks', { provisioner: 'kubernetes.io/no-provisioner' });
    await lab.addPool('disks', { discovery: { path: `${scratch.path}/disks`, storageClassName: 'disks' } });
    await agent.start();
    const { name, uid } = await eventually(async () => (await lab.api.list('LocalVolume'))[0].metadata);
    const publishedPath = async () => (await lab.api.get('PersistentVolume', name))?.spec.local.path;
    await untilPhase(name, 'Ready');
    const path = `${disk.path}/localvolume-${uid}`;
    fs.writeFileSync(`${path}/table`, 'rows');

    await switchTo(release);
    await untilReason(name, 'PathChanged');
    expect(await publishedPath()).to.equal(path);
    await lab.api.delete('PersistentVolume', name);
    await untilReason(name, 'PublishFailed');
    expect(await publishedPath()).to.equal(undefined);

    await switchTo({});
    await untilPhase(name, 'Ready');
    expect(fs.readFileSync(`${await publishedPath()}/table`, 'utf8')).to.equal('rows');

    await switchTo(release);
    // This build has not seen the first PV go, and so has set the volume to Retain.
    expect((await lab.api.get('PersistentVolume', name)).spec.persistentVolumeReclaimPolicy).to.equal('Retain');
    await lab.api.patch('LocalVolume', name, { spec: { deletionPolicy: 'Delete' } });
    await lab.api.delete('LocalVolume', name);
    await eventually(async () => expect(await publishedPath()).to.equal(disk.path));
    expect(fs.readdirSync(disk.path)).to.deep.equal(['lost+found']);

    // The release has made this volume, so this build leaves it at the mount point.
    await switchTo({});
    await disk.unmount();
    await untilPhase(name, 'Lost');
    await disk.mount();
    await untilPhase(name, 'Ready');
    expect((await volume(name)).status.path).to.equal(disk.path);
  });
});
