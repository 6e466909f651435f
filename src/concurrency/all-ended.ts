import pLimit from 'p-limit';

/** Like Promise.all, but it leaves nothing running when it throws. */
export function allEnded<T>(work: Promise<T>[]): Promise<T[]> {
  return Promise.all(work).finally(() => Promise.allSettled(work));
}

/** Enough requests to hide the API server's latency, and few enough to leave room for other work. */
const AT_ONCE = 16;

/** Works on all items, a few at a time. */
export function inParallel<T, Result>(items: T[], work: (item: T) => Promise<Result>): Promise<Result[]> {
  const limit = pLimit(AT_ONCE);
  return allEnded(items.map((item) => limit(work, item)));
}
