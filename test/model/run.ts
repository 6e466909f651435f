import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { Worker } from 'node:worker_threads';
import type { Kind } from './history.ts';
import type { search } from './search.ts';

export type Result = Awaited<ReturnType<typeof search>> & { verdicts: Record<string, number> };

interface Seeds {
  firstSeed: number;
  count: number;
  kind?: Kind;
}

/** Plays the histories of consecutive seeds until one fails, if need be with one of `faults` put back. */
export async function runSearch(workerData: Seeds & { fault?: string }): Promise<Result> {
  const worker = new Worker(new URL('worker.ts', import.meta.url), { workerData });
  // A history that waits for something which never comes ends its worker without an error.
  const exited = once(worker, 'exit').then(([code]) => {
    throw new Error(`the search from seed ${workerData.firstSeed} ended with code ${code} and no result`);
  });
  const [result] = await Promise.race([once(worker, 'message'), exited]);
  return result;
}

/** Small enough that all cores end together, and that a failure on one soon stops the others. */
const SHARD = 10_000;

/** Plays the histories of consecutive seeds on all cores, until one fails. */
export async function runSearchInShards({ firstSeed, count, kind }: Seeds): Promise<Result> {
  const total: Result = { played: 0, reached: [], verdicts: {}, failure: undefined };
  let begun = 0;
  const work = async () => {
    while (begun < count && !total.failure) {
      const shard = { firstSeed: firstSeed + begun, count: Math.min(SHARD, count - begun), kind };
      begun += shard.count;
      const { played, reached, verdicts, failure } = await runSearch(shard);
      total.played += played;
      total.reached = [...new Set([...total.reached, ...reached])];
      total.failure ??= failure;
      for (const [verdict, times] of Object.entries(verdicts)) {
        total.verdicts[verdict] = (total.verdicts[verdict] ?? 0) + times;
      }
      if (count > SHARD) console.log(`    ${total.played} of ${count} histories played`);
    }
  };
  await Promise.all(Array.from({ length: availableParallelism() }, work));
  return total;
}
