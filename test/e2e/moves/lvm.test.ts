import { expect } from 'chai';
import { claimsOf, onlyOn } from '../../lab/claims.ts';
import { cliOf } from '../../lab/cli.ts';
import { failureOf } from '../../lab/csi.ts';
import { expectAccountedFor } from '../../lab/invariants.ts';
import { Mi } from '../../lab/lab.ts';
import { CSI_FLAGS } from '../../lab/vm/agent-node.ts';
import { CHECKSUM, placeOf, scribble, until, usePair } from './use-pair.ts';

const mounted = (script: string) => `mount $device /mnt; trap 'umount /mnt' EXIT; cd /mnt; ${script}; cd /`;

describe('logical volumes, between two real kernels,', () => {
  const { lab, pair, hold } = usePair();
  const { createMove, outcomeOf, untilMoveReason } = pair.moves;
  const { createClass, createClaim, claim, volume } = claimsOf(lab);

  async function blockVolume(name: string, poolName: string, size = '64Mi') {
    const made = await pair.readyVolume(name, { poolName, size, volumeMode: 'Block' });
    await pair.onVolume(name, `${scribble(1, 3)}; ${scribble(40, 2)}`);
    return made;
  }

  async function succeeds(name: string) {
    expect(await outcomeOf(name)).to.match(/^Succeeded/);
    return (await lab.api.get('LocalMove', name)).status;
  }

  afterEach('delete the volumes, and find no storage left', async function () {
    if (this.currentTest?.state === 'failed') return;
    for (const kind of ['LocalMove', 'LocalSnapshot', 'PersistentVolumeClaim', 'LocalVolume']) {
      for (const { metadata } of await lab.api.list(kind)) await lab.api.delete(kind, metadata.name);
    }
    await until(async () => expect(await lab.api.list('LocalVolume')).to.eql([]));
    await pair.untilOnlyVolumesAreLeft();
  });

  it('move from thick to thick, to thin, to thin and back to thick, with the writes of the last moment', async () => {
    await blockVolume('raw', 'thick');
    // What an earlier volume left on the target must not show where this one holds zeroes.
    await pair.sh('b', `lvcreate -L 64m -n old data; device=/dev/data/old; ${scribble(0, 64)}; lvremove -y data/old`);
    const legs = [
      ['b', 'thick'],
      ['b', 'thin'],
      ['a', 'thin'],
      ['b', 'thick'],
    ];
    for (const [index, [nodeName, poolName]] of legs.entries()) {
      const name = `leg-${index}`;
      const from = placeOf(await lab.api.get('PersistentVolume', 'raw'));
      const onSource = (script: string) => pair.sh(from.node, `device=${from.path}; ${script}`);
      const withdrawn = hold('withdrawn', name);
      await createMove(name, { volumeNames: ['raw'], nodeName, poolName });
      expect(await withdrawn.reached()).to.equal(true);
      const zeroes = `dd if=/dev/zero of=$device bs=256K seek=${4 + index} count=1 oflag=direct status=none`;
      const expected = await onSource(`${scribble(10 + index, 1)}; ${zeroes}; ${CHECKSUM}`);
      withdrawn.release();

      const { bytesSent } = await succeeds(name);
      expect((await pair.untilReady('raw')).spec).to.include({ nodeName, poolName });
      expect(await pair.onVolume('raw', CHECKSUM)).to.equal(expected);
      expect(bytesSent).to.be.within(5 * Mi, 10 * Mi);
      expect(await onSource('test -e $device && echo there || echo gone')).to.equal('gone');
      await until(() => expectAccountedFor(lab.api, pair.disks));
      if (poolName === 'thin') {
        expect(Number(await pair.onVolume('raw', 'lvs --noheadings --options data_percent $device'))).to.be.below(20);
      }
    }
  });

  it('keep their filesystems, wait for a mount to end, and grow afterwards if that was asked meanwhile', async () => {
    await pair.readyVolume('ext', { poolName: 'thick', size: '32Mi', fsType: 'ext4' });
    await pair.readyVolume('xfs', { poolName: 'thin', size: '300Mi', fsType: 'xfs' });
    await pair.onVolume('ext', mounted('echo one >rows'));
    await pair.onVolume('xfs', 'mount --mkdir $device /held; echo two >/held/rows');
    await createMove('both', { volumeNames: ['ext', 'xfs'] });
    await pair.moves.untilMove('both', ({ status }) => expect(status.conditions[0].message).to.include('/held'));
    await untilMoveReason('both', 'Fencing');
    await lab.api.patch('LocalVolume', 'ext', { spec: { size: '48Mi' } });
    await pair.sh('a', 'echo three >>/held/rows; umount /held');

    await succeeds('both');
    expect(await pair.onVolume('xfs', mounted('cat rows'))).to.equal('two\nthree');
    await until(async () => expect(await pair.onVolume('ext', 'blockdev --getsize64 $device')).to.equal(`${48 * Mi}`));
    expect(await pair.onVolume('ext', mounted('cat rows'))).to.equal('one');
  });

  it('have a byte that was changed on the target before the switch put right', async () => {
    await blockVolume('raw', 'thin');
    const expected = await pair.onVolume('raw', CHECKSUM);
    for (const stop of ['caught up', 'fenced', 'verified'] as const) {
      const name = stop.replace(' ', '-');
      const held = hold(stop, name);
      await createMove(name, { volumeNames: ['raw'] });
      expect(await held.reached()).to.equal(true);
      const { spec, status } = await lab.api.get('LocalReplica', (await volume('raw')).status.move.copyName);
      const path = `$(lvs --noheadings --options lv_path @localvolume.io/id=${status.volumeID} | xargs)`;
      await pair.sh(spec.nodeName, `printf x | dd of=${path} bs=1 seek=${30 * Mi} conv=fsync status=none || true`);
      held.release();
      await succeeds(name);
      expect(await pair.onVolume('raw', CHECKSUM), `changed when ${stop}`).to.equal(expected);
    }
  });

  it('are writable on their source again when a move is called off behind the fence', async () => {
    await blockVolume('raw', 'thin');
    const expected = await pair.onVolume('raw', CHECKSUM);
    const verified = hold('verified', 'regretted');
    await createMove('regretted', { volumeNames: ['raw'] });
    expect(await verified.reached()).to.equal(true);
    await lab.api.delete('LocalMove', 'regretted');
    await until(async () => expect(await lab.api.list('LocalReplica')).to.eql([]));
    expect((await pair.untilReady('raw')).spec.nodeName).to.equal('a');
    expect(await pair.onVolume('raw', `${CHECKSUM}; ${scribble(0, 1)}`)).to.equal(expected);
    await pair.untilOnlyVolumesAreLeft();
  });

  it('move from a thin pool of which LVM takes no snapshot', async () => {
    await blockVolume('raw', 'thin');
    const expected = await pair.onVolume('raw', CHECKSUM);
    await pair.sh('a', 'vgchange --logicalvolume $(vgs --noheadings --options lv_count sparse) sparse');
    await createMove('without', { volumeNames: ['raw'] });
    await succeeds('without').finally(() => pair.sh('a', 'vgchange --logicalvolume 0 sparse'));
    expect(await pair.onVolume('raw', CHECKSUM)).to.equal(expected);
  });

  it('move as ciphertext if they are encrypted, also when the key first comes during the copy', async () => {
    for (const node of ['a', 'b']) await pair.nodes[node].agent.kill();
    await Promise.all(['a', 'b'].map((node) => pair.startAgent(node, CSI_FLAGS)));
    const encryption = { secretRef: { namespace: 'default', name: 'key' } };
    await pair.readyVolume('secret', { poolName: 'thin', size: '32Mi', publish: 'CSI', encryption });
    async function using(node: string, pv: object, script: string) {
      const calls = (await pair.nodes[node].connectToPlugin()).callsFor(pv, '/mnt');
      await calls.mount({ passphrase: 'open' });
      return pair.sh(node, `cd ${calls.path}; ${script}`).finally(calls.unmount);
    }
    const former = await lab.api.get('PersistentVolume', 'secret');
    const caughtUp = hold('caught up', 'secret');
    await createMove('secret', { volumeNames: ['secret'], poolName: 'thick', nodeName: 'b' });
    expect(await caughtUp.reached()).to.equal(true);
    await using('a', former, 'echo marker >rows');
    caughtUp.release();
    await succeeds('secret');

    const { status } = await pair.untilReady('secret');
    expect(status).to.include({ capacity: '32Mi', encrypted: true });
    expect(await using('b', await lab.api.get('PersistentVolume', 'secret'), 'cat rows')).to.equal('marker');
    expect(await pair.sh('b', `grep --text --count marker ${status.path} || true`)).to.equal('0');
    expect(await failureOf(using('a', former, 'true'))).to.contain('A move keeps pods from that storage');
  });

  it('are restored and cloned on another node and into another pool', async () => {
    const across = { copyAcrossNodes: 'true' };
    await createClass('here', { ...onlyOn('a'), parameters: { poolName: 'thin' } });
    await createClass('there', { ...onlyOn('b'), parameters: { poolName: 'thin', ...across } });
    await createClass('there-thick', { ...onlyOn('b'), parameters: { poolName: 'thick', ...across } });
    async function bound(name: string, spec: object) {
      await createClaim(name, { size: '32Mi', ...spec });
      await until(async () => expect((await claim(name)).status.phase).to.equal('Bound'));
      return (await claim(name)).spec.volumeName;
    }
    const original = await bound('original', { storageClassName: 'here' });
    await pair.onVolume(original, mounted('echo early >rows'));
    await lab.api.create('LocalSnapshot', 'early', { spec: { claimName: 'original' } });
    await until(async () => expect((await lab.api.get('LocalSnapshot', 'early')).status?.phase).to.equal('Ready'));
    await pair.onVolume(original, 'mount --mkdir $device /held; echo late >/held/rows');

    const [restored, cloned] = await Promise.all([
      bound('restored', {
        storageClassName: 'there-thick',
        size: '64Mi',
        dataSourceRef: { apiGroup: 'localvolume.io', kind: 'LocalSnapshot', name: 'early' },
      }),
      bound('cloned', {
        storageClassName: 'there',
        dataSourceRef: { kind: 'PersistentVolumeClaim', name: 'original' },
      }),
    ]);
    await pair.sh('a', 'umount /held');
    for (const name of [restored, cloned]) expect((await volume(name)).spec.nodeName).to.equal('b');
    expect(await pair.onVolume(cloned, mounted('cat rows'))).to.equal('late');
    const [rows, size] = (await pair.onVolume(restored, mounted('cat rows; df -m --output=size . | tail -1'))).split(
      '\n',
    );
    expect(rows).to.equal('early');
    expect(Number(size)).to.be.above(48);

    await lab.api.delete('StorageClass', 'here');
    await createMove('away', { volumeNames: [original] });
    await succeeds('away');
    const plugin = (...args) => cliOf(lab).ok([...args, '--yes', '--timeout', '5m'], { timeout: 600_000 });
    const { claims } = JSON.parse((await plugin('restore', 'early', '-o', 'json')).stdout);
    await plugin('leaks', 'purge', claims[0].replaced[0].record);
    expect((await volume(original)).spec.nodeName, 'the snapshot comes to the claim').to.equal('b');
    expect(await pair.onVolume(original, mounted('cat rows'))).to.equal('early');
    await pair.untilOnlyVolumesAreLeft();
  });
});
