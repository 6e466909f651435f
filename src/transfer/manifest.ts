// A manifest lists the checksum and the path of each regular file of a tree. Each end makes its own from its own disk.
// While the pod runs they remember checksums by inode and ctime, so that the last pass reads only the files that have
// changed. The lists are files that sort and join work on, since a tree may have millions of entries.
import { createReadStream } from 'node:fs';
import { appendFile, mkdtemp, open, rm, statfs, type FileHandle } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { KeyedLock } from '../concurrency/keyed-lock.ts';
import type { Watch } from '../storage/host/tasks/contents.ts';
import { runInThread } from './file-thread.ts';
import { GIVEN, runProgram, TOP } from './program.ts';
import { flushFilesystem, MANIFEST_END } from './tree.ts';

/** ext4, xfs and btrfs change a file's ctime with each change of its data, also through a mapping that has been flushed. */
const TRUSTED_FILESYSTEMS = [0xef53, 0x58465342, 0x9123683e];

/**
 * No checksum is remembered of a file that has changed this lately. The kernel sets the ctime before a write's data has
 * landed, and from a clock that ticks only every few milliseconds. Nothing is writing to a target when it is listed.
 */
export const SETTLING_MS = { source: 10_000, target: 50 };
/** A copy that waits makes a pass far more often than this. */
const FORGET_AFTER_MS = 6 * 3_600_000;
const PROGRESS_MS = 250;

/** Whether a tree's filesystem can be relied on for ctimes and for holes. */
export async function canHaveManifest(top: FileHandle): Promise<boolean> {
  return TRUSTED_FILESYSTEMS.includes((await statfs(`/proc/self/fd/${top.fd}`)).type >>> 0);
}

export interface Listing {
  /** Nothing can change the tree, and the manifest must be complete. Otherwise this is only to learn checksums. */
  isFenced: boolean;
  signal: AbortSignal;
  onRead: (bytes: number) => void;
}

const FIELDS = ['--zero-terminated', '-t', ' '];
const SORT = ['sort', '--zero-terminated', '--buffer-size=32M'];

/** Makes the manifests of one end of all copies. */
export class Manifests {
  readonly #settlingMs: number;
  readonly #turns = new KeyedLock();
  /**
   * By tree: its sorted records of KEY CHECKSUM. The file has no name, so that it cannot outlast this process: after a
   * power cut, a file may have new data under its old ctime.
   */
  readonly #known = new Map<string, { file: FileHandle; expiry: NodeJS.Timeout }>();

  constructor(settlingMs: number) {
    this.#settlingMs = settlingMs;
  }

  /** Gives `work` the path of a file with the sorted records of CHECKSUM PATH, in a folder that it may write to. */
  async use<T>(top: FileHandle, listing: Listing, work: (manifest: string) => Promise<T>): Promise<T> {
    const { dev, ino } = await top.stat({ bigint: true });
    const folder = await mkdtemp(join(tmpdir(), 'localvolume-manifest-'));
    try {
      return await work(
        await this.#turns.run(`${dev}:${ino}`, () => this.#make(`${dev}:${ino}`, top, folder, listing)),
      );
    } finally {
      await rm(folder, { recursive: true });
    }
  }

