import { expect } from 'chai';
import type { Json } from '../../lab/api.ts';
import { refused } from '../../lab/backend.ts';
import { Vm } from '../../lab/vm/vm.ts';
import { callDriver, startDriver } from '../support/driver.ts';
import { CHECKSUM, scribble, until } from '../../lab/vm/pair.ts';

const Mi = 2 ** 20;
const DISKS = '/dev/disk/by-id/virtio-';

describe("a move's steps on one real kernel:", () => {
  let vm: Vm;
  let port = 7000;

  async function openPool(lvm: Json) {
    const pool = { name: lvm.volumeGroup, reserveBytes: 0, wipe: 'Signatures', lvm };
    const call = (method: string, ...args) => callDriver(vm, port, { pool, method, args });
    await call('setUp');
    const { identity } = await call('inspect');
    return {
      call,
      stored: async ({ key }) => (await call('inspect')).volumes.find((volume) => volume.key === key),
      async create(sizeMi: number, fields = {}) {
        const key = crypto.randomUUID();
        const ref = { poolIdentity: identity, key, ownerUID: key };
        const shape = {
          kind: 'Blank',
          sizeBytes: sizeMi * Mi,
          volumeMode: 'Filesystem',
          fsType: 'ext4',
          mkfsOptions: [],
          ...fields,
        };
        await call('create', { ...ref, owner: { uid: key, name: 'test' }, ...shape });
        const device = `/dev/${lvm.volumeGroup}/localvolume-${key}`;
        return { ...ref, device, sh: (script: string) => vm.sh(`device=${device}\n${script}`) };
      },
    };
  }
  type Pool = Awaited<ReturnType<typeof openPool>>;
  let thin: Pool;

  before(async () => {
    vm = await Vm.start({ disks: { thin: '1G', one: '128M', two: '128M', three: '128M', four: '128M' } });
    await startDriver(vm, port);
    thin = await openPool({
      volumeGroup: 'sparse',
      devices: [`${DISKS}thin`],
      thin: { name: 'thin', overcommitPercent: 1000 },
    });
  });
  after(() => vm?.stop());

  describe('the trial mount of a copy', () => {
    const LEFT = 'dmsetup ls --target snapshot; losetup --all; ls -A /run/localvolume/trials';

    it('refuses an xfs with a feature that the kernel lacks, or has only for reading', async () => {
      const copy = await thin.create(300, { fsType: 'xfs', kind: 'Incoming' });
      const setField = (field: string, value: string) =>
        copy.sh(`xfs_db -x -c 'sb 0' -c 'write -d ${field} ${value}' $device`);
      await copy.sh('mkfs.xfs -q $device');
      await thin.call('tryMount', copy, 'ReadWrite');
      const [, readOnlyFeatures] = (await copy.sh("xfs_db -r -c 'sb 0' -c 'print features_ro_compat' $device")).split(
        ' = ',
      );
      await setField('features_ro_compat', String(Number(readOnlyFeatures) | (1 << 20)));
      await thin.call('tryMount', copy, 'ReadOnly');
      await refused(thin.call('tryMount', copy, 'ReadWrite'), 'Unsupported', 'does not mount this xfs filesystem');
      await setField('features_incompat', String(1 << 20));
      await refused(thin.call('tryMount', copy, 'ReadOnly'), 'Unsupported', 'does not mount this xfs filesystem');
      expect(await vm.sh(LEFT)).to.equal('');
    });

    it('replays a journal without writing to the copy', async () => {
      const [source, copy] = [await thin.create(16), await thin.create(16, { kind: 'Incoming' })];
      await source.sh(`mount $device /mnt; echo rows >/mnt/rows; sync /mnt/rows
        dd if=$device of=${copy.device} bs=4M iflag=direct oflag=direct status=none; umount /mnt`);
      expect(await copy.sh('dumpe2fs -h $device')).to.contain('needs_recovery');
      const before = await copy.sh(CHECKSUM);
      await thin.call('tryMount', copy, 'ReadOnly');
      await thin.call('finishIncoming', copy, 'Move');
      await thin.call('tryMount', copy, 'ReadWrite');
      expect(await copy.sh(CHECKSUM)).to.equal(before);
      expect(await vm.sh(LEFT)).to.equal('');
    });

    it('does not keep the copy from being destroyed, if the agent dies meanwhile', async () => {
      const copy = await thin.create(16, { kind: 'Incoming' });
      await copy.sh('mkfs.ext4 -q $device');
      await dieIn('umount', () => thin.call('tryMount', copy, 'ReadWrite'));
      expect(await vm.sh(LEFT)).to.contain(copy.key);
      await until(async () => expect(await thin.call('destroyStep', copy, copy.key)).to.eql({ done: true }));
      expect(await vm.sh(LEFT)).to.equal('');
    });
  });

  /** Puts a script in the place of one of the host's tools, for the length of `work`. */
  async function withTool(name: string, script: string, work: () => Promise<unknown>) {
    await vm.writeFile(`/usr/local/sbin/${name}`, `#!/bin/bash\n${script}\n`);
    await vm.sh(`chmod +x /usr/local/sbin/${name}`);
    await work().finally(() => vm.sh(`rm /usr/local/sbin/${name}`));
  }

  /** Kills the driver when it runs this tool, other than for its version, and starts another. */
  async function dieIn(tool: string, work: () => Promise<unknown>) {
    const script = `[[ $1 == -V ]] && exec /usr/sbin/${tool} -V
      systemctl kill --signal KILL "$(basename "$(tail -1 /proc/self/cgroup)")"`;
    await withTool(tool, script, () => work().then(() => expect.fail('the driver has lived'), String));
    await startDriver(vm, ++port);
  }

  describe('the list of changes', () => {
    const POOL = 'sparse-thin-tpool';
    const isHeld = async () => (await vm.sh(`dmsetup status ${POOL}`)).split(' ')[6] !== '-';
    let volume, base: string;
    const listChanges = () => thin.call('listChanges', volume, { since: base });

    beforeEach(async () => {
      volume = await thin.create(16, { volumeMode: 'Block' });
      await volume.sh(scribble(0, 3));
      base = await thin.call('takeBase', volume, { copy: 'copy' });
      await volume.sh(scribble(1, 1));
    });

    it('is not asked of a thin_delta that is known to miss some', async () => {
      expect(await listChanges()).to.eql([[Mi, Mi]]);
      await withTool('thin_delta', '[[ $1 == -V ]] && echo thin_delta 1.0.4 || exec /usr/sbin/thin_delta "$@"', () =>
        refused(listChanges(), 'Unsupported', '1.0.4 is not known to list every change'),
      );
    });

    it('leaves no snapshot of the metadata, if the agent dies meanwhile and the move is called off', async () => {
      await dieIn('thin_delta', listChanges);
      expect(await isHeld()).to.equal(true);
      await thin.call('dropBases', ['copy']);
      expect(await isHeld()).to.equal(false);
      expect(await vm.sh('lvs --options lv_name,lv_tags sparse')).not.to.match(/metadata-snapshot|localvolume-base/);
    });

    it("waits for another program's snapshot of the metadata, and never releases it", async () => {
      await vm.sh(`dmsetup message ${POOL} 0 reserve_metadata_snap`);
      await refused(listChanges(), 'InUse', 'Another program holds the metadata snapshot');
      await thin.call('dropBases', ['copy']);
      expect(await isHeld()).to.equal(true);
      base = await thin.call('takeBase', volume, { copy: 'copy' });
      const script = `/usr/sbin/dmsetup "$@"; code=$?
        [[ $1 == status ]] && mkdir /run/released 2>/dev/null && /usr/sbin/dmsetup message ${POOL} 0 release_metadata_snap
        exit $code`;
      await withTool('dmsetup', script, async () => expect(await listChanges()).to.eql([]));
      expect(await isHeld()).to.equal(false);
    });
  });

  it('a kept xfs source mounts beside its moved volume once it is recovered', async () => {
    const [source, moved] = [
      await thin.create(300, { fsType: 'xfs' }),
      await thin.create(300, { volumeMode: 'Block' }),
    ];
    await source.sh(`mount $device /mnt; echo rows >/mnt/rows; umount /mnt
      dd if=$device of=${moved.device} bs=1M conv=sparse,fsync status=none`);
    await thin.call('raiseFence', source);
    await thin.call('markMoved', source);
    await moved.sh('mount --mkdir $device /moved');
    await thin.call('liftFence', source);
    expect(await source.sh('mount $device /mnt; cat /mnt/rows /moved/rows; umount /mnt /moved')).to.equal('rows\nrows');
  });

  describe('the fence', () => {
    const WRAPPER = '/usr/local/sbin/lvm';
    const beforeEachCommand = (script: string) =>
      vm.sh(`cat >${WRAPPER}; chmod +x ${WRAPPER}`, { input: `#!/bin/sh\n${script}\nexec /usr/sbin/lvm "$@"` });
    afterEach(() => vm.sh(`rm -f ${WRAPPER} /run/commands`));

    it('is begun under a pod that goes on writing, and completed by one change once that has gone', async () => {
      const volume = await thin.create(16);
      await volume.sh('mount $device /mnt');
      await thin.call('beginFence', volume);
      const begun = (await thin.stored(volume)).fence;
      expect(begun).to.include({ raised: false });
      await volume.sh('test ! -e $device; dd if=/dev/zero of=/mnt/rows count=1 conv=fsync status=none');
      await refused(thin.call('raiseFence', volume), 'InUse');
      await vm.sh('umount /mnt; udevadm settle');
      await beforeEachCommand('echo $1 >>/run/commands; udevadm settle');
      await thin.call('raiseFence', volume);
      expect(await vm.sh('grep -v fullreport /run/commands')).to.equal('lvchange');
      const { fence } = await thin.stored(volume);
      expect([fence.raised, fence.id === begun.id]).to.eql([true, false]);
    });

    it('is not taken for complete if something opens the LV as LVM makes it read-only', async () => {
      const volume = await thin.create(16);
      await thin.call('beginFence', volume);
      const slipIn = `mount -o ro /dev/sparse/fenced-${volume.key} /mnt`;
      await beforeEachCommand(`udevadm settle
        case "$*" in *--permission*) /usr/sbin/lvm "$@" && ${slipIn}; exit ;; esac`);
      await refused(thin.call('raiseFence', volume), 'InUse');
      await vm.sh('umount /mnt');
    });

    it('that was begun is lifted under that pod too', async () => {
      const volume = await thin.create(16);
      await volume.sh('mount $device /mnt');
      await thin.call('beginFence', volume);
      await thin.call('liftFence', volume);
      expect((await thin.stored(volume)).fence).to.equal(undefined);
      await volume.sh('test -b $device; dd if=/dev/zero of=/mnt/rows count=1 conv=fsync status=none; umount /mnt');
    });

    it('leaves a pod that slips in its writes, and is raised once that has gone', async () => {
      const volume = await thin.create(16);
      await beforeEachCommand(`[ $1 != lvrename ] || mount ${volume.device} /mnt`);
      await refused(thin.call('raiseFence', volume), 'InUse');
      expect((await thin.stored(volume)).fence).to.include({ raised: false });
      await vm.sh('dd if=/dev/zero of=/mnt/rows count=1 conv=fsync status=none; umount /mnt');
      await thin.call('raiseFence', volume);
      expect((await thin.stored(volume)).fence).to.include({ raised: true });
    });
  });

  describe('the fence of an LV that LVM will not rename', () => {
    const stateOf = (volume) =>
      volume.sh(
        `if [ ! -e $device ]; then echo gone; elif ${scribble(0, 1)}; then echo writable; else echo read-only; fi`,
      );
    async function raiseLiftAndLeave(pool: Pool, volume) {
      const skipFlag = () => volume.sh('lvs --noheadings --options lv_skip_activation $device');
      const before = await skipFlag();
      await pool.call('raiseFence', volume);
      expect((await pool.stored(volume)).fence).to.include({ raised: true });
      expect(await stateOf(volume)).to.equal('read-only');
      await pool.call('liftFence', volume);
      expect(await stateOf(volume)).to.equal('writable');
      expect(await skipFlag()).to.equal(before);
      await pool.call('raiseFence', volume);
      await pool.call('markMoved', volume);
    }

    it('is raised under a pvmove, which is let finish before the path goes', async () => {
      const pool = await openPool({ volumeGroup: 'moving', devices: [`${DISKS}one`] });
      const volume = await pool.create(16, { volumeMode: 'Block' });
      // The LV stays locked until something polls the pvmove, and this one is ended before it does.
      await vm.sh(`vgextend moving ${DISKS}two
        setsid pvmove --config global/use_lvmpolld=0 --interval +600 ${DISKS}one &>/dev/null &
        until lvs --all moving | grep pvmove0; do sleep 0.2; done; kill $!`);
      await raiseLiftAndLeave(pool, volume);
      expect(await stateOf(volume)).to.equal('read-only');
      await vm.sh('pvmove --interval 1');
      expect((await pool.stored(volume)).fence).to.include({ raised: true, exposed: true });
      await pool.call('markMoved', volume);
      expect(await stateOf(volume)).to.equal('gone');
      await until(async () => expect(await pool.call('destroyStep', volume, volume.key)).to.eql({ done: true }));
    });

    it('is raised in a group that lacks a disk, and nothing brings the path back after the switch', async () => {
      const lvm = { volumeGroup: 'degraded', devices: [`${DISKS}three`, `${DISKS}four`], raid: { level: 'raid1' } };
      const pool = await openPool(lvm);
      const volume = await pool.create(16, { volumeMode: 'Block' });
      await until(async () => expect((await pool.stored(volume)).redundancy.state).to.equal('Redundant'));
      await vm.pull('four');
      await raiseLiftAndLeave(pool, volume);
      await vm.sh('vgchange --activate y degraded');
      await pool.call('activateOwnedVolumes');
      await pool.call('activate', volume);
      expect(await stateOf(volume)).to.equal('gone');
      expect((await pool.stored(volume)).fence).to.include({ raised: true, moved: true });
    });
  });
});
