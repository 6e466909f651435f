import pLimit, { type LimitFunction } from 'p-limit';

const queues = new Map<string, LimitFunction>();

/** Runs work of the same name one at a time, also across the backend objects of pools that share a path. */
export function inTurn<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
  const queue = queues.get(name) ?? pLimit(1);
  queues.set(name, queue);
  return queue(work);
}