  async #make(tree: string, top: FileHandle, folder: string, listing: Listing): Promise<string> {
    const step = async (name: string, argv: string[], given?: FileHandle) => {
      await using output = await open(join(folder, name), 'w');
      await runProgram(argv, { given, output });
      return join(folder, name);
    };
    const found = await step('found', [...SORT, await this.#find(top, join(folder, 'unsorted'), listing)]);
    const remembered = this.#known.get(tree)?.file;
    const before = remembered ? GIVEN : '/dev/null';
    const unknown = await step('unknown', ['join', ...FIELDS, '-v', '2', before, found], remembered);
    const isComplete = await checksumAll(top, unknown, join(folder, 'fresh'), listing);
    const known = await step('known', [...SORT, '--merge', before, join(folder, 'fresh')], remembered);
    const listed = await step('listed', ['join', ...FIELDS, known, found]);
    const kept = await step('kept', ['cut', '-z', '-d', ' ', '-f', '1,2', listed]);
    await this.#remember(tree, await step('remembered', ['uniq', '-z', kept]));
    listing.signal.throwIfAborted();
    if (!listing.isFenced) return '/dev/null';
    if (!isComplete) throw new Error('A file has changed while it was read');
    const unkeyed = await step('unkeyed', ['cut', '-z', '-d', ' ', '-f', '2-', listed]);
    await appendFile(unkeyed, MANIFEST_END);
    return step('manifest', [...SORT, unkeyed]);
  }

  /** Writes records of KEY PATH. The key of a file that has not settled is one that no later listing has. */
  async #find(top: FileHandle, path: string, { isFenced, signal }: Listing): Promise<string> {
    const settledBy = `@${((Date.now() - this.#settlingMs) / 1000).toFixed(3)}`;
    // A store to a mapped page changes the ctime only if the page is clean.
    if (!isFenced) await flushFilesystem(top);
    const record = (suffix = '') => ['-printf', `%D:%i:%s:%C@${suffix} %p\\0`];
    const unsettled = ['-newerct', settledBy, ...(isFenced ? record(`:${crypto.randomUUID()}`) : [])];
    const argv = ['find', TOP, ...(isFenced ? [] : ['-xdev']), '-type', 'f', '(', ...unsettled, '-o', ...record(), ')'];
    await using output = await open(path, 'w');
    // It exits with 1 when a running pod removes a file meanwhile.
    await runProgram(argv, { given: top, output, signal, expectedCodes: isFenced ? [] : [1] });
    return path;
  }

  async #remember(tree: string, path: string): Promise<void> {
    const file = await open(path);
    await this.#forget(tree);
    const forget = () => void this.#turns.run(tree, () => this.#forget(tree));
    this.#known.set(tree, { file, expiry: setTimeout(forget, FORGET_AFTER_MS).unref() });
  }

  async #forget(tree: string): Promise<void> {
    const { file, expiry } = this.#known.get(tree) ?? {};
    this.#known.delete(tree);
    clearTimeout(expiry);
    await file?.close();
  }
}

/** Turns sorted records of KEY PATH into those of KEY CHECKSUM. Returns false if it has left out any. */
async function checksumAll(top: FileHandle, from: string, to: string, { signal, onRead }: Listing): Promise<boolean> {
  const watch: Watch = {
    bytesRead: new Float64Array(new SharedArrayBuffer(8)),
    isStopped: new Uint8Array(new SharedArrayBuffer(1)),
  };
  const report = () => {
    watch.isStopped[0] = Number(signal.aborted);
    onRead(watch.bytesRead[0] ?? 0);
  };
  await using output = await open(to, 'w');
  const timer = setInterval(report, PROGRESS_MS);
  let [rest, lastKey, isComplete] = ['', '', true];
  try {
    for await (const piece of createReadStream(from, 'latin1')) {
      const records = (rest + (piece as string)).split('\0');
      rest = records.pop() ?? '';
      const files = records.flatMap((record) => {
        const [key, previous] = [record.slice(0, record.indexOf(' ')), lastKey];
        const identity = key.split(':', 2).join(':');
        // The hard links of a file have one key.
        return (lastKey = key) === previous ? [] : { key, identity, path: record.slice(key.length + 1 + TOP.length) };
      });
      const checksums = await runInThread('checksumFiles', top.fd, files, watch);
      await output.appendFile(files.map(({ key }, at) => (checksums[at] ? `${key} ${checksums[at]}\0` : '')).join(''));
      isComplete &&= checksums.every(Boolean);
      if (signal.aborted) return false;
    }
    return isComplete;
  } finally {
    clearInterval(timer);
    report();
  }
}
