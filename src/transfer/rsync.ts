// Runs the image's rsync at both ends of a channel.
import { execFile, type ChildProcess } from 'node:child_process';
import { mkdtemp, rm, writeFile, type FileHandle } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Duplex, Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { exitOf, start, TOP, watchReads } from './program.ts';
import { ComparisonReader, faultIn, graverFault } from './rsync-output.ts';
import { exclusionsOf, findSparseFiles } from './sparse.ts';
import { countEntries } from './tree.ts';
import type { RsyncRun, TreeStatus } from './wire.ts';

const SENDER = [
  ...['--archive', '--hard-links', '--acls', '--numeric-ids', '--delete', '--open-noatime'],
  // Unless it is told twice, rsync leaves out the attributes that are named like its own, such as user.rsync.%stat.
  ...['--xattrs', '--xattrs'],
  // A second copy of a large file might not fit in the volume's quota.
  '--inplace',
  // rsync sends the holes of a file as zeroes, and this costs next to nothing.
  '--compress-choice=lz4',
  '--compress',
  '--no-human-readable',
  // rsync reaches its peer only through a program. This one joins it to descriptor 4, and ignores its arguments.
  // It must end when the receiver does, because rsync waits for that.
  "--rsh=sh -c 'exec 5<&0; cat <&5 >&4 & exec cat <&4'",
];

const WRITING = ['--modify-window=-1', '--info=progress2'];

// This lists every entry, equal or not. Times are compared in seconds, since not every filesystem keeps fractions.
const COMPARING = ['--dry-run', '--info=name2', '--itemize-changes', '--itemize-changes'];

const RUNS: Record<RsyncRun, string[]> = {
  prune: ['--existing', '--ignore-existing'],
  update: [...WRITING, '--sparse'],
  'update-dense': [...WRITING, '--sparse', '--from0', '--exclude-from=-'],
  // Before 3.3.0, --sparse leaves the old bytes where a file now ends in zeroes. Without it, rsync still passes over
  // the blocks that are equal, so the holes that an update has made stay.
  repair: [...WRITING, '--checksum'],
  compare: [...COMPARING, '--checksum'],
  'compare-metadata': COMPARING,
};

/** The receiver is a daemon only because a daemon confines itself to its directory, whatever the sender asks for. */
const RECEIVER_CONFIGURATION = `
log file = /dev/null
reverse lookup = no
[volume]
path = ${TOP}
use chroot = yes
uid = 0
gid = 0
read only = no
write only = yes
numeric ids = yes
munge symlinks = no
`;

/** Makes one run over the tree, and keeps `status` up to date. */
export async function sendTree(
  top: FileHandle,
  channel: Duplex,
  { run, status, isFenced }: { run: RsyncRun; status: TreeStatus; isFenced: boolean },
): Promise<void> {
  // Nothing is mounted inside a fenced tree, so what has another device number there is data, such as a btrfs subvolume.
  const args = [...SENDER, ...RUNS[run], ...(isFenced ? [] : ['--one-file-system']), TOP, 'target::volume/'];
  const exclusions = run === 'update-dense' ? exclusionsOf(await findSparseFiles(top)) : undefined;
  const child = start(['rsync', ...args], [exclusions ? 'pipe' : 'ignore', 'pipe', 'pipe', top.fd, 'pipe']);
  child.stdin?.on('error', () => undefined).end(exclusions);
  const comparison = run.startsWith('compare') ? new ComparisonReader() : undefined;
  createInterface(child.stdout as Readable).on('line', (line) => {
    const bytes = /^ *(\d{1,16}) +\d+%/.exec(line)?.[1];
    if (comparison) comparison.read(line);
    else if (bytes) status.bytesDone = Number(bytes);
  });
  watchReads(child, (bytes) => (status.bytesRead = bytes));
  const faults = collectFault(child);
  const relay = child.stdio[4] as Duplex;
  relay.on('error', () => channel.destroy());
  channel.pipe(relay).pipe(channel);
  channel.on('close', () => relay.end().resume());
  // If the entries cannot be counted, NaN makes the comparison fail.
  const [exit, entries] = await Promise.all([exitOf(child, channel), comparison && countEntries(top).catch(() => NaN)]);
  Object.assign(status, exit, faults, { comparison: comparison?.conclude(entries ?? NaN) });
  channel.end();
}

/** Receives a tree. `pace` is awaited for each piece that arrives, and ends the pass if it throws. */
export async function receiveTree(
  top: FileHandle,
  channel: Duplex,
  pace: (bytes: number) => Promise<void>,
  onRead?: (bytes: number) => void,
) {
  const folder = await mkdtemp(join(tmpdir(), 'localvolume-rsync-'));
  try {
    await writeFile(join(folder, 'rsyncd.conf'), RECEIVER_CONFIGURATION);
    // Through a device node of its own making, a sender could reach beyond the directory.
    const confined = ['setpriv', '--bounding-set', '-mknod', '--inh-caps', '-mknod'];
    const daemon = ['rsync', '--server', '--daemon', `--config=${join(folder, 'rsyncd.conf')}`, '.'];
    const child = start([...confined, ...daemon], ['pipe', 'pipe', 'pipe', top.fd]);
    if (onRead) watchReads(child, onRead);
    const faults = collectFault(child);
    child.stdout?.pipe(channel);
    let failure: Error | undefined;
    async function* paced(pieces: AsyncIterable<Buffer>) {
      for await (const piece of pieces) {
        await pace(piece.length).catch((error: unknown) => Promise.reject((failure = error as Error)));
        yield piece;
      }
    }
    // A channel that breaks shows in both exit codes.
    pipeline(channel, paced, child.stdin as Duplex).catch(() => channel.destroy());
    const exit = await exitOf(child, channel);
    if (failure) throw failure;
    return { ...exit, ...faults };
  } finally {
    await rm(folder, { recursive: true });
  }
}

/** Returns an object whose `fault` is filled in from the program's error output. Read it after the program has ended. */
function collectFault(child: ChildProcess): Pick<TreeStatus, 'fault'> {
  const found: Pick<TreeStatus, 'fault'> = {};
  createInterface(child.stderr as Readable).on(
    'line',
    (line) => (found.fault = graverFault(found.fault, faultIn(line))),
  );
  return found;
}

/** Says why this process cannot copy directory trees, or returns undefined if it can. */
export function whyNoTrees(): Promise<string | undefined> {
  if (process.getuid?.() !== 0) return Promise.resolve('Only an agent that runs as root can copy directories.');
  return new Promise((resolve) =>
    execFile('rsync', ['--version'], (error, output) =>
      resolve(error || !output.includes('lz4') ? "The agent's image lacks rsync 3.2 or later, with lz4." : undefined),
    ),
  );
}
