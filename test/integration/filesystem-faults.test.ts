import { throws } from 'node:assert/strict';
import { expect } from 'chai';
import * as fs from 'node:fs';
import { basename } from 'node:path';
import { claimsOf } from '../lab/claims.ts';
import { cliOf } from '../lab/cli.ts';
import { Scratch } from '../lab/filesystem.ts';
import { condition } from '../lab/objects.ts';
import { run } from '../lab/process.ts';
import { sideBySide } from '../lab/side-by-side.ts';
import { eventually, useLab } from '../lab/use-lab.ts';

const MiB = 2 ** 20;

describe('a filesystem that takes no more writes', () => {
  const lab = useLab({ nodes: ['a'], controller: true, per: 'suite' });
  const { readyVolume, createClaim, volume, volumeOf, untilReason, untilEvent } = claimsOf(lab);
  const cli = cliOf(lab);
  const alongside = sideBySide();
  let scratch: Scratch;
  before(async () => (scratch = await Scratch.create()));
  after(() => scratch?.remove());

  /** A bound directory volume in a pool that has a filesystem to itself. */
  async function directoryVolume(name) {
    const filesystem = await scratch.filesystem(name);
    await lab.addPool(name, { directory: { path: `${filesystem.path}/pool` } });
    await readyVolume(name, { poolName: name, size: '10Mi' });
    await createClaim(name, { volumeName: name, size: '10Mi' });
    return { filesystem, path: (await volumeOf(name)).status.path };
  }

  /** Waits until the volume, the claim's Events, `explain`, `status` and the metric all give this reason. */
  async function untilTold(name, reason, message: RegExp) {
    expect((await untilReason(name, reason, 'FilesystemFault')).message).to.match(message);
    await untilEvent(name, reason, message);
    const { stdout } = await cli.run(['explain', `pvc/${name}`]);
    expect(stdout.replace(/\s+/g, ' ')).to.match(message).and.not.contain('Nothing is broken');
    expect((await cli.run(['status'])).stdout).to.contain(reason);
    const labels = { node: 'a', pool: name, reason };
    expect((await lab.controller.metrics()).value('localvolume_volume_problems', labels)).to.equal(1);
    expect((await volume(name)).status.phase).to.equal('Ready');
  }

  async function untilMended(name) {
    await untilReason(name, 'Writable', 'FilesystemFault');
    const problems = async () => (await lab.controller.metrics()).value('localvolume_volume_problems', { pool: name });
    await eventually(async () => expect(await problems()).to.equal(undefined));
  }

  alongside('is reported when its bytes have run out, until files are deleted', async () => {
    const { path } = await directoryVolume('bytes');
    expect(condition(await volume('bytes'), 'FilesystemFault')).to.equal(undefined);
    throws(() => fs.writeFileSync(`${path}/log`, Buffer.alloc(64 * MiB, 1)), /ENOSPC/);
    await untilTold('bytes', 'FilesystemFull', /is full: less than [\d.]+Mi is free/);
    fs.rmSync(`${path}/log`);
    await untilMended('bytes');
  });

  alongside('is reported when its inodes have run out', async () => {
    const { path } = await directoryVolume('inodes');
    await run('sh', ['-c', 'seq 20000 | xargs touch 2>/dev/null; true'], { cwd: path });
    throws(() => fs.writeFileSync(`${path}/one-more`, ''), /ENOSPC/);
    await untilTold('inodes', 'OutOfInodes', /run out of inodes/);
  });

  alongside('is reported when ext4 has met an error, until it has been checked', async () => {
    const { filesystem, path } = await directoryVolume('errors');
    await run('mount', ['--options', 'remount,errors=remount-ro', filesystem.path]);
    fs.writeFileSync(`/sys/fs/ext4/${basename(filesystem.disk.device)}/trigger_fs_error`, 'a test');
    throws(() => fs.writeFileSync(`${path}/row`, 'lost'), /EROFS|EIO/);
    await untilTold('errors', 'FilesystemFailed', /has met errors since it was last checked/);

    await filesystem.unmountEverywhere();
    await run('sh', ['-c', 'e2fsck -p "$0" || [ $? = 1 ]', filesystem.disk.device]);
    await filesystem.mount();
    await untilMended('errors');
  });
});
