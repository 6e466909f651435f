// Backups and restores beside bare restic, and what a thick LV's snapshot costs its writer.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CHUNK_BYTES } from '../../src/storage/lvm/temporary/classic.ts';
import { startBackups, tenantsOfBackups } from '../lab/backups.ts';
import { claimsOf } from '../lab/claims.ts';
import { Mi, type Lab } from '../lab/lab.ts';
import { run, type Process } from '../lab/process.ts';
import { Vm } from '../lab/vm/vm.ts';
import * as rig from './rig.ts';

const FILE_BYTES = 128 * 1024;
const USUAL_FILES = 2000;

/** Returns the sum of the peaks of a process and of those below it, or 0 if one of them ends meanwhile. */
function peakMiB(pid: number | string): number {
  try {
    const own = Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0) / 1024;
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);
    return children.reduce((sum, child) => sum + peakMiB(child), own);
  } catch {
    return 0;
  }
}

export async function backups(lab: Lab) {
  const parts = await startBackups(lab);
  const tenant = tenantsOfBackups(lab, parts);
  const jobs = { ms: 0, mebibytes: 0 };
  parts.runner.state.onStart = async (_: string, job: Process) => {
    const sampling = setInterval(() => (jobs.mebibytes = Math.max(jobs.mebibytes, peakMiB(job.pid!))), 200);
    const ms = await rig.timed(() => job.exited);
    jobs.ms += ms;
    clearInterval(sampling);
  };
  /** Returns the result of the work, and for how long its Jobs' programs ran. */
  async function measured(work: () => Promise<{ phase; message; bytesRead; bytesAdded }>) {
    Object.assign(jobs, { ms: 0, mebibytes: 0 });
    const status = await work();
    assert.equal(status.phase, 'Succeeded', status.message);
    return { ...status, ...jobs };
  }

  try {
    for (const count of [USUAL_FILES, 10 * USUAL_FILES]) {
      const [db, bare] = [await tenant(`files-${count}`), await parts.store.addBucket(`bare-${count}`)];
      await Promise.all([db.bucket.restic('init'), bare.restic('init')]);
      await claimsOf(lab).createClaim('data', { storageClassName: 'files', size: '4Gi' }, db.where);
      const [path, target] = [await db.pathOf('data'), join(lab.directory, 'bare')];
      const write = (index: number) => {
        mkdirSync(join(path, String(index % 100)), { recursive: true });
        writeFileSync(join(path, `${index % 100}/${index}`), randomBytes(FILE_BYTES));
      };
      for (let index = 0; index < count; index++) write(index);
      await run('sync', []);
      const data = `${count.toLocaleString('en')} files, ${(count * FILE_BYTES) / Mi}Mi`;

      // Like a Job, each bare run begins with an empty cache. With none at all, a restore would fetch folders again.
      const bareRestic = (command: string, ...args: string[]) =>
        bare.restic('--no-cache=false', '--cache-dir', join(lab.directory, `${command}-${count}`), command, ...args);
      const bareMs = await rig.timed(() => bareRestic('backup', path));
      const first = await measured(() => db.backUp('first', { claimNames: ['data'] }));
      rig.ratioRow(`A backup's Job: ${data}`, first.ms, ['bare restic', bareMs]);
      rig.memoryRow('Its memory', first.mebibytes);
      for (let index = 0; index < count / 100; index++) write(index);
      const second = await measured(() => db.backUp('second', { claimNames: ['data'] }));
      const share = (field: string) => `${((100 * second[field]) / first[field]).toFixed(1)}%`;
      rig.row('The next, with 1% of the files changed', `reads ${share('bytesRead')}, uploads ${share('bytesAdded')}`);

      await run('sync', []);
      const backMs = await rig.timed(async () => {
        await bareRestic('restore', 'latest', '--verify', '--target', target);
        await run('sync', ['--file-system', target]);
      });
      rmSync(target, { recursive: true });
      const back = await measured(() => db.restore('back', {}, { replace: true }));
      rig.ratioRow("A restore's two Jobs", back.ms, ['bare `restic restore --verify` and `sync`', backMs]);
    }
  } finally {
    await parts.stop();
  }
}

/** The snapshot is made by hand, as the agent makes it: the cost lies in the kernel alone. */
export async function thickWriter() {
  const vm = await Vm.start({ disks: { thick: '1G' } });
  try {
    await vm.sh('vgcreate data /dev/disk/by-id/virtio-thick; lvcreate --size 256m --name source data');
    const write = () =>
      rig.timed(() => vm.sh('dd if=/dev/zero of=/dev/data/source bs=64k count=4096 oflag=direct,dsync'));
    await write();
    const without = await write();
    await vm.sh(`lvcreate --snapshot --chunksize ${CHUNK_BYTES}b --size 300m --name cut data/source`);
    rig.ratioRow("A thick LV's first write to each chunk under a backup's snapshot", await write(), ['none', without]);
    rig.ratioRow('Its later writes', await write(), ['none', without]);
  } finally {
    await vm.stop();
  }
}
