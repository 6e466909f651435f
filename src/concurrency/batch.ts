import { setImmediate } from 'node:timers/promises';
import { KeyedLock } from './keyed-lock.ts';

export interface BatchOptions<Item> {
  /** Only items with the same key share a run. Runs for different keys do not wait for each other. */
  keyOf?: (item: Item) => string;
  maxItems?: number;
}

/**
 * Lets calls that arrive together, or while a run is under way, share the next run and its result. Each caller gets a
 * run that began after it asked, so a shared read is as fresh as one of its own would be.
 */
export function batch<Result, Item = void>(
  run: (items: [Item, ...Item[]]) => Promise<Result>,
  { keyOf = () => '', maxItems = Infinity }: BatchOptions<Item> = {},
): (item: Item) => Promise<Result> {
  const lock = new KeyedLock();
  const collecting = new Map<string, { items: Item[]; result: Promise<Result> }>();
  return (item) => {
    const key = keyOf(item);
    const open = collecting.get(key);
    if (open && open.items.length < maxItems) {
      open.items.push(item);
      return open.result;
    }
    const items: [Item, ...Item[]] = [item];
    const result = lock.run(key, async () => {
      await setImmediate();
      if (collecting.get(key)?.items === items) collecting.delete(key);
      return run(items);
    });
    collecting.set(key, { items, result });
    return result;
  };
}
