import assert from 'node:assert/strict';
import type { Lab } from '../lab/lab.ts';
import { movesOf } from '../lab/moves.ts';
import type { ApiProxy } from '../lab/proxy.ts';
import * as rig from './rig.ts';

/**
 * Moves a volume to node b, through a controller behind `proxy`. `lastWrites` runs when the copy has caught up, just
 * before the pause begins.
 */
export async function timeMove(
  { lab, proxy }: { lab: Lab; proxy: ApiProxy },
  name: string,
  lastWrites = (): Promise<unknown> => Promise.resolve(),
) {
  const { createMove, outcomeOf } = movesOf(lab, rig.patiently.timeout);
  const at: Record<string, number> = {};
  const mark = (event: string) => (at[event] ??= performance.now());
  let writing: Promise<unknown> | undefined;
  proxy.beforeWrite = async ({ body }) => {
    if (body?.status?.phase !== 'Switching') return;
    mark('caught up');
    await (writing ??= lastWrites());
    mark('paused');
  };
  const watch = await lab.api.watch('LocalReplica', (_, { spec, status }) => {
    if (spec.volume.name === name && status?.copy) mark(status.copy.step === 'Filling' ? 'filling' : 'filled');
  });
  await createMove(name, { volumeNames: [name] });
  mark('created');
  const isDone = (_, { metadata, spec }) => metadata.name === name && JSON.stringify(spec.nodeAffinity).includes('"b"');
  await rig.timeUntil(lab, { kind: 'PersistentVolume', count: 1, isDone }, () => Promise.resolve());
  mark('published');
  watch.stop();
  assert.match(await outcomeOf(name), /^Succeeded/);
  return {
    firstPassMs: at.filled - at.filling,
    copyMs: at['caught up'] - at.created,
    pauseMs: at.published - at.paused,
    bytesSent: (await lab.api.get('LocalMove', name)).status.bytesSent,
  };
}
