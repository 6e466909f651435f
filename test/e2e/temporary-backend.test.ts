import { expect } from 'chai';
import type { Json } from '../lab/api.ts';
import { refused } from '../lab/backend.ts';
import { CHECKSUM, scribble, until } from '../lab/vm/pair.ts';
import { Vm } from '../lab/vm/vm.ts';
import { bootWithAgent, byID, PORT } from './disks/raid-guest.ts';
import { startDriver } from './support/driver.ts';
import { openGuestPool } from './support/guest-pool.ts';
import { fillWithMarker, hasMarker, untilWiped } from './support/markers.ts';

const Mi = 2 ** 20;

describe('a temporary snapshot on a real kernel', function () {
  this.timeout(900_000);
  let vm: Vm;

  before(async () => {
    vm = await Vm.start({ disks: { plain: '256M', sparse: '256M', left: '128M', right: '160M' } });
    await startDriver(vm, PORT);
  });
  after(() => vm?.stop());

  const openPool = (lvm: Json, disks: string[]) => openGuestPool(vm, lvm, disks);
  const openThick = () => openPool({ volumeGroup: 'plain' }, ['plain']);

  it('shows one instant of a thick and a thin LV that are written to in turn, and outlasts a power cut', async () => {
    const thick = await openThick();
    const thin = await openPool({ volumeGroup: 'sparse', thin: { name: 'thin', overcommitPercent: 100 } }, ['sparse']);
    const sources = [await thick.blank(16, { volumeMode: 'Filesystem', fsType: 'ext4' }), await thin.blank(16)];
    const [files, device] = sources.map(({ path }) => path);
    await vm.writeFile(
      '/root/count.pl',
      `use Fcntl; sysopen(my $first, '/mnt/count', O_WRONLY | O_CREAT | O_SYNC) or die $!;
       sysopen(my $second, '${device}', O_WRONLY | O_SYNC) or die $!;
       for my $count (1 .. 100000) {
         for my $out ($first, $second) { sysseek($out, 0, 0); syswrite($out, sprintf('%8d', $count)) or die $! }
         select(undef, undef, undef, 0.02);
       }`,
    );
    await vm.sh(`mount ${files} /mnt; systemd-run --quiet --unit count perl /root/count.pl`);
    const countNow = async () => Number(await vm.sh('cat /mnt/count'));
    const snapshots = [await thick.snapshot(sources[0]!, true), await thin.snapshot(sources[1]!, true)];
    const retakes = [await snapshots[0]!.plan(), await snapshots[1]!.plan()];
    const before = await countNow();
    await thick.call('retakeTogether', retakes);
    const after = await countNow();
    for (const snapshot of snapshots) await snapshot.finish();
    await until(async () => expect(await countNow()).to.be.above(after));

    const counts = async () => [
      Number(await snapshots[0]!.sh('mount -o ro $device /media; cat /media/count; umount /media')),
      Number(await snapshots[1]!.sh('head -c 8 $device')),
    ];
    const [first, second] = await counts();
    expect(first).to.be.within(before, after);
    expect(first! - second!).to.be.within(0, 1);
    expect(await snapshots[0]!.stored()).to.include({ temporary: true, sizeBytes: 16 * Mi, state: 'ready' });

    await vm.sh('sync');
    await vm.powerCut();
    expect(await bootWithAgent(vm)).to.equal('');
    expect(await counts()).to.eql([first, second]);
    for (const lv of [...snapshots, ...sources]) await lv.destroy();
  });

  it('can be removed when a crash has left it emptied, and its source goes on', async () => {
    const pool = await openThick();
    const source = await pool.blank(8);
    const snapshot = await pool.snapshot(source, true);
    await snapshot.plan();
    await pool.call('forget');
    const checksum = await source.sh(`${scribble(0, 8)}; ${CHECKSUM}`);
    expect((await source.stored()).fault).to.equal(undefined);
    await snapshot.destroy();
    expect([await snapshot.stored(), await source.sh(CHECKSUM)]).to.eql([undefined, checksum]);
    await source.destroy();
  });

  it('grows as it fills, keeps its source from growing or going, and leaves none of its bytes on the disk', async () => {
    const pool = await openThick();
    const [source, other] = [await pool.blank(80), await pool.blank(92, { volumeMode: 'Filesystem', fsType: 'ext4' })];
    await fillWithMarker(vm, source.path);
    const checksum = await source.sh(CHECKSUM);
    const snapshot = await pool.snapshot(source);
    const storeMi = async () => parseInt(await snapshot.sh('lvs --noheadings --units m -o lv_size $device'));
    expect(await storeMi()).to.be.within(32, 40);
    expect(await pool.call('tendSnapshots')).to.equal(false);
    await other.destroy();
    for (const offset of [0, 20, 40, 60]) {
      await source.sh(`dd if=/dev/zero of=$device bs=1M seek=${offset} count=20 oflag=direct status=none`);
      await pool.call('tendSnapshots');
    }
    expect([await storeMi(), await snapshot.sh(CHECKSUM)]).to.eql([84, checksum]);
    await refused(pool.call('grow', source.ref, source.ref.key, 84 * Mi), 'InUse', 'has a snapshot');
    await refused(pool.call('destroyStep', source.ref, source.ref.key), 'InUse', 'is held by');
    const next = { kind: 'LocalVolume', uid: 'next', name: 'next' };
    await refused(pool.call('changeOwner', snapshot.ref, snapshot.ref.key, next), 'Unsupported');

    expect(await hasMarker(vm, byID('plain'))).to.equal(true);
    await snapshot.destroy();
    expect(await hasMarker(vm, byID('plain'))).to.equal(false);
    await untilWiped(() => pool.call('grow', source.ref, source.ref.key, 84 * Mi));
    await source.destroy();
  });

  it('is refused with no room, and overflows with too little, which its source does not feel', async () => {
    const pool = await openThick();
    const shape = { volumeMode: 'Filesystem', fsType: 'ext4' };
    const source = await pool.blank(192, shape);
    const snapshot = await pool.snapshot(source);
    await refused(pool.snapshot(source), 'NoRoom');
    await source.sh(scribble(0, 40));
    expect(await pool.call('tendSnapshots')).to.equal(true);
    expect([(await snapshot.stored()).fault?.kind, (await source.stored()).fault]).to.eql(['Overflowed', undefined]);
    await snapshot.destroy();
    expect(await snapshot.stored()).to.equal(undefined);
    await source.destroy();
  });

  it('lets RAID under it lose a leg and get it back, and start without the disk that the snapshot was on', async () => {
    const pool = await openPool({ volumeGroup: 'mirror', raid: { level: 'raid1' } }, ['left', 'right']);
    const source = await pool.blank(32);
    const untilRedundancy = (state: string) =>
      until(async () => {
        await pool.call('inspect');
        expect((await pool.call('maintain')).problems).to.eql([]);
        expect((await source.stored()).redundancy.state).to.equal(state);
      });
    await untilRedundancy('Redundant');
    const atCut = await source.sh(`${scribble(0, 2)}; ${CHECKSUM}`);
    const snapshot = await pool.snapshot(source);
    await vm.pull('left');
    await untilRedundancy('LegMissing');
    const latest = await source.sh(`${scribble(1, 2)}; ${CHECKSUM}`);
    await vm.plug('left');
    await untilRedundancy('Redundant');
    expect(await snapshot.sh(CHECKSUM)).to.equal(atCut);

    await vm.pull('right');
    await untilRedundancy('LegMissing');
    await source.sh('dd if=$device of=$device bs=4k count=1 oflag=direct conv=fsync status=none; sync');
    await vm.powerCut();
    await bootWithAgent(vm);
    expect([await source.sh(CHECKSUM), await snapshot.stored()]).to.eql([latest, undefined]);
    expect(await vm.sh('vgs --noheadings -o vg_tags mirror')).to.contain('vacated=');
  });
});
