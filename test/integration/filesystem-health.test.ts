import { expect } from 'chai';
import * as fs from 'node:fs';
import { filesystemFinding } from '../../src/agent/space/findings.ts';
import { probeFilesystems } from '../../src/storage/filesystem/health.ts';
import { Host } from '../../src/storage/host/host.ts';
import { Scratch } from '../lab/filesystem.ts';
import { run } from '../lab/process.ts';
import { requireRoot } from '../lab/root.ts';

const MiB = 2 ** 20;

describe("the filesystem on a volume's device", () => {
  const host = new Host({ nsenter: false, metadataOnly: false, commandTimeoutMs: 60_000 });
  let scratch: Scratch;
  before(async function () {
    requireRoot(this);
    scratch = await Scratch.create();
  });
  after(() => scratch?.remove());

  /** A volume's path is a link to its device, as that of an LV is. */
  async function mounted(name, fsType, sizeBytes?) {
    const filesystem = await scratch.filesystem(name, fsType, sizeBytes);
    const path = `${scratch.path}/${name}-lv`;
    fs.symlinkSync(filesystem.disk.device, path);
    const reason = async () => {
      const examine = await probeFilesystems(host, name);
      return filesystemFinding(await examine({ path, fsType } as never)).reason;
    };
    expect(await reason()).to.equal('Writable');
    return { filesystem, reason };
  }

  for (const fsType of ['ext4', 'xfs']) {
    it(`is full when ${fsType} has no room for another WAL segment, and unknown once it is unmounted`, async () => {
      const { filesystem, reason } = await mounted(`full-${fsType}`, fsType, 400 * MiB);
      const { bavail, bsize } = fs.statfsSync(filesystem.path);
      await run('fallocate', ['--length', String(bavail * bsize - 15 * MiB), `${filesystem.path}/table`]);
      expect(await reason()).to.equal('FilesystemFull');
      await filesystem.unmountEverywhere();
      expect(await reason()).to.equal('NotMounted');
      await run('mount', ['--read-only', filesystem.disk.device, filesystem.path]);
      expect(await reason(), 'nobody means to write to it').to.equal('NotMounted');
    });
  }

  it('has failed when xfs has shut down, until it is mounted anew', async () => {
    const { filesystem, reason } = await mounted('shut-down', 'xfs');
    await run('xfs_io', ['-x', '-c', 'shutdown', filesystem.path]);
    expect(await reason()).to.equal('FilesystemFailed');
    await filesystem.unmountEverywhere();
    await filesystem.mount();
    expect(await reason()).to.equal('Writable');
  });
});
