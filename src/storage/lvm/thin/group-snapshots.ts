// LVM takes one snapshot at a time, and cannot take one of a suspended LV. So it makes each snapshot of a group
// beforehand, and the pool is then told to take that same device anew while the writes are held.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { allEnded } from '../../../concurrency/all-ended.ts';
import type { Retake } from '../../capabilities.ts';
import { StorageError } from '../../error.ts';
import { summarizeStderr, type Host } from '../../host/host.ts';
import { readMounts } from '../../host/mounts.ts';
import type { OwnedRef, StorageRef } from '../../inventory.ts';
import { requireNotSuspended, requireOwned, requireVolume } from '../group/ownership.ts';
import { isSnapshot } from '../group/tags.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { verifiedPath } from '../volume/device.ts';
import { messagePool, thinIDs } from './device.ts';

export async function planRetake(
  group: VolumeGroup,
  ref: OwnedRef,
  sourceRef: StorageRef,
): Promise<Retake | undefined> {
  const listing = await group.read();
  const [snapshot, { lv: source }] = [requireVolume(listing, ref), requireVolume(listing, sourceRef)];
  requireOwned(snapshot, ref.ownerUID, 'preparing');
  requireNotSuspended(group.name, source);
  if (!source.active) return undefined;
  const [own, origin] = await thinIDs(group, [snapshot.lv, source]);
  if (!isSnapshot(snapshot.meta) || snapshot.lv.origin !== source.name || !own || !origin)
    throw new StorageError('WrongState', `${snapshot.lv.name} is no snapshot of ${source.name}`);
  const sourcePath = await verifiedPath(group, source);
  // Deleting a device takes time in proportion to its data, so it is done before any write is held.
  await messagePool(group, source, `delete ${own}`);
  return { sourcePath, run: () => messagePool(group, source, `create_snap ${own} ${origin}`) };
}

export function retakeTogether(host: Host, retakes: Retake[]): Promise<void> {
  const paths = retakes.map(({ sourcePath }) => sourcePath);
  return whileHeld(host, paths, () => allEnded(retakes.map((retake) => retake.run())));
}

const LONGEST_HOLD_SECONDS = 20;

/**
 * Each LV has a process of its own, which suspends it at the first line of its input. It resumes the LV when that input
 * ends, as it does when the agent dies, or when the time is up. The arguments are the time, the LV and dmsetup.
 */
const GUARD = `trap '' PIPE TERM
seconds=$0 path=$1; shift
read -r _ || exit
"$@" suspend "$path" && echo held && timeout --signal KILL "$seconds" cat
"$@" resume "$path"`;

/** Runs `work` while the LVs are suspended, and throws unless it ended in time. It must run no LVM command on them. */
async function whileHeld(host: Host, paths: string[], work: () => Promise<unknown>): Promise<void> {
  const guards = paths.map((path) => startGuard(host, path));
  try {
    await Promise.all(guards.map(({ leaveContainer }) => leaveContainer()));
    const deadline = performance.now() + LONGEST_HOLD_SECONDS * 1000;
    const requireInTime = () => {
      if (performance.now() < deadline) return;
      throw new StorageError(
        'CommandTimedOut',
        `Writes are held for ${LONGEST_HOLD_SECONDS}s at most, which has passed`,
      );
    };
    await Promise.all(guards.map(({ suspend }) => suspend()));
    requireInTime();
    await work();
    requireInTime();
  } finally {
    await Promise.all(guards.map(({ resume }) => resume()));
  }
}

function startGuard(host: Host, path: string) {
  const args = ['-c', GUARD, String(LONGEST_HOLD_SECONDS), path, ...host.entry, 'dmsetup'];
  const child = spawn('sh', args, { env: host.env, detached: true });
  child.stdin.on('error', () => undefined);
  const ended = Promise.all([text(child.stderr), once(child, 'exit')]).then(([stderr]) => stderr, String);
  return {
    /** The end of the agent's container kills all that is in its cgroups. */
    leaveContainer: async () => {
      const hierarchies = (await readMounts(host)).filter(
        ({ fsType, root }) => /^cgroup2?$/.test(fsType) && root === '/',
      );
      for (const { mountPoint } of hierarchies.filter((mount) => mount.mountPoint.startsWith('/sys/fs/cgroup')))
        await writeFile(host.file(`${mountPoint}/cgroup.procs`), String(child.pid));
    },
    suspend: async () => {
      child.stdin.write('\n');
      const answer = await Promise.race([once(child.stdout, 'data'), ended]);
      if (typeof answer === 'string')
        throw new StorageError('CommandFailed', `The writes to ${path} cannot be held: ${summarizeStderr(answer)}`);
    },
    resume: () => {
      child.stdin.end();
      return ended;
    },
  };
}
