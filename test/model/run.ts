import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { search } from './search.ts';

export type Result = Awaited<ReturnType<typeof search>> & { verdicts: Record<string, number> };

/** Plays the histories of consecutive seeds until one fails, if need be with one of `faults` put back. */
export async function runSearch(workerData: { firstSeed: number; count: number; fault?: string }): Promise<Result> {
  const [result] = await once(new Worker(new URL('worker.ts', import.meta.url), { workerData }), 'message');
  return result;
}
