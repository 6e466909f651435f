// cli-undelete.test.ts covers LVM and directory pools.
import { expect } from 'chai';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { claimsOf } from '../lab/claims.ts';
import { cliOf } from '../lab/cli.ts';
import { Scratch } from '../lab/filesystem.ts';
import { sideBySide } from '../lab/side-by-side.ts';
import { eventually, useLab } from '../lab/use-lab.ts';

describe('a claim is undeleted, swapped in under a newer one, and purged after its next deletion,', () => {
  const lab = useLab({ nodes: { a: { lvm: false } }, controller: true, per: 'suite' });
  const { createClass, provision, volumeOf, untilGone } = claimsOf(lab);
  const alongside = sideBySide();
  let scratch;
  before(async () => (scratch = await Scratch.create()));
  after(() => scratch?.remove());

  async function expectUndelete(name: string, claimSpec = {}) {
    const deleted = await provision(name, name, { size: '10Mi', ...claimSpec });
    writeFileSync(`${deleted.status.path}/data`, name);
    await lab.api.delete('PersistentVolumeClaim', name);
    await untilGone('LocalVolume', deleted.metadata.name);

    await cliOf(lab).ok(['undelete', `pvc/${name}`, '--yes']);
    const { spec, status } = await volumeOf(name);
    expect(readFileSync(`${status.path}/data`, 'utf8')).to.equal(name);
    expect(spec).to.deep.include({ accessModes: deleted.spec.accessModes, deletionPolicy: 'Delete' });

    // A new claim takes the name, and is switched to the old data.
    await lab.api.delete('PersistentVolumeClaim', name);
    await untilGone('LocalVolume', deleted.metadata.name);
    const newer = await provision(name, name, { size: '10Mi', ...claimSpec });
    expect(existsSync(`${newer.status.path}/data`), 'the data, in the new claim').to.equal(false);
    await cliOf(lab).ok(['undelete', `pvc/${name}`, '--replace', '--yes']);
    const { path } = (await volumeOf(name)).status;
    expect(readFileSync(`${path}/data`, 'utf8')).to.equal(name);

    await lab.api.patch('LocalPool', name, { spec: { deletionDelay: '1s' } });
    await lab.api.delete('PersistentVolumeClaim', name);
    await eventually(() => expect(existsSync(`${path}/data`), 'the data').to.equal(false));
  }

  alongside('in a shared pool', async () => {
    const { path } = await scratch.filesystem('nfs');
    await lab.addPool('shared', { directory: { path, shared: true }, deletionDelay: '1h' });
    await createClass('shared', { volumeBindingMode: 'Immediate', parameters: { poolName: 'shared' } });
    await expectUndelete('shared', { accessModes: ['ReadWriteMany'] });
  });

  alongside('in a discovery pool', async () => {
    for (const disk of ['one', 'two']) await scratch.filesystem(`disks/${disk}`);
    await createClass('disks', { volumeBindingMode: 'Immediate', provisioner: 'kubernetes.io/no-provisioner' });
    await lab.addPool('disks', {
      discovery: { path: `${scratch.path}/disks`, storageClassName: 'disks' },
      deletionDelay: '1h',
    });
    await expectUndelete('disks');
  });
});
