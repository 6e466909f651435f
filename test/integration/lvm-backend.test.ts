import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { setTimeout } from 'node:timers/promises';
import { expect } from 'chai';
import type { BlankRequest, CreateRequest } from '../../src/storage/backend.ts';
import type { DiscoveryScope, PoolConfig } from '../../src/storage/config.ts';
import { DiscoveryBackend } from '../../src/storage/discovery/index.ts';
import { Host } from '../../src/storage/host/host.ts';
import { whyUnreachable, type PoolPresent } from '../../src/storage/inventory.ts';
import { volumeName } from '../../src/storage/lvm/group/tags.ts';
import { toolVersions } from '../../src/storage/lvm/host-checks.ts';
import { VolumeGroup as SharedGroup } from '../../src/storage/lvm/group/volume-group.ts';
import { LvmBackend } from '../../src/storage/lvm/index.ts';
import { present } from '../lab/backend.ts';
import { LISTING, LvmFaults } from '../lab/faults.ts';
import { restoreLayouts } from '../lab/raid-layouts.ts';
import { requireRoot } from '../lab/root.ts';
import { VolumeGroup } from '../lab/volume-group.ts';
import { eventually } from '../lab/wait.ts';

const Mi = 2 ** 20;

describe('the LVM backend on real lvm2', function () {
  this.timeout(120_000);
  const originalEnv = { ...process.env };
  let group: VolumeGroup, faults: LvmFaults, host: Host, backend: LvmBackend, identity: string;

  const newHost = (commandTimeoutMs = 30_000) => new Host({ nsenter: false, metadataOnly: true, commandTimeoutMs });
  const pool = (config: Partial<PoolConfig> = {}, on = host) =>
    new LvmBackend(on, { name: 'default', reserveBytes: 0, wipe: 'Zero', lvm: { volumeGroup: 'data' }, ...config });
  const request = (fields = {}): BlankRequest => {
    const key = crypto.randomUUID();
    const shape = { kind: 'Blank', sizeBytes: 8 * Mi, volumeMode: 'Filesystem', fsType: 'ext4' } as const;
    const options = { mkfsOptions: [], encrypted: false, claim: undefined };
    return {
      poolIdentity: identity,
      key,
      owner: { kind: 'LocalVolume', uid: key, name: 'db-0' },
      ...shape,
      ...options,
      ...fields,
    };
  };
  const inspect = async (of = backend) => {
    const inventory = await of.inspect();
    expect(inventory.present).to.equal(true);
    return inventory as PoolPresent;
  };
  const made = async (fields = {}) => {
    const volume = request(fields);
    await backend.create(volume);
    return { ...volume, lv: `data/${volumeName(volume.key)}` };
  };
  const destroy = (volume: CreateRequest) => backend.destroyStep(volume, volume.owner.uid);
  const refuses = async (action: Promise<unknown>, reason: string, message = /./) => {
    const error = await action.then(
      () => expect.fail(`expected ${reason}`),
      (thrown) => thrown,
    );
    expect(error.reason, error.message).to.equal(reason);
    expect(error.message).to.match(message);
  };
  const handMade = (name: string, tags: string[] = []) =>
    group.lvm('lvcreate', '-an', '-Zn', '-L4m', '-n', name, ...tags.flatMap((tag) => ['--addtag', tag]), 'data');
  const struck = async () => {
    while ((await faults.struck()).length === 0) await setTimeout(10);
  };

  before(function () {
    requireRoot(this);
  });

  beforeEach(async () => {
    group = await VolumeGroup.create({ sizeBytes: 1024 * Mi });
    faults = await LvmFaults.create();
    Object.assign(process.env, group.env, faults.env);
    identity = await group.uuid();
    host = newHost();
    backend = pool();
  });

  afterEach(async () => {
    delete process.env.LVM_SYSTEM_DIR;
    Object.assign(process.env, originalEnv);
    await faults.remove();
    await group.remove();
  });

  describe('a volume', () => {
    it('is created, grown, handed over and destroyed, each idempotently', async () => {
      const volume = await made({
        sizeBytes: 5 * Mi,
        owner: { kind: 'LocalVolume', uid: 'first', name: 'n'.repeat(253) },
      });
      await backend.create(volume);
      expect((await inspect()).volumes).to.deep.equal([
        {
          ...{ poolIdentity: identity, key: volume.key, poolName: 'default', owner: volume.owner, state: 'ready' },
          ...{ sizeBytes: 8 * Mi, path: `/dev/${volume.lv}`, volumeMode: 'Filesystem', fsType: 'ext4' },
          ...{ active: true, sizeEnforced: true, holders: undefined, nestedMounts: [] },
        },
      ]);
      for (const size of [17 * Mi, 17 * Mi, Mi]) await backend.grow(volume, 'first', size);
      const owner = { kind: 'LocalVolume', uid: 'second', name: 'restored' } as const;
      for (let i = 0; i < 2; i++) await pool({ name: 'other' }).changeOwner(volume, 'first', owner);
      expect((await inspect()).volumes[0]).to.deep.include({ sizeBytes: 20 * Mi, owner, poolName: 'other' });
      for (let i = 0; i < 2; i++) expect(await backend.destroyStep(volume, 'second')).to.deep.equal({ done: true });
      expect(await group.volumes()).to.deep.equal([]);
    });

    it('is raised to the minimum of xfs, but not when it is a raw block volume', async () => {
      await made({ fsType: 'xfs', sizeBytes: 100 * Mi });
      await made({ fsType: 'xfs', sizeBytes: 100 * Mi, volumeMode: 'Block' });
      expect((await inspect()).volumes.map((v) => [v.fsType, v.sizeBytes / Mi])).to.have.deep.members([
        ['xfs', 300],
        [undefined, 100],
      ]);
    });

    it('has its tags from the first command, and is finished after a failure', async () => {
      const volume = request();
      await faults.inject('lvcreate', 'fail-after', { once: true });
      await refuses(backend.create(volume), 'CommandFailed');
      expect((await inspect()).volumes[0]).to.deep.include({ state: 'preparing', owner: volume.owner });
      await refuses(backend.changeOwner(volume, volume.key, { uid: 'x', name: 'x' }), 'WrongState');
      await backend.create(volume);
      expect((await inspect()).volumes.map((v) => v.state)).to.deep.equal(['ready']);
    });

    it('is listed anew once it is ready, if the last listing caught it open', async () => {
      await faults.inject('lvchange', 'hang');
      const making = made();
      await struck();
      const shared = SharedGroup.named(host, 'data');
      // Without device-mapper nothing can hold it open, as mkfs would.
      shared.amend(shared.latest!.volumes[0]!.uuid, { open: true });
      await faults.clear();
      await making;
      expect(shared.latest!.volumes[0]!.open).not.to.equal(true);
    });

    it('cannot be attached, grown or made again once its destruction has begun', async () => {
      const volume = await made();
      await faults.inject('lvremove', 'fail', { once: true });
      await refuses(destroy(volume), 'CommandFailed', /Injected/);
      await refuses(backend.create(volume), 'WrongState', /destroying/);
      await refuses(backend.grow(volume, volume.key, 99 * Mi), 'WrongState');
      await refuses(backend.changeOwner(volume, volume.key, { uid: 'x', name: 'x' }), 'WrongState');
      expect(await destroy(volume)).to.deep.equal({ done: true });
    });

    it('is refused, with nothing allocated, for a request that cannot be served', async () => {
      const source = await made();
      await refuses(backend.create(request({ mkfsOptions: ['-d', '/etc'] })), 'Unsupported', /"-d"/);
      await refuses(backend.create(request({ key: '../x' })), 'Unsupported', /id/);
      await refuses(backend.create(request({ sizeBytes: 0 })), 'Unsupported');
      await refuses(backend.create(request({ sizeBytes: 2 ** 63 })), 'NoRoom');
      await refuses(backend.create(request({ kind: 'Clone', source })), 'Unsupported', /thick/);
      await refuses(pool({ lvm: { volumeGroup: '--help' } }).inspect(), 'Unsupported', /not a valid name/);
      expect(await group.volumes()).to.have.length(1);
    });
  });

  describe('ownership', () => {
    const untouchable = async (volume: CreateRequest, problem: RegExp) => {
      const before = await group.volumes();
      const { volumes, unreadable } = await inspect();
      expect(volumes).to.deep.equal([]);
      expect(unreadable.map(({ key }) => key)).to.deep.equal([volume.key]);
      await refuses(destroy(volume), 'NotOwner', problem);
      await refuses(backend.create(volume), 'NotOwner', problem);
      await refuses(backend.grow(volume, volume.key, 99 * Mi), 'NotOwner', problem);
      expect(await group.volumes()).to.deep.equal(before);
    };

    it('refuses every change by another owner', async () => {
      const volume = await made();
      const stranger = { uid: 'stranger', name: 'db-0' };
      await refuses(backend.destroyStep(volume, stranger.uid), 'NotOwner');
      await refuses(backend.grow(volume, stranger.uid, 99 * Mi), 'NotOwner');
      await refuses(backend.create({ ...volume, owner: stranger }), 'NotOwner');
      await refuses(backend.changeOwner(volume, 'other', stranger), 'NotOwner');
    });

    it('leaves alone a foreign LV with our name, and does not list other foreign ones', async () => {
      const volume = request();
      await handMade('home');
      await handMade(volumeName(volume.key));
      await untouchable(volume, /lacks our tags/);
    });

    it('leaves alone tags of a later version', async () => {
      const volume = await made();
      const version = 'localvolume.io/version';
      await group.lvm('lvchange', '--deltag', `${version}=1`, '--addtag', `${version}=2`, volume.lv);
      await untouchable(volume, /version 2/);
    });

    it('leaves alone an unknown tag that must be understood', async () => {
      const volume = await made();
      await group.lvm('lvchange', '--addtag', 'localvolume.io/fenced=true', volume.lv);
      await untouchable(volume, /needs a newer release.*fenced/);
    });

    it('ignores and keeps an optional tag, until the LV is handed back', async () => {
      const optional = 'optional.localvolume.io/scrubbed=never';
      await handMade('home');
      const volume = { ...request(), name: 'home', leastBytes: 1 };
      await backend.capabilities.imports.importVolume(volume);
      await group.lvm('lvchange', '--addtag', optional, 'data/home');
      await backend.changeOwner(volume, volume.key, { uid: 'second', name: 'restored' });
      expect((await group.volumes())[0]!.tags).to.include.members([optional, 'localvolume.io/owner=second']);
      await backend.capabilities.imports.undoImport(volume, 'second');
      expect((await group.volumes())[0]!.tags).to.deep.equal([]);
    });

    it('does not take a renamed LV for absent', async () => {
      const volume = await made();
      await group.lvm('lvrename', volume.lv, 'mine');
      await untouchable(volume, /renamed/);
    });

    it('destroys the original but never a copy with the same tags, even under its name', async () => {
      const volume = await made();
      await handMade('copy', (await group.volumes())[0]!.tags);
      expect(await destroy(volume)).to.deep.equal({ done: true });
      expect((await group.volumes()).map(({ name }) => name)).to.deep.equal(['copy']);
      await group.lvm('lvrename', 'data/copy', volume.lv);
      await untouchable(volume, /copied/);
    });

    it('lets LVM refuse a removal when the owner changed after the last listing', async () => {
      const volume = await made();
      await faults.inject('lvremove', 'hang');
      const step = refuses(destroy(volume), 'CommandFailed', /did not remove/);
      await struck();
      const owner = 'localvolume.io/owner';
      await group.lvm('lvchange', '--deltag', `${owner}=${volume.key}`, '--addtag', `${owner}=other`, volume.lv);
      await faults.clear();
      await step;
      expect(await group.volumes()).to.have.length(1);
    });
  });

  describe('importing', () => {
    const wanted = (name: string, fields = {}) => ({ ...request(), name, leastBytes: 1, ...fields });

    it('changes only our tags, and takes them off again', async () => {
      await handMade('home', ['backup=daily']);
      const before = await group.volumes();
      const volume = wanted('home');
      await backend.capabilities.imports.importVolume(volume);
      await backend.capabilities.imports.importVolume(volume);
      expect((await inspect()).volumes[0]).to.include({ importedName: 'home', path: '/dev/data/home', state: 'ready' });
      await refuses(backend.capabilities.imports.undoImport(volume, 'stranger'), 'NotOwner');
      await backend.capabilities.imports.undoImport(volume, volume.key);
      expect(await group.volumes()).to.deep.equal(before);
    });

    it('refuses an LV that is ours, too small, read-only or skipped at boot', async () => {
      const native = await made();
      await Promise.all(['small', 'frozen', 'skipped'].map((name) => handMade(name)));
      await group.lvm('lvchange', '--permission', 'r', 'data/frozen');
      await group.lvm('lvchange', '--setactivationskip', 'y', 'data/skipped');
      const before = await group.volumes();
      await refuses(
        backend.capabilities.imports.importVolume(wanted(volumeName(native.key))),
        'NotOwner',
        /belongs to db-0/,
      );
      await refuses(backend.capabilities.imports.undoImport(native, native.key), 'Unsupported', /was not imported/);
      await refuses(
        backend.capabilities.imports.importVolume(wanted('small', { leastBytes: 5 * Mi })),
        'Unsupported',
        /less than/,
      );
      await refuses(
        backend.capabilities.imports.importVolume(wanted('frozen')),
        'Unsupported',
        /--permission rw data\/frozen/,
      );
      await refuses(
        backend.capabilities.imports.importVolume(wanted('skipped')),
        'Unsupported',
        /--setactivationskip n/,
      );
      await refuses(
        backend.capabilities.imports.importVolume(wanted('small', { poolIdentity: 'other' })),
        'PoolMissing',
      );
      await refuses(backend.capabilities.imports.importVolume(wanted('--all')), 'Unsupported', /not a valid name/);
      expect(await group.volumes()).to.deep.equal(before);
    });

    it('lets LVM refuse the slower of two imports', async () => {
      await handMade('home');
      const [slow, fast] = [wanted('home'), wanted('home')];
      await faults.inject('lvchange', 'hang', { matching: slow.key });
      const late = refuses(backend.capabilities.imports.importVolume(slow), 'CommandFailed', /did not tag/);
      await struck();
      await backend.capabilities.imports.importVolume(fast);
      await faults.clear();
      await late;
      expect((await inspect()).volumes.map(({ key }) => key)).to.deep.equal([fast.key]);
    });

    it('does not take an imported LV that was renamed for absent', async () => {
      await handMade('home');
      const volume = wanted('home');
      await backend.capabilities.imports.importVolume(volume);
      await group.lvm('lvrename', 'data/home', 'away');
      await refuses(backend.destroyStep(volume, volume.key), 'NotOwner', /lvrename it back to home/);
    });
  });

  describe('a group that is not as recorded', () => {
    it('is absent while hidden or renamed, which finishes no deletion', async () => {
      const volume = await made();
      await group.hideDisk();
      expect(await backend.inspect()).to.include({ present: false });
      await refuses(destroy(volume), 'PoolMissing');
      await group.showDisk();
      await group.lvm('vgrename', 'data', 'elsewhere');
      await refuses(destroy(volume), 'PoolMissing', /renamed/);
    });

    it('gets no empty replacement on a new disk', async () => {
      const volume = await made();
      await group.replaceDisk();
      await refuses(backend.create(volume), 'PoolMissing', /UUID/);
      await refuses(destroy(volume), 'PoolMissing', /UUID/);
      expect(await group.volumes()).to.deep.equal([]);
    });

    it('is unknown while two groups share the name, and neither is known', async () => {
      const volume = await made();
      await group.system.setVisible(await group.replaceDisk(), true);
      backend = pool({}, newHost());
      await refuses(backend.inspect(), 'CommandFailed', /Several volume groups are named data/);
      await refuses(destroy(volume), 'CommandFailed', /hide the others/);
    });

    it('is not changed while a disk is missing, and names the volumes that it lost', async () => {
      const whole = await made({ sizeBytes: 1024 * Mi });
      const second = await group.system.addDisk(128 * Mi);
      await group.lvm('vgextend', 'data', second.device);
      const lost = await made();
      await group.system.setVisible(second, false);
      const { problem, availableBytes, volumes } = await inspect();
      expect(problem).to.include(`missing 1 of its disks: ${second.device}.`);
      expect(volumes.map(whyUnreachable).join()).to.include(second.device);
      expect((await inspect(pool({}, newHost()))).problem, 'after a restart').to.include(`(once ${second.device})`);
      expect(availableBytes).to.equal(0);
      expect(volumes.filter((v) => v.fault?.kind === 'Away').map((v) => v.key)).to.deep.equal([lost.key]);
      for (const volume of [whole, lost]) await refuses(destroy(volume), 'PoolMissing');
      await refuses(backend.create(request()), 'PoolMissing');
    });

    it('counts a RAID volume as lost only when it has lost more legs than it can spare', async () => {
      const disks = await restoreLayouts(group);
      const thin = pool({ lvm: { volumeGroup: 'data', thin: { name: 'pool', overcommitPercent: 100 } } });
      for (const name of ['linear', 'mirror', 'raid0', 'raid1', 'raid10', 'raid5', 'raid6', 'thin']) {
        await (name === 'thin' ? thin : backend).capabilities.imports.importVolume({
          ...request(),
          name,
          leastBytes: 1,
        });
      }
      const lostWithout = async (...hidden: number[]) => {
        for (const [index, disk] of disks.entries()) await group.system.setVisible(disk, !hidden.includes(index));
        const lost = (await inspect()).volumes.filter((v) => v.fault?.kind === 'Away');
        return lost
          .map((v) => v.importedName)
          .sort()
          .join(' ');
      };
      expect(await lostWithout(0)).to.equal('linear raid0');
      expect((await inspect()).problem).to.match(/working with a RAID leg missing: .*data\/raid1\b/);
      expect(await lostWithout(0, 2)).to.equal('linear raid0 raid5');
      expect(await lostWithout(0, 1)).to.equal('linear mirror raid0 raid1 raid10 raid5 thin');
      expect(await lostWithout(1, 2, 4)).to.equal('raid0 raid5 raid6');
    });

    for (const fault of ['fail', 'garbage', 'fail-after'] as const) {
      it(`proves nothing when its listing meets the fault "${fault}"`, async () => {
        await faults.inject(LISTING, fault);
        await refuses(backend.inspect(), 'CommandFailed');
        await refuses(destroy(request()), 'CommandFailed');
      });
    }
  });

  describe('room', () => {
    it('keeps the reserve under concurrent creates from two pools', async () => {
      const pools = ['a', 'b'].map((name) => pool({ name, reserveBytes: 524 * Mi }));
      const results = await Promise.allSettled(
        Array.from({ length: 12 }, async (_, i) => {
          await setTimeout(i * 5);
          await pools[i % 2]!.create(request({ sizeBytes: 100 * Mi }));
        }),
      );
      expect(results.flatMap((r) => (r.status === 'rejected' ? r.reason.reason : []))).to.deep.equal(
        Array(7).fill('NoRoom'),
      );
      const { availableBytes, volumes } = await inspect(pools[0]);
      expect(availableBytes).to.equal(0);
      await refuses(pools[0]!.grow(volumes[0]!, volumes[0]!.owner.uid, 104 * Mi), 'NoRoom', /0Mi left, and 4Mi/);
    });

    it('refuses new volumes while a tiny metadata area can still take every deletion', async () => {
      const tiny = await group.system.createGroup({ name: 'tiny', metadataBytes: 32 * 1024 });
      backend = pool({ lvm: { volumeGroup: 'tiny' } });
      identity = await tiny.uuid();
      const owner = { uid: 'uid', name: 'n'.repeat(253) };
      const volumes: CreateRequest[] = [];
      const fill = async () => {
        for (let i = 0; i < 100; i++) volumes.push(await made({ owner }));
      };
      await refuses(fill(), 'NoRoom', /metadata area/);
      expect(volumes.length).to.be.above(10);
      await Promise.all(volumes.map(destroy));
      expect(await tiny.volumes()).to.deep.equal([]);
    });

    it('stripes, and offers only what the stripes can use', async () => {
      backend = pool({ lvm: { volumeGroup: 'data', stripes: 2 } });
      await refuses(backend.create(request()), 'NoRoom', /2 stripes need as many disks/);
      await group.lvm('vgextend', 'data', (await group.system.addDisk(101 * Mi)).device);
      expect((await inspect()).largestVolumeBytes).to.equal(200 * Mi);
      const volume = await made({ sizeBytes: 9 * Mi });
      await backend.grow(volume, volume.key, 200 * Mi);
      expect((await group.lvm('lvs', '--noheadings', '-o', 'stripes', volume.lv)).trim()).to.equal('2');
      expect((await inspect()).availableBytes).to.equal(0);
    });
  });

  describe('commands', () => {
    it('are few for many volumes at once, and leave no archive', async () => {
      const archive = () => readdir(`${group.system.directory}/archive`);
      await handMade('archived');
      await group.lvm('lvremove', 'data/archived');
      const archived = await archive();
      const volumes = await Promise.all(Array.from({ length: 40 }, () => made()));
      await faults.forgetCommands();
      expect((await inspect()).volumes).to.have.length(40);
      expect(await faults.commands()).to.have.length(1);
      await Promise.all(volumes.map(destroy));
      expect((await faults.commands()).length).to.be.below(10);
      expect(await group.volumes()).to.deep.equal([]);
      expect(await archive()).to.deep.equal(archived);
    });

    it('that hang meet their deadline together, and hold up no other group', async () => {
      const other = await group.system.createGroup({ name: 'other' });
      const poolIdentity = await other.uuid();
      const impatient = newHost(2000);
      await faults.inject('lvcreate', 'hang', { matching: identity });
      let hung = 20;
      const stuck = Array.from({ length: hung }, () =>
        refuses(pool({}, impatient).create(request()), 'CommandTimedOut').then(() => hung--),
      );
      await struck();
      await pool({ lvm: { volumeGroup: 'other' } }, impatient).create(request({ poolIdentity }));
      expect(hung).to.equal(20);
      await Promise.all(stuck);
      expect(await faults.struck()).to.have.length(4);
      await faults.clear();
      expect((await inspect(pool({}, impatient))).availableBytes).to.equal(1024 * Mi);
    });

    /** From now on, `subcommand` runs and prints as ever, and then runs `epilogue`. */
    const endWith = async (subcommand: string, epilogue: string) => {
      const directory = await mkdtemp(`${faults.directory}/late-`);
      const script = `#!/bin/sh\n${faults.directory}/lvm "$@" || exit\n[ "$1" = ${subcommand} ] || exit 0\n${epilogue}\n`;
      await writeFile(`${directory}/lvm`, script, { mode: 0o755 });
      process.env.PATH = `${directory}:${faults.env.PATH}`;
    };

    it('that fail after their last line count as failed, and their work is found at the next try', async () => {
      const volume = request();
      const attempts = [
        [LISTING, () => backend.inspect()],
        [LISTING, () => backend.create(request())],
        ['lvcreate', () => backend.create(request())],
        ['lvchange', () => backend.create(volume)],
        ['lvextend', () => backend.grow(volume, volume.key, 16 * Mi)],
        ['lvremove', () => destroy(volume)],
      ] as const;
      for (const [subcommand, attempt] of attempts) {
        await endWith(subcommand, 'echo Failed late. >&2; exit 5');
        await refuses(attempt(), 'CommandFailed', /Failed late/);
      }
      expect(await destroy(volume)).to.deep.equal({ done: true });
    });

    it('that make a volume follow each other before they have exited, and the volume waits for them all', async () => {
      const gate = `${faults.directory}/gate`;
      await endWith('lvcreate', `while [ -d ${gate} ]; do sleep 0.05; done`);
      await mkdir(gate);
      let isMade = false;
      const making = backend.create(request()).then(() => (isMade = true));
      await eventually(async () => expect((await inspect()).volumes.map(({ state }) => state)).to.eql(['ready']));
      expect(isMade).to.equal(false);
      await rm(gate, { recursive: true });
      await making;
    });

    it('that cannot write the metadata backup are reported until one can', async () => {
      const backup = `${group.system.directory}/backup/data`;
      await rm(backup);
      await mkdir(`${backup}/in-the-way`, { recursive: true });
      await made();
      expect((await inspect()).problem).to.match(/could not back up the metadata of volume group data/);
      await rm(backup, { recursive: true });
      await made();
      expect((await inspect()).problem).to.equal(undefined);
    });

    it('that are running end before the host has stopped, and no other starts', async () => {
      await faults.inject('lvcreate', 'hang');
      void backend.create(request());
      await struck();
      const stopped = host.stop().then(() => group.volumes());
      await faults.forgetCommands();
      await faults.clear();
      expect(await stopped).to.have.length(1);
      expect((await faults.commands()).filter((line) => line.startsWith(LISTING))).to.deep.equal([]);
    });

    it('report the host', async () => {
      expect((await toolVersions(host)).lvm).to.match(/^2\.\d+\.\d+$/);
      expect(await backend.failedChecks()).to.deep.equal([]);
      await faults.inject('version', 'fail');
      expect((await backend.failedChecks()).map(({ name }) => name)).to.deep.equal(['lvm']);
    });
  });

  describe('lvm.devices', () => {
    let links: string;
    const disk = async (name: string) => {
      const { device } = await group.system.addDisk(128 * Mi);
      await symlink(device, `${links}/${name}`);
      return device;
    };
    const verdicts = async () =>
      Object.fromEntries((await backend.inspect()).disks.map((d) => [d.name.split('/').pop(), d.reason ?? d.state]));

    beforeEach(async () => {
      links = await mkdtemp('/dev/localvolume-test-');
      backend = pool({ lvm: { volumeGroup: 'built', devices: [`${links}/*`] } });
    });
    afterEach(() => rm(links, { recursive: true }));

    it('builds a group from the blank disks alone, and says why it left the others', async () => {
      await symlink(await disk('a'), `${links}/a2`);
      await disk('b');
      execFileSync('mkfs.ext4', ['-q', await disk('used')]);
      await symlink(group.disk.device, `${links}/member`);
      await symlink('/dev/null', `${links}/null`);
      expect(await verdicts()).to.deep.equal({
        a: 'Offered',
        a2: `it is another name for ${links}/a`,
        b: 'Offered',
        member: 'it has a signature: LVM2_member',
        null: 'it is not a block device',
        used: 'it has a signature: ext4',
      });
      await Promise.all([backend.setUp(), backend.setUp()]);
      expect(await verdicts()).to.include({ a: 'Taken', b: 'Taken' });
      expect((await group.lvm('vgs', '--noheadings', '-o', 'pv_count', 'built')).trim()).to.equal('2');
    });

    it('finishes an interrupted build, but takes no disk that someone else labelled', async () => {
      await disk('ours');
      await group.lvm('pvcreate', await disk('theirs'));
      await faults.inject('vgcreate', 'fail', { once: true });
      await refuses(backend.setUp(), 'CommandFailed', /Injected/);
      await backend.setUp();
      expect(await verdicts()).to.include({ ours: 'Taken' });
      expect((await group.lvm('vgs', '--noheadings', '-o', 'pv_count', 'built')).trim()).to.equal('1');
      await group.lvm('vgrename', 'built', 'renamed');
      expect(await verdicts()).to.include({ ours: 'it has a signature: LVM2_member' });
    });

    it("builds no second group while the first one's disk is in view but hidden from LVM", async () => {
      const old = await group.system.createGroup({ name: 'built' });
      await symlink(old.disk.device, `${links}/old`);
      await old.hideDisk();
      await disk('spare');
      await refuses(backend.setUp(), 'PoolMissing', /may hold the old group/);
      expect(await verdicts()).to.include({ spare: 'Offered' });
    });

    describe('beside a discovery pool', () => {
      let path: string, scope: DiscoveryScope, discovery: DiscoveryBackend, wanted: CreateRequest;
      const restart = () => {
        host = new Host({ ...host.options, discovery: () => scope });
        backend = pool({ lvm: { volumeGroup: 'built', devices: [`${links}/*`] } });
        discovery = new DiscoveryBackend(host, { name: 'disks', reserveBytes: 0, wipe: 'Zero', discovery: { path } });
      };
      const afterSetUp = async () => {
        restart();
        await backend.setUp();
        return verdicts();
      };

      beforeEach(async () => {
        path = `${group.system.directory}/disks`;
        await mkdir(path);
        scope = { pools: [{ name: 'disks', path, hasVolumes: false }], devices: [] };
        restart();
        wanted = request({
          poolIdentity: (await present(discovery)).identity,
          kind: 'Disk',
          volumeMode: 'Block',
          disk: 'raw',
        });
      });
      afterEach(() => rm(`/dev/disk/by-localvolume/${wanted.poolIdentity}-${wanted.key}`, { force: true }));

      it('leaves its entries to it, even before it is set up', async () => {
        await rm(`${path}/.localvolume`, { recursive: true });
        await symlink(await disk('a'), `${path}/raw`);
        await disk('b');
        expect(await afterSetUp()).to.include({ b: 'Taken' });
        expect((await present(discovery)).disks[0]).to.include({ name: 'raw', state: 'Offered' });
      });

      it('takes no disk of its volumes after a restart, whichever evidence is left', async () => {
        await symlink(await disk('a'), `${path}/raw`);
        await discovery.create(wanted);
        const published = { volumeName: 'db-0', path: (await present(discovery)).volumes[0]!.path };
        await rm(`${path}/raw`);
        expect((await afterSetUp()).a).to.equal('it belongs to volume db-0 of discovery pool disks');
        await writeFile(`${path}/.localvolume/${wanted.poolIdentity}/${wanted.key}.json`, '{');
        expect((await afterSetUp()).a).to.match(/may belong to discovery pool disks/);
        await rename(path, `${path}-unmounted`);
        scope.pools[0]!.hasVolumes = true;
        expect((await afterSetUp()).a).to.match(/may belong to discovery pool disks.*does not exist/);
        scope = { pools: [], devices: [published] };
        expect((await afterSetUp()).a).to.equal('it is published as volume db-0');
        scope = { pools: [{ name: 'disks', path, hasVolumes: false }], devices: [] };
        expect((await afterSetUp()).a).to.equal('Taken');
      });

      it('keeps a disk that it has begun to take from an entry that appears meanwhile', async () => {
        const device = await disk('a');
        await faults.inject('pvcreate', 'hang');
        const built = backend.setUp();
        await struck();
        await symlink(device, `${path}/raw`);
        const { deviceLocks } = host.state;
        const lock = deviceLocks.run.bind(deviceLocks);
        // pvcreate goes on only if the discovery pool has to wait for the device.
        deviceLocks.run = (key, work) => {
          const waiting = setImmediate(() => void faults.clear());
          return lock(key, () => {
            clearImmediate(waiting);
            return work();
          });
        };
        await refuses(
          discovery.create(wanted).finally(() => faults.clear()),
          'NoRoom',
          /LVM2_member/,
        );
        await built;
        expect(await verdicts()).to.deep.equal({ a: 'Taken' });
      });
    });

    it('refuses a name that a reboot can change', async () => {
      const device = await disk('a');
      backend = pool({ lvm: { volumeGroup: 'built', devices: [device] } });
      await backend.setUp();
      expect(Object.values(await verdicts())[0]).to.match(/can change at a reboot/);
    });

    it('builds nothing while it is unknown whether the group exists', async () => {
      await disk('a');
      await faults.inject(LISTING, 'fail');
      await refuses(backend.setUp(), 'CommandFailed');
      await faults.clear();
      expect(await verdicts()).to.deep.equal({ a: 'Offered' });
      expect(existsSync(`${group.system.directory}/backup/built`)).to.equal(false);
    });
  });
});
