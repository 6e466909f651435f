import { expect } from 'chai';
import { crashAtEveryStep } from '../crash/matrix.ts';
import type { Json } from '../lab/api.ts';
import { claimsOf } from '../lab/claims.ts';
import { cliOf } from '../lab/cli.ts';
import { condition } from '../lab/objects.ts';
import type { Process } from '../lab/process.ts';
import * as upstream from '../lab/volume-snapshots.ts';
import { until, useGuest } from './use-guest.ts';

const KEY = { passphrase: 'open' };

describe('a LocalRestore of snapshots', () => {
  const guest = useGuest();
  const { lab, using } = guest;
  const { createClass, createClaim, claim, volume } = claimsOf(lab);
  const cli = cliOf(lab);
  const plugin = (line: string, code = 0) =>
    cli.exiting(code, [...line.split(' '), '--yes', '--timeout', '3m'], { timeout: 600_000 });
  let snapshotter: Process;

  before(async () => {
    await lab.api.create('Secret', 'key', { stringData: KEY });
    await createClass('local', { volumeBindingMode: 'Immediate' });
    await upstream.installSnapshotCrds(lab.cluster);
    snapshotter = upstream.startSnapshotController(lab.cluster);
    await lab.api.create('VolumeSnapshotClass', 'delete', { driver: 'localvolume.io', deletionPolicy: 'Delete' });
  });
  after(() => snapshotter?.kill());

  const volumeOf = (name: string): Promise<Json> =>
    until(async () => {
      const { spec, status } = await claim(name);
      const found = await volume(spec.volumeName);
      expect([status.phase, found.status.phase]).to.eql(['Bound', 'Ready']);
      return found;
    });

  /** Runs a script that finds the claim's filesystem or device in `$volume`. */
  async function inClaim(name: string, script: string) {
    const { spec, status } = await volumeOf(name);
    if (spec.publish === 'CSI') return using(await guest.untilBound(name), script, spec.encryption && KEY);
    return guest.sh(`volume=/mnt/local; mount --mkdir ${status.path} $volume; ${script}; umount $volume`);
  }
  const write = (name: string, text: string) => inClaim(name, `echo ${text} >$volume/rows`);
  const read = (name: string) => inClaim(name, 'cat $volume/rows');

  async function takeSnapshots(claimNames: string[], groupName: string) {
    const group = claimNames.length > 1 ? { name: groupName, size: claimNames.length } : undefined;
    const names = claimNames.map((claimName) => `${groupName}-${claimName}`);
    for (const [index, name] of names.entries())
      await lab.api.create('LocalSnapshot', name, { spec: { claimName: claimNames[index], group } });
    for (const name of names)
      await until(async () => expect((await lab.api.get('LocalSnapshot', name)).status?.phase).to.equal('Ready'));
  }

  it('puts a group back under a local and an encrypted claim, refuses two instants, and can be undone', async () => {
    const names = ['data', 'wal'];
    await createClaim('data', { storageClassName: 'local', size: '32Mi' });
    await guest.claim('wal', 'encrypted');
    for (const night of ['monday', 'tuesday']) {
      for (const name of names) await write(name, night);
      await until(async () => expect((await volumeOf('wal')).status.keyFingerprint).to.be.a('string'));
      await takeSnapshots(names, night);
    }
    const uids = () => Promise.all(names.map(async (name) => (await claim(name)).metadata.uid));
    const before = await uids();
    expect((await plugin('restore monday-data tuesday-wal', 1)).stderr).to.contain('not taken at one instant');

    const { claims } = JSON.parse((await plugin('restore group/monday -o json')).stdout);
    expect([await read('data'), await read('wal'), await uids()]).to.eql(['monday', 'monday', before]);
    await plugin(`undelete ${claims.map(({ replaced }) => replaced[0].record).join(' ')} --replace`);
    expect([await read('data'), await read('wal'), await uids()]).to.eql(['tuesday', 'tuesday', before]);
    expect(await lab.api.list('LocalReplica')).to.eql([]);
  });

  it('puts a VolumeSnapshot back under a claim that has grown since, and makes a claim again that is gone', async () => {
    await guest.claim('grown', 'thin');
    await write('grown', 'early');
    await upstream.volumeSnapshotsOf(lab).takeSnapshot('early', 'grown');
    await write('grown', 'late');
    await lab.api.patch('PersistentVolumeClaim', 'grown', { spec: { resources: { requests: { storage: '64Mi' } } } });
    await until(async () => expect((await volumeOf('grown')).status.capacity).to.equal('64Mi'));

    await plugin('restore volumesnapshot/early');
    const [rows, size] = (await inClaim('grown', 'cat $volume/rows; df -m --output=size $volume | tail -1')).split(
      '\n',
    );
    expect([rows, Number(size) > 48]).to.eql(['early', true]);

    await lab.kubectl(['delete', 'pvc/grown', '--timeout=120s']);
    await plugin('restore volumesnapshot/early');
    expect(await read('grown')).to.equal('early');
    expect((await volumeOf('grown')).spec).to.include({ publish: 'CSI', deletionPolicy: 'Delete' });
  });

  it('makes one copy, whatever step a crash of the controller or the agent meets', async function () {
    this.timeout(3_600_000);
    await guest.claim('crashing', 'thin');
    await write('crashing', 'good');
    await takeSnapshots(['crashing'], 'before');
    await write('crashing', 'bad');
    let count = 0;
    await crashAtEveryStep(
      { lab, node: guest.node, proxies: guest.proxies, timeout: 180_000 },
      {
        next: () => Promise.resolve({ name: `back-${++count}` }),
        begin: (name) =>
          lab.api.create('LocalRestore', name, { spec: { snapshotNames: ['before-crashing'], replace: true } }),
        expectDone: async (name) =>
          expect(condition(await lab.api.get('LocalRestore', name), 'Complete')?.reason).to.equal('Restored'),
        makes: 1,
      },
      ['controller POST localreplicas', 'controller DELETE localreplicas', 'agent lvcreate', 'agent lvrename'],
    );
    expect(await read('crashing')).to.equal('good');
  });
});
