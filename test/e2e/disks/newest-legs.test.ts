import { expect } from 'chai';
import { requireRoot } from '../../lab/root.ts';
import type { Vm } from '../../lab/vm/vm.ts';
import { hasMarker } from '../support/markers.ts';
import { bootWithAgent, byID, type LayoutName, printDisks, RaidGroup, startGuest } from './raid-guest.ts';

describe('RAID that has lacked a disk', () => {
  let vm: Vm;
  let group: RaidGroup;

  /** The disks that are out of the machine. */
  let out: string[] = [];

  before(function () {
    requireRoot(this);
  });
  afterEach('give up the guest after a failure', async function () {
    if (this.currentTest?.state !== 'failed') return;
    console.log(this.currentTest.err?.stack);
    await printDisks(vm);
    await vm.stop();
  });
  after('stop the guest', () => vm?.stop());

  /** Making the volumes takes long, so a test goes on with those of the last one if it can. */
  async function startWriting(layouts: LayoutName[] = ['raid1', 'integrity', 'thin'], disks = 2, size = '1500M') {
    if (vm?.isOn && group.layouts.join() === layouts.join()) {
      await plug(...out);
      await group.untilRedundant();
    } else {
      await vm?.stop();
      [vm, out] = [await startGuest(), []];
      group = new RaidGroup(vm, 'legs', disks, layouts);
      await group.create(size);
    }
    await group.write();
    return group.serials as [string, string, ...string[]];
  }

  async function pull(...serials: string[]) {
    for (const serial of serials) await vm.pull(serial);
    out = [...out, ...serials];
  }

  async function plug(...serials: string[]) {
    for (const serial of serials) await vm.plug(serial);
    out = out.filter((serial) => !serials.includes(serial));
  }

  async function cutPowerAndBoot({ without = [] as string[], again = [] as string[] }) {
    await vm.powerCut();
    await pull(...without);
    await plug(...again);
    await bootWithAgent(vm);
  }

  async function expectWaitingFor(serial: string, layouts = group.layouts) {
    const { volumes, members } = await group.scan();
    for (const layout of layouts) {
      expect(volumes[layout].active, layout).to.equal(false);
      expect(volumes[layout].unavailable).to.include(group.uuidOf(serial));
    }
    return members.find(({ uuid }) => uuid === group.uuidOf(serial));
  }

  async function expectServed(state: string, layouts = group.layouts) {
    const { volumes, problems } = await group.scan();
    expect(problems).to.eql([]);
    for (const layout of layouts) expect(volumes[layout].redundancy?.state, layout).to.equal(state);
  }

  async function expectEveryRecord(layouts = group.layouts) {
    for (const layout of layouts) expect(await group.lostRecords(layout), `lost from ${layout}`).to.eql([]);
  }

  it('an old leg waits for the newer one, which starts alone with all that its integrity journal holds', async () => {
    const [old, newer] = await startWriting();
    await pull(old);
    await group.write();
    await cutPowerAndBoot({ without: [newer], again: [old] });
    expect((await expectWaitingFor(newer)).awaitedBy).to.eql(['integrity', 'raid1', 'thin']);

    await cutPowerAndBoot({ without: [old], again: [newer] });
    await expectEveryRecord();
    await expectServed('LegMissing');
  });

  it('retiring a disk that died with the power starts the volumes whole, and its journal is replayed if it returns', async () => {
    const [kept, dead] = await startWriting();
    // It has nowhere to go, and nobody has given up its writes by retiring it while it works.
    group.retire = [group.uuidOf(dead)];
    await group.scan();
    await cutPowerAndBoot({ without: [dead] });
    await expectWaitingFor(dead);
    group.retire = [];
    await expectWaitingFor(dead);
    group.retire = [group.uuidOf(dead)];
    await expectServed('LegMissing');
    await expectEveryRecord();

    group.retire = [];
    await plug(dead);
    await group.scan();
    await vm.sh('lvcreate -q --name free --extents 100%FREE --zero n --wipesignatures n legs');
    expect(await hasMarker(vm, '/dev/legs/free'), 'the journals are wiped').to.equal(false);
    await vm.sh('lvremove -q --yes legs/free');
    await group.untilRedundant();
    expect(await vm.sh('lvs --noheadings -o lv_name -S lv_skip_activation=1 legs'), 'left to the agent').to.equal('');

    // Nothing is written here, so the agent must make RAID notice the loss.
    await pull(kept);
    await expectServed('LegMissing');
    await cutPowerAndBoot({});
    await expectEveryRecord();
  });

  it('a leg that was being rebuilt is no copy', async () => {
    const [source, target] = await startWriting();
    await vm.throttle(target, 2 ** 20);
    await vm.sh(`lvchange --yes --rebuild ${byID(target)} ${group.path('raid1')}`);
    await expectServed('Rebuilding', ['raid1']);
    await cutPowerAndBoot({ without: [source] });
    const { volumes } = await group.scan();
    expect(volumes.raid1.active).to.equal(false);
    expect(volumes.raid1.unavailable).to.include('is on a missing disk');

    await plug(source);
    await group.scan();
    await expectEveryRecord(['raid1']);
  });

  it('a disk with writes that the running legs lack is never overwritten, and never served unasked', async () => {
    const [old, newer] = await startWriting();
    await pull(old);
    await group.write();
    await cutPowerAndBoot({ without: [newer], again: [old] });
    await expectWaitingFor(newer);
    group.retire = [group.uuidOf(newer)];
    await expectServed('LegMissing');
    const lost = await group.lostRecords('raid1');
    expect(lost, 'what was given up').not.to.eql([]);
    const last = await group.acknowledged('raid1');
    await group.write();

    group.retire = [];
    await plug(newer);
    await expectServed('LegDiverged');
    await cutPowerAndBoot({});
    await expectServed('LegDiverged');
    expect(await group.lostRecords('raid1')).to.eql(lost);

    await cutPowerAndBoot({ without: [old] });
    await expectWaitingFor(old);
    group.retire = [group.uuidOf(old)];
    await expectServed('LegMissing');
    expect(Math.min(...(await group.lostRecords('raid1'))), 'the first that the newer disk lacks').to.equal(last + 1);
    // The disks have gone separate ways.
    await vm.stop();
  });

  it('raid10 waits for half of its disks, and raid6 for one that was lost with writes under way', async () => {
    await startWriting(['raid10', 'raid6'], 5, '480M');
    const [first, second, third, fourth] = (await group.disksUnder('raid10')) as [string, string, string, string];
    await cutPowerAndBoot({ without: [first] });
    await expectEveryRecord(['raid10']);
    await expectWaitingFor(first, ['raid6']);
    await plug(first);
    await group.untilRedundant();

    await group.write();
    await pull(first, third);
    await group.write();
    await cutPowerAndBoot({ without: [second, fourth], again: [first, third] });
    await expectWaitingFor(second);
    await plug(second, fourth);
    await group.untilRedundant();
    await expectEveryRecord();
  });
});
