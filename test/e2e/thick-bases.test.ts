import { expect } from 'chai';
import { refused } from '../lab/backend.ts';
import { CHECKSUM, scribble, until } from '../lab/vm/pair.ts';
import { Vm } from '../lab/vm/vm.ts';
import { bootWithAgent, byID, PORT } from './disks/raid-guest.ts';
import { startDriver } from './support/driver.ts';
import { openGuestPool } from './support/guest-pool.ts';
import { fillWithMarker, hasMarker } from './support/markers.ts';

const CHUNK = 64 * 1024;
const FILESYSTEM = { volumeMode: 'Filesystem', fsType: 'ext4' };

/** A script that writes one block into each of these chunks of `$device`. */
const touch = (chunks: string) =>
  `perl -e 'open(my $out, "+<", $ARGV[0]) or die $!;
    for (${chunks}) { sysseek($out, $_ * ${CHUNK}, 0); syswrite($out, "x" x 4096) or die $! }' $device`;

describe('the base of a thick LV, on a real kernel,', function () {
  this.timeout(900_000);
  let vm: Vm;

  before(async () => {
    vm = await Vm.start({ disks: { small: '160M', large: '1G', left: '128M', right: '128M' } });
    await startDriver(vm, PORT);
  });
  after(() => vm?.stop());

  async function openSource(volumeGroup: string, sizeMi: number, lvm = {}, disks = [volumeGroup]) {
    const pool = await openGuestPool(vm, { volumeGroup, ...lvm }, disks);
    const source = await pool.blank(sizeMi, FILESYSTEM);
    const take = (have?: string, filled = true) => pool.call('takeBase', source.ref, { copy: 'copy', have, filled });
    async function changedSince(since: string, base?: string) {
      const ranges = await pool.call('listChanges', source.ref, { base, since });
      return ranges === 'unknown' ? ranges : ranges.map(([offset]) => offset / CHUNK).sort((a, b) => a - b);
    }
    const stores = async () => (await vm.sh(`lvs --noheadings -o lv_name ${volumeGroup}`)).match(/\S+-base-\S+/g) ?? [];
    async function end() {
      await pool.call('dropBases', ['copy']);
      await until(async () => expect([(await pool.call('maintain')).problems, await stores()]).to.eql([[], []]));
    }
    return { ...pool, source, take, changedSince, stores, end };
  }

  it('lists what was written up to the fence, and is wiped when its copy has ended', async () => {
    const { call, source, take, changedSince, stores, end } = await openSource('small', 16);
    await fillWithMarker(vm, source.path);
    const checksum = await source.sh(CHECKSUM);
    expect(await take(undefined, false), 'a base for the first pass').to.equal(undefined);
    const base = await take();
    await source.sh(touch('200, 3, 255'));
    expect(await vm.sh(`device=/dev/small/${(await stores())[0]}; ${CHECKSUM}`)).to.equal(checksum);
    expect([await take(base), await changedSince(base, base)], 'with so little changed').to.eql([base, []]);
    expect(await changedSince(base)).to.eql([3, 200, 255]);

    await source.sh(touch('0, 3'));
    await call('raiseFence', source.ref);
    expect((await source.stored()).fence).to.include({ raised: true });
    expect(await changedSince(base)).to.eql([0, 3, 200, 255]);
    await call('liftFence', source.ref);
    await source.sh('dd if=/dev/zero of=$device bs=1M count=16 oflag=direct status=none');
    expect(await hasMarker(vm, byID('small')), 'the marker in the store').to.equal(true);
    await end();
    expect(await hasMarker(vm, byID('small'))).to.equal(false);
    await source.destroy();
  });

  it('lists nothing if a write slips in between its end and the fence', async () => {
    const { call, source, take, changedSince, end } = await openSource('small', 16);
    const base = await take();
    const script = `[ $1 != lvrename ] || { device=${source.path}; ${touch('7')}; udevadm settle; }`;
    await vm.writeFile('/usr/local/sbin/lvm', `#!/bin/sh\n${script}\nexec /usr/sbin/lvm "$@"`);
    await vm.sh('chmod +x /usr/local/sbin/lvm');
    await call('raiseFence', source.ref).finally(() => vm.sh('rm /usr/local/sbin/lvm'));
    expect(await changedSince(base)).to.equal('unknown');
    await end();
    await source.destroy();
  });

  it('lists nothing once it has overflowed, and is not taken again without more room', async () => {
    const { call, source, take, changedSince, stores } = await openSource('small', 64);
    const base = await take();
    await source.sh('dd if=/dev/zero of=$device bs=1M count=56 oflag=direct status=none');
    await refused(changedSince(base), 'WrongState', 'overflowed');
    expect(await take(base)).to.equal(undefined);
    await call('raiseFence', source.ref);
    expect(await changedSince(base)).to.equal('unknown');
    await until(async () => expect(await call('destroyStep', source.ref, source.ref.key)).to.eql({ done: true }));
    expect(await stores(), 'what its origin has left').to.eql([]);
  });

  it('at length: grows, lists thousands of chunks, gives way to a newer one, and counts for nothing after a boot', async () => {
    const { call, source, take, changedSince, stores, end } = await openSource('large', 400);
    const first = await take();
    await source.sh(touch('0 .. 3000'));
    expect(await call('tendSnapshots')).to.equal(true);
    await source.sh(touch('3001 .. 5500'));
    const second = await take(first);
    await source.sh(touch('6000'));
    expect(await changedSince(first, second)).to.eql([...Array(5501).keys(), 6000]);
    expect([await take(first), await take(second)]).to.eql([second, second]);
    await until(async () => expect([(await call('maintain')).problems, (await stores()).length]).to.eql([[], 1]));
    expect(await changedSince(second)).to.eql([6000]);
    await vm.sh('sync');
    await vm.powerCut();
    await bootWithAgent(vm);
    expect(await changedSince(second)).to.equal('unknown');
    expect(await take(second))
      .to.be.a('string')
      .and.not.equal(second);
    await end();
  });

  it('at length: is given up when RAID under it loses a disk, and does not keep the fence from being raised', async () => {
    const raid = { raid: { level: 'raid1' } };
    const { call, source, take, changedSince, stores } = await openSource('mirror', 16, raid, ['left', 'right']);
    await until(async () => expect((await source.stored()).redundancy.state).to.equal('Redundant'));
    const first = await take();
    await source.sh(touch('5'));
    await call('raiseFence', source.ref);
    expect(await changedSince(first)).to.eql([5]);
    await call('liftFence', source.ref);
    const second = await take(first);
    const checksum = await source.sh(`${scribble(0, 1)}; ${CHECKSUM}`);
    await vm.pull('left');
    await call('dropBases', []);
    await until(async () => expect([(await call('maintain')).problems, await stores()]).to.eql([[], []]));
    expect([await take(second), await source.sh(CHECKSUM)]).to.eql([undefined, checksum]);
    await call('raiseFence', source.ref);
    expect((await source.stored()).fence).to.include({ raised: true });
  });
});
