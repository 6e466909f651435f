// Holds the writes to several LVs, and has their snapshots taken meanwhile. Each LV has a guard: a shell that
// suspends it, has its snapshot taken and resumes it. The agent only keeps the guards in step, since starting a
// process from Node.js takes long, and every writer would feel that.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import type { Retake } from '../../capabilities.ts';
import { StorageError } from '../../error.ts';
import { summarizeStderr, type Host } from '../../host/host.ts';
import { readMounts } from '../../host/mounts.ts';

const LONGEST_HOLD_SECONDS = 20;

/**
 * A guard takes one step for each line of its input. If that input ends early, as it does when the agent dies or the time
 * is up, the guard resumes the LV. It then kills its process group, so that a message which has hung cannot reach the pool
 * later. The arguments are the time; the words of the devices from the top down, of the same from the bottom up, and of
 * the cut; and dmsetup.
 */
const GUARD = `trap '' PIPE TERM; set -f
seconds=$0 down=$1 up=$2 cut=$3; shift 3
read -r _ || exit
timeout --signal KILL "$seconds" cat | {
  read -r _ && echo ok && read -r _ || exit
  if "$@" suspend $down && echo ok && read -r _; then
    { "$@" $cut && "$@" resume $up && echo ok || echo failed; } &
    read -r _ && exit
  fi
  "$@" resume $up
  kill -s KILL 0
}`;

/**
 * All of the sources are suspended before the first is cut, and each stays so until its own cut. So the snapshots show one
 * instant, unless this throws.
 */
export async function retakeTogether(host: Host, retakes: Retake[]): Promise<Date> {
  const deadline = performance.now() + LONGEST_HOLD_SECONDS * 1000;
  const requireInTime = () => {
    if (performance.now() < deadline) return;
    throw new StorageError('CommandTimedOut', `Writes are held for ${LONGEST_HOLD_SECONDS}s at most, which has passed`);
  };
  const guards = retakes.map((retake) => startGuard(host, retake));
  const takeStep = (step: 'prepare' | 'suspend' | 'cut') =>
    Promise.all(guards.map((guard) => guard[step]())).finally(requireInTime);
  try {
    await takeStep('prepare');
    await takeStep('suspend');
    const instant = new Date();
    await takeStep('cut');
    return instant;
  } finally {
    await Promise.all(guards.map(({ end }) => end()));
  }
}

function startGuard(host: Host, { sourcePaths, cut }: Retake) {
  const sourcePath = sourcePaths.at(-1) ?? '';
  const words = [sourcePaths, sourcePaths.toReversed(), cut].map((list) => list.join(' '));
  const args = ['-c', GUARD, String(LONGEST_HOLD_SECONDS), ...words, ...host.entry, 'dmsetup'];
  const child = spawn('sh', args, { env: host.env, detached: true });
  child.stdin.on('error', () => undefined);
  const answers = createInterface(child.stdout)[Symbol.asyncIterator]();
  const ended = Promise.all([text(child.stderr), once(child, 'exit')]).then(([stderr]) => stderr, String);
  const goOn = () => void child.stdin.write('\n');
  const end = () => {
    child.stdin.end();
    return ended;
  };
  const takeStep = async (failure: string) => {
    goOn();
    if ((await answers.next()).value === 'ok') return;
    throw new StorageError('CommandFailed', `${failure}: ${summarizeStderr(await end())}`);
  };
  const notHeld = `The writes to ${sourcePath} cannot be held`;
  return {
    prepare: async () => {
      await leaveContainer(host, child.pid);
      goOn();
      await takeStep(notHeld);
    },
    suspend: () => takeStep(notHeld),
    cut: () => takeStep(`The snapshot of ${sourcePath} cannot be taken`).then(goOn),
    end,
  };
}

/** The end of the agent's container kills all that is in its cgroups. */
async function leaveContainer(host: Host, pid: number | undefined): Promise<void> {
  const hierarchies = (await readMounts(host)).filter(({ fsType, root }) => /^cgroup2?$/.test(fsType) && root === '/');
  for (const { mountPoint } of hierarchies.filter((mount) => mount.mountPoint.startsWith('/sys/fs/cgroup')))
    await writeFile(host.file(`${mountPoint}/cgroup.procs`), String(pid));
}
