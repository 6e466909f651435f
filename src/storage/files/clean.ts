import type { HostFiles } from './host-files.ts';
import type { Fs } from './threads.ts';

const LONGEST_STEP_MS = 1000;
const ENTRIES_A_STEP = 5000;

interface CleanResult {
  empty: boolean;
  removedBytes: number;
}

/** Removes some of what a directory on this mount holds. What is left is all the progress that it needs. */
export function cleanStep(files: HostFiles, path: string, mountID: number, keep = ''): Promise<CleanResult> {
  const stepMs = Math.min(LONGEST_STEP_MS, files.host.options.commandTimeoutMs / 4);
  return files.run(clean, files.host.file(path), { mountID, keep, stepMs, entries: ENTRIES_A_STEP });
}

interface Step {
  mountID: number;
  /** A directory at the top that is emptied but not removed. */
  keep: string;
  stepMs: number;
  entries: number;
}

// Each entry is opened through its parent's descriptor without following links, and must be on the same mount. So a
// link, a bind mount or a rename during the walk cannot lead outside, and no path grows long. Names are bytes.
// eslint-disable-next-line max-lines-per-function -- a task cannot call other functions of its module
function clean(fs: Fs, top: string, step: Step): CleanResult {
  const O_PATH = 0o10000000;
  const DEEPEST = 64;
  const deadline = Date.now() + step.stepMs;
  const at = (fd: number, name = '') => Buffer.from(`/proc/self/fd/${fd}${name && '/'}${name}`, 'latin1');
  let removed = 0;
  let removedBytes = 0;
  let current = top;

  const withEntry = <Result>(path: string | Buffer, use: (fd: number) => Result): Result => {
    const fd = fs.openSync(path, O_PATH | fs.constants.O_NOFOLLOW);
    try {
      const mountID = /^mnt_id:\s*(\d+)/m.exec(fs.readFileSync(`/proc/self/fdinfo/${fd}`, 'utf8'))?.[1];
      if (Number(mountID) !== step.mountID) throw Object.assign(new Error('it is a mount point'), { code: 'EBUSY' });
      return use(fd);
    } finally {
      fs.closeSync(fd);
    }
  };

  // Both return whether they finished within this step.
  const empty = (fd: number, shown: string, topFd: number, depth: number): boolean => {
    const directory = fs.opendirSync(at(fd), { encoding: 'latin1' });
    try {
      for (let entry = directory.readSync(); entry; entry = directory.readSync()) {
        if (removed >= step.entries || (removed > 0 && Date.now() > deadline)) return false;
        if (!remove(fd, entry.name, `${shown}/${entry.name}`, topFd, depth)) return false;
      }
      return true;
    } finally {
      directory.closeSync();
    }
  };
  const remove = (parentFd: number, name: string, shown: string, topFd: number, depth: number): boolean => {
    const path = at(parentFd, name);
    current = shown;
    return withEntry(path, (fd) => {
      const stat = fs.fstatSync(fd);
      if (stat.isDirectory() && (stat.mode & 0o700) !== 0o700) fs.chmodSync(at(fd), 0o700);
      if (!stat.isDirectory()) fs.unlinkSync(path);
      // Lifting a deep subtree to the top bounds the open descriptors, and the way back down after each step.
      else if (depth >= DEEPEST) fs.renameSync(path, at(topFd, `.deep-${crypto.randomUUID()}`));
      else if (!empty(fd, shown, topFd, depth + 1)) return false;
      else if (depth === 0 && name === step.keep) return true;
      else fs.rmdirSync(path);
      removed++;
      removedBytes += stat.blocks * 512;
      return true;
    });
  };

  try {
    return withEntry(top, (fd) => {
      const stat = fs.fstatSync(fd);
      if (!stat.isDirectory()) throw new Error('it is not a directory');
      if ((stat.mode & 0o700) !== 0o700) fs.chmodSync(at(fd), 0o700);
      // Only a pass that removes nothing proves that nothing is left.
      for (let before = -1; before !== removed;) {
        before = removed;
        if (!empty(fd, top, fd, 0)) return { empty: false, removedBytes };
      }
      return { empty: true, removedBytes };
    });
  } catch (error) {
    const { message, code } = error as NodeJS.ErrnoException;
    throw Object.assign(new Error(`cannot remove ${current.slice(0, 500)}: ${message.replace(/, .*/s, '')}`), { code });
  }
}
