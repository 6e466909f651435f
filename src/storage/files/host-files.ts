import { KeyedLock } from '../../concurrency/keyed-lock.ts';
import { StorageError } from '../error.ts';
import type { Host } from '../host.ts';
import { runOnThread, type Fs, type Task } from './threads.ts';

export interface Location {
  /** With every link resolved as the host resolves it. */
  path: string;
  kind: 'missing' | 'loop' | 'directory' | 'device' | 'other';
  /** The mount that holds it; for a missing path, the one that would. */
  mountID: number;
  rdev: bigint;
  mode: number;
  uid: number;
  gid: number;
}

export interface Space {
  /** Less the blocks that are kept for root. */
  totalBytes: number;
  freeBytes: number;
}

const lanes = new KeyedLock();
const overdueLanes = new Set<string>();

/**
 * The host's files, with deadlines. Calls in one lane run one at a time, and fail at once while an earlier one is
 * overdue: a hung filesystem costs one thread, and a late write never overtakes a later one.
 */
export class HostFiles {
  readonly host: Host;
  readonly #lane: string;

  /** `lane` is the pool's or the disk's path. */
  constructor(host: Host, lane: string) {
    this.host = host;
    this.#lane = lane;
  }

  run<Args extends unknown[], Result>(task: Task<Args, Result>, ...args: Args): Promise<Result> {
    return lanes.run(this.#lane, () => this.#runWithDeadline(task, args));
  }

  locate(path: string): Promise<Location> {
    return this.run(locate, this.host.file(''), path);
  }

  /** The names in a directory, sorted; none if it does not exist. */
  list(path: string): Promise<string[]> {
    return this.run((fs, directory) => {
      return fs.statSync(directory, { throwIfNoEntry: false }) ? fs.readdirSync(directory).sort() : [];
    }, this.host.file(path));
  }

  readIfPresent(path: string): Promise<string | undefined> {
    return this.run((fs, file) => {
      return fs.statSync(file, { throwIfNoEntry: false }) && fs.readFileSync(file, 'utf8');
    }, this.host.file(path));
  }

  async space(path: string): Promise<Space> {
    const { bsize, blocks, bfree, bavail } = await this.run((fs, at) => fs.statfsSync(at), this.host.file(path));
    return { totalBytes: (blocks - bfree + bavail) * bsize, freeBytes: bavail * bsize };
  }

  #runWithDeadline<Args extends unknown[], Result>(task: Task<Args, Result>, args: Args): Promise<Result> {
    const { commandTimeoutMs } = this.host.options;
    const late = () =>
      new StorageError('CommandTimedOut', `${this.#lane} has not answered for ${commandTimeoutMs / 1000}s or more`);
    if (overdueLanes.has(this.#lane)) return Promise.reject(late());
    return new Promise((resolve, reject) => {
      const deadline = setTimeout(() => {
        overdueLanes.add(this.#lane);
        reject(late());
      }, commandTimeoutMs);
      void runOnThread(task, args)
        .finally(() => {
          clearTimeout(deadline);
          overdueLanes.delete(this.#lane);
        })
        .then(resolve, (error: unknown) => reject(asStorageError(error as NodeJS.ErrnoException, this.host)));
    });
  }
}

function asStorageError(error: NodeJS.ErrnoException, host: Host): StorageError {
  const reason = error.code === 'EBUSY' ? 'InUse' : 'CommandFailed';
  return new StorageError(reason, error.message.replaceAll(host.file('/'), '/'), { cause: error });
}

// The kernel would resolve an absolute link below /proc/1/root against our own root, so links are followed by hand.
function locate(fs: Fs, root: string, path: string): Location {
  const O_PATH = 0o10000000;
  const MOST_LINKS = 40;
  const pending = path.split('/');
  const found: string[] = [];
  const describe = (kind?: Location['kind'], rest: string[] = []): Location => {
    const fd = fs.openSync(`${root}/${found.join('/')}`, O_PATH);
    try {
      const stat = fs.fstatSync(fd, { bigint: true });
      const actual = stat.isBlockDevice() ? 'device' : 'other';
      return {
        path: `/${[...found, ...rest].filter(Boolean).join('/')}`,
        kind: kind ?? (stat.isDirectory() ? 'directory' : actual),
        mountID: Number(/^mnt_id:\s*(\d+)/m.exec(fs.readFileSync(`/proc/self/fdinfo/${fd}`, 'utf8'))?.[1]),
        rdev: stat.rdev,
        mode: Number(stat.mode) & 0o7777,
        uid: Number(stat.uid),
        gid: Number(stat.gid),
      };
    } finally {
      fs.closeSync(fd);
    }
  };
  let links = 0;
  for (let name = pending.shift(); name !== undefined; name = pending.shift()) {
    if (name === '..') found.pop();
    if (['', '.', '..'].includes(name)) continue;
    const next = `${root}/${[...found, name].join('/')}`;
    const stat = fs.lstatSync(next, { throwIfNoEntry: false });
    if (!stat) return describe('missing', [name, ...pending]);
    if (!stat.isSymbolicLink()) {
      found.push(name);
      continue;
    }
    if (++links > MOST_LINKS) return describe('loop', [name]);
    const target = fs.readlinkSync(next);
    if (target.startsWith('/')) found.length = 0;
    pending.unshift(...target.split('/'));
  }
  return describe();
}
