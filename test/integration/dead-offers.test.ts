import { expect } from 'chai';
import { claimsOf } from '../lab/claims.ts';
import { Scratch } from '../lab/filesystem.ts';
import { consistently, eventually, useLab } from '../lab/use-lab.ts';

describe('a spare disk of a discovery pool', () => {
  const lab = useLab({ nodes: ['a'], controller: true, per: 'suite' });
  const { createClaim, claim, volumeOf, until, untilGone, untilPhase, leaks } = claimsOf(lab);
  let scratch: Scratch;

  before(async () => (scratch = await Scratch.create()));
  after(() => scratch.remove());

  it('is offered to no claim while its node is gone, and again when that is back', async () => {
    await scratch.filesystem('disks/spare');
    const discovery = { path: `${scratch.path}/disks`, storageClassName: 'spare' };
    await lab.api.create('StorageClass', 'spare', { provisioner: 'kubernetes.io/no-provisioner' });
    await lab.addPool('spare', { discovery, ephemeral: true });
    const { name } = await eventually(async () => (await lab.api.list('PersistentVolume'))[0].metadata);
    await until('PersistentVolume', name, ({ status }) => expect(status.phase).to.equal('Available'));

    await lab.node('a').vanish();
    await untilPhase(name, 'Orphaned');
    await createClaim('early', { storageClassName: 'spare', size: '10Mi' });
    await consistently(async () => expect((await claim('early')).status.phase).to.equal('Pending'));
    await untilGone('PersistentVolume', name);

    await lab.node('a').comeBack();
    await until('PersistentVolume', name, ({ status }) => expect(status.phase).not.to.equal('Pending'));
    // Kubernetes looks at a waiting claim again only every 15 s, unless the claim changes.
    await lab.api.patch('PersistentVolumeClaim', 'early', { metadata: { labels: { seen: 'again' } } });
    const { metadata, spec } = await volumeOf('early');
    const pv = await lab.api.get('PersistentVolume', name);
    expect([metadata.name, spec.deletionPolicy, pv.spec.persistentVolumeReclaimPolicy]).to.eql([
      name,
      'Delete',
      'Delete',
    ]);
    expect(await leaks()).to.eql([]);
  });
});
