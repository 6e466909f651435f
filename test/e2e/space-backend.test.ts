import { expect } from 'chai';
import { rejects } from 'node:assert/strict';
import type { Json } from '../lab/api.ts';
import { Vm } from '../lab/vm/vm.ts';
import { Random } from '../model/random.ts';
import { callDriver, startDriver } from './support/driver.ts';

const Mi = 2 ** 20;
const PORT = 7000;
const [FIRST_SEED, SEEDS] = [Number(process.env.SEED ?? 1), Number(process.env.SEEDS ?? 2)];

describe('the booking of a real thin pool', function () {
  this.timeout(900_000);
  let vm: Vm;

  /** Makes the thin pool as another program would, so that it does not grow. A write to a full pool fails at once. */
  async function openPool(sizeMi: number, overcommitPercent = 100, autoExtend = false) {
    await vm.sh(`lvremove --yes --quiet data
      lvcreate --type thin-pool --name thin --size ${sizeMi}m --chunksize 64k --zero y data
      lvchange --errorwhenfull y data/thin`);
    const lvm = { volumeGroup: 'data', thin: { name: 'thin', overcommitPercent, autoExtend } };
    const pool = { name: 'thin', reserveBytes: 0, wipe: 'Zero', lvm };
    const call = (method: string, ...args) => callDriver(vm, PORT, { pool, method, args });
    const poolIdentity = (await call('inspect')).identity;
    async function create(kind: string, fields: Json) {
      const key = crypto.randomUUID();
      const owner = kind === 'Snapshot' ? { kind: 'LocalSnapshot', namespace: 'db' } : { kind: 'LocalVolume' };
      const request = {
        poolIdentity,
        key,
        owner: { ...owner, uid: key, name: 'test' },
        kind,
        volumeMode: 'Block',
        ...fields,
      };
      await call('create', request);
      const sizeBytes = fields.sizeBytes ?? fields.source.sizeBytes;
      return { poolIdentity, key, kind, sizeBytes, path: `/dev/data/localvolume-${key}` };
    }
    return {
      call,
      blank: (sizeBytes: number) => create('Blank', { sizeBytes }),
      snapshot: (source: Json) => create('Snapshot', { source }),
      clone: (source: Json) => create('Clone', { source, sizeBytes: source.sizeBytes }),
      async counted() {
        while (await call('countBlocks'));
        return call('inspect', { afterChange: true });
      },
    };
  }

  const write = ({ path }, fromMi: number, lengthMi: number) =>
    `dd if=/dev/zero of=${path} bs=1M seek=${fromMi} count=${lengthMi} oflag=direct conv=fsync status=none`;
  const unlessNoRoom = (error) => (error.reason === 'NoRoom' ? undefined : Promise.reject(error as Error));

  before(async () => {
    vm = await Vm.start({ disks: { data: '2G' } });
    await vm.sh('vgcreate data /dev/disk/by-id/virtio-data');
    await startDriver(vm, PORT);
  });
  after(() => vm?.stop());

  for (let seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++) {
    it(`lets every volume be overwritten at 100%, after seeded steps ${seed} and with all that is left handed out`, async () => {
      const random = new Random(seed);
      const below = (bound: number) => Math.floor(random.next() * bound);
      const pool = await openPool(96);
      let lvs: Json[] = [await pool.blank(24 * Mi)];
      const writable = () => lvs.filter(({ kind }) => kind !== 'Snapshot');
      const anyOf = (some: Json[]) => some[below(some.length)];
      const add = async (made: Promise<Json>) => lvs.push(...[(await made.catch(unlessNoRoom)) ?? []].flat());
      const rangeIn = ({ sizeBytes }): [number, number] => {
        const fromMi = below(sizeBytes / Mi);
        return [fromMi, 1 + below(sizeBytes / Mi - fromMi)];
      };
      const steps = {
        blank: () => add(pool.blank((1 + below(4)) * 4 * Mi)),
        snapshot: (lv) => add(pool.snapshot(lv)),
        clone: () => add(pool.clone(anyOf(lvs))),
        count: () => pool.call('countBlocks'),
        discard: (lv, [fromMi, lengthMi] = rangeIn(lv)) =>
          vm.sh(`blkdiscard -f -o ${fromMi}M -l ${lengthMi}M ${lv.path}`),
        async destroy(_, doomed = anyOf(lvs.slice(1))) {
          if (doomed) await pool.call('destroyStep', doomed, doomed.key);
          lvs = lvs.filter((lv) => lv !== doomed);
        },
      };
      const weights = Object.entries({ blank: 1, snapshot: 5, clone: 2, count: 2, discard: 1, destroy: 2 });
      for (let step = 0; step < 14; step++) {
        const lv = anyOf(writable());
        await vm.sh(write(lv, ...rangeIn(lv)));
        await steps[random.weighted(weights)](lv);
      }
      const { availableBytes } = await pool.counted();
      if (availableBytes > 0) lvs.push(await pool.blank(availableBytes));
      await rejects(pool.blank(4 * Mi), { reason: 'NoRoom' });
      expect(lvs.length - writable().length, 'the snapshots').to.be.above(0);

      const { bookedBytes } = (await pool.counted()).thin;
      await vm.sh(
        writable()
          .map((lv) => write(lv, 0, lv.sizeBytes / Mi))
          .join('\n'),
      );
      const { thin } = await pool.call('inspect');
      expect(thin.dataUsedBytes).to.be.at.most(bookedBytes + 0.02 * Mi);
      expect(thin.pressure).to.equal(undefined);
    });
  }

  it('takes thirty snapshots of data that changes by 2%, which book under three times that data', async () => {
    const pool = await openPool(160);
    const database = await pool.blank(48 * Mi);
    await vm.sh(write(database, 0, 48));
    const snapshots: Json[] = [];
    for (let night = 0; night < 30; night++) {
      snapshots.push(await pool.snapshot(database));
      await vm.sh(write(database, night, 1));
    }
    const { thin, volumes } = await pool.counted();
    expect(thin.bookedBytes / Mi).to.be.closeTo(48 + 48 + 29, 0.1);
    const blocks = snapshots.map(({ key }) => volumes.find((volume) => volume.key === key).blocks);
    expect(blocks.reduce((sum, { bookedBytes }) => sum + bookedBytes, 0) / Mi).to.be.within(48 + 29, 48 + 29 + 6);
    expect(blocks.map(({ exclusiveBytes }) => exclusiveBytes / Mi)).to.eql([1, ...Array(29).fill(0)]);
  });

  it('takes many snapshots and a restore of a large volume that holds little', async () => {
    const pool = await openPool(980, 300);
    const volume = await pool.blank(400 * Mi);
    await vm.sh(write(volume, 0, 2));
    let snapshot;
    for (let night = 0; night < 8; night++) snapshot = await pool.snapshot(volume);
    await pool.clone(snapshot);
    expect((await pool.counted()).thin.bookedBytes / Mi).to.be.closeTo(802, 0.2);
  });

  it('grows a pool that is not overcommitted to all that it has booked, before anything is written', async () => {
    const pool = await openPool(64, 100, true);
    await pool.blank(600 * Mi);
    expect(await pool.call('pollThinPool')).to.include({ mustGrow: true });
    await pool.call('growThinPool');
    expect((await pool.call('inspect')).thin.dataBytes / Mi).to.be.within(604, 900);
    expect(await pool.call('pollThinPool')).to.include({ mustGrow: false });
  });

  it('refuses a snapshot whose data would not fit twice, and names the setting that binds', async () => {
    const pool = await openPool(64);
    const volume = await pool.blank(40 * Mi);
    await vm.sh(write(volume, 0, 40));
    await rejects(
      pool.snapshot(volume),
      /has 64.*does not grow into its volume group's free space. Set lvm.thin.autoExtend/,
    );
    expect((await pool.call('inspect')).volumes).to.have.length(1);
    await vm.sh(`blkdiscard -f -o 16M ${volume.path}`);
    await pool.snapshot(volume);
  });

  it('removes a snapshot again whose source was filled between its admission and its cut', async () => {
    const pool = await openPool(64);
    const volume = await pool.blank(40 * Mi);
    const filling = `#!/bin/sh\n[ "$1" = lvcreate ] && ${write(volume, 0, 40)}\nexec /usr/sbin/lvm "$@"\n`;
    await vm.writeFile('/usr/local/sbin/lvm', filling);
    await vm.sh('chmod +x /usr/local/sbin/lvm');
    await rejects(pool.snapshot(volume), /no room for the data that the snapshot keeps/).finally(() =>
      vm.sh('rm /usr/local/sbin/lvm'),
    );
    expect((await pool.call('inspect')).volumes).to.have.length(1);
  });
});
