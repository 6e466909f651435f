import { expect } from 'chai';
import * as fs from 'node:fs';
import { claimsOf } from '../lab/claims.ts';
import { cliOf } from '../lab/cli.ts';
import { condition } from '../lab/objects.ts';
import { useLab } from '../lab/use-lab.ts';

describe('a shared pool with a node that lacks its filesystem', () => {
  const lab = useLab({ nodes: { a: { lvm: false } }, controller: true });
  const { createClass, createClaim, createVolume, provision, volumeOf, until, untilReason, onlyLeak } = claimsOf(lab);
  const untilPool = (message: RegExp) =>
    until('LocalPool', 'shared', (pool) => expect(condition(pool, 'Ready')?.message).to.match(message));

  it('keeps the filesystem that a record is on, also when it is made anew, and names that node', async () => {
    // Each node has a directory of its own at this path.
    const spec = { directory: { path: '/proc/self/cwd/pool', shared: true }, deletionDelay: '1h' };
    const many = { accessModes: ['ReadWriteMany'], size: '1Mi' };
    const a = lab.node('a');
    await lab.addPool('shared', spec);
    await createClass('shared', { volumeBindingMode: 'Immediate', parameters: { poolName: 'shared' } });
    const { status } = await provision('data', 'shared', many);
    const [identity] = status.volumeID.split(':');
    fs.writeFileSync(`${status.path}/table`, 'rows');
    await lab.addNode('b', { lvm: false });
    expect(condition(await untilPool(/not mounted on node b\./), 'Ready').reason).to.equal('Degraded');

    await lab.api.delete('PersistentVolumeClaim', 'data');
    await onlyLeak();
    await until('LocalPool', 'shared', ({ metadata }) => expect(metadata.finalizers ?? []).to.deep.equal([]));
    await a.vanish();
    expect((await untilPool(/^No selected node.* on node b\./)).status).to.include({ identity, nodes: 0 });
    await lab.api.delete('LocalPool', 'shared');
    await lab.api.create('LocalPool', 'shared', { spec });
    expect((await untilPool(/^No selected node.* on node b\./)).status).to.include({ identity, nodes: 0 });
    await createClaim('meanwhile', { storageClassName: 'shared', ...many });

    await a.comeBack();
    expect((await volumeOf('meanwhile')).status.volumeID).to.contain(identity);
    await cliOf(lab).ok(['undelete', 'pvc/data', '--yes', '--timeout', '30s']);
    expect(fs.readFileSync(`${(await volumeOf('data')).status.path}/table`, 'utf8')).to.equal('rows');

    // The one node that serves the pool loses the mount, and finds its own disk beneath.
    fs.renameSync(`${a.directory}/pool`, `${a.directory}/away`);
    await untilPool(/not mounted on node a, b\./);
    await createVolume('by-hand', { poolName: 'shared', ...many });
    expect((await untilReason('by-hand', 'PoolDegraded')).message).to.contain('another filesystem');
    expect(fs.readdirSync(`${a.directory}/pool`)).to.deep.equal(['.localvolume']);
  });
});
