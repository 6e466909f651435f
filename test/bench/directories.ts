// Moves of directories between two agents on this machine, with no emulation.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { SETTLING_MS } from '../../src/transfer/manifest.ts';
import { claimsOf } from '../lab/claims.ts';
import type { Lab } from '../lab/lab.ts';
import { MOVING, ownDirectory } from '../lab/moves.ts';
import { run } from '../lab/process.ts';
import { eventually } from '../lab/wait.ts';
import { timeMove } from './move-times.ts';
import * as rig from './rig.ts';

/** openssl makes random bytes several times as fast as the kernel. */
export const NOISE = 'openssl enc -aes-128-ctr -K 00 -iv 00 -in /dev/zero 2>/dev/null';

/** A script that makes this many files of this size, a thousand to a folder. */
export const filesOf = (count: number, bytes: number) =>
  `for folder in $(seq ${Math.ceil(count / 1000)}); do mkdir $folder
    ${NOISE} | head -c ${Math.min(count, 1000) * bytes} | split --numeric-suffixes --suffix-length 3 --bytes ${bytes} - $folder/
  done; sync -f .`;
const CHANGE_ONE_PERCENT = `find . -name '?00' -print0 | xargs -0r sh -c 'for file; do echo new 1<>"$file"; done' sh`;

async function startMover(lab: Lab) {
  const proxy = await lab.startProxy();
  const options = { ...MOVING, agent: { flags: [...MOVING.agent.flags, ...rig.AGENT.flags] } };
  await lab.addPool('default', ownDirectory());
  await Promise.all([
    lab.startController({ ...rig.CONTROLLER, proxy }),
    lab.addNode('a', options),
    lab.addNode('b', options),
  ]);
  const { readyVolume, untilPoolReport } = claimsOf(lab);
  await untilPoolReport('b', 'default', ({ health }) => assert.equal(health, 'Healthy'));

  /** Returns the times of a move of what `fill` makes, and removes it again. */
  return async (fill: string) => {
    const [name = ''] = rig.freshNames(1, 'files');
    const { status } = await readyVolume(name, { size: '20Gi' });
    const cwd = status.path.replace('/proc/self/', `/proc/${lab.node('a').agent.process?.pid}/`);
    const sh = (script: string) => run('bash', ['-c', script], { cwd, timeout: rig.patiently.timeout });
    await sh(fill);
    // A file that is younger than this counts as changed.
    await sleep(SETTLING_MS.source);
    const times = await timeMove({ lab, proxy }, name, () => sh(CHANGE_ONE_PERCENT));
    await lab.api.delete('LocalVolume', name);
    for (const { metadata } of await lab.api.list('LeakedVolume'))
      await lab.api.patch('LeakedVolume', metadata.name, { spec: { deletionPolicy: 'Delete' } });
    await eventually(async () => {
      for (const kind of ['LocalVolume', 'LeakedVolume']) assert.deepEqual(await lab.api.list(kind), []);
    }, rig.patiently);
    return times;
  };
}

async function measureShapes(lab: Lab, runs: number, shapes: Record<string, string>) {
  const move = await startMover(lab);
  for (const [shape, fill] of Object.entries(shapes)) {
    const times: [number, number][] = [];
    for (let round = 0; round < runs; round++)
      times.push(await move(fill).then(({ pauseMs, copyMs }) => [pauseMs, copyMs]));
    const [pauseMs, copyMs] = rig.medianRun(times);
    rig.ratioRow(`The pause of ${shape}`, pauseMs, ['the copy before it', copyMs]);
  }
}

export const directories = (lab: Lab) =>
  measureShapes(lab, rig.RUNS, {
    '1,000 files of 4 MiB, with 1% of them changed': filesOf(1000, 2 ** 22),
    'an empty sparse file of 1 TiB': 'truncate -s 1T image',
  });

export const manyFiles = (lab: Lab) =>
  measureShapes(lab, 1, {
    '1,000 files of 4 KiB, with 1% of them changed': filesOf(1000, 4096),
    '1,000,000 such files': filesOf(1_000_000, 4096),
  });
