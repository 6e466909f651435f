import { setImmediate } from 'node:timers/promises';
import pLimit from 'p-limit';

/** Joins calls that arrive together, or during a run, into one run that starts after them. */
export function batched<Item, Result>(
  maxItems: number,
  run: (items: Item[]) => Promise<Result>,
): (item: Item) => Promise<Result> {
  const limit = pLimit(1);
  let open: { items: Item[]; result: Promise<Result> } | undefined;
  return (item) => {
    if (!open || open.items.length >= maxItems) {
      const items: Item[] = [];
      const result = limit(async () => {
        await setImmediate();
        if (open?.items === items) open = undefined;
        return run(items);
      });
      open = { items, result };
    }
    open.items.push(item);
    return open.result;
  };
}
