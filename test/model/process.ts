// One run of a controller or an agent, whose every call waits until the history lets it through.
import { setImmediate as settle } from 'node:timers/promises';
import { isGone } from '../../src/kube/errors.ts';
import { keyOf } from '../../src/kube/types.ts';
import type { Json } from '../lab/api.ts';
import { matches, type Store } from './store.ts';

export type Outcome = 'succeed' | 'fail' | 'lose the answer';

const quiet = () => undefined;

export class Process {
  /** The calls that wait, oldest first. */
  readonly calls: ((outcome: Outcome) => void)[] = [];
  /** When each pass that is under way began, by key, as a position in the history. */
  readonly passes = new Map<string, number>();
  readonly log = { debug: quiet, info: quiet, warn: quiet, error: quiet };
  readonly events = { normal: quiet, warn: quiet };
  /** Errors that come from no failed call: bugs. */
  readonly bugs: unknown[] = [];
  readonly #store: Store;
  #seen: Store['kinds'];

  constructor(store: Store) {
    this.#store = store;
    this.#seen = store.kinds;
  }

  /** Caches stay as they are until this is called, and each kind catches up by itself. */
  catchUp(kind?: string) {
    this.#seen = kind ? { ...this.#seen, [kind]: this.#store.of(kind) } : this.#store.kinds;
  }

  readonly role = {
    cache: ({ kind }, { fieldSelector = '' } = {}) => {
      const list = () => [...(this.#seen[kind]?.values() ?? [])].filter((object) => matches(object, fieldSelector));
      return {
        list,
        get: (key: string) => list().find((object) => keyOf(object.metadata) === key),
        index: (valuesOf) => (value: string) => list().filter((object) => [valuesOf(object)].flat().includes(value)),
      };
    },
  };

  readonly client = {
    get: ({ kind }, name) => this.call(() => this.#store.get(kind, keyOf(name))),
    list: ({ kind }, { fieldSelector = '' } = {}) =>
      this.call(() => ({ items: this.#store.list(kind).filter((object) => matches(object, fieldSelector)) })),
    create: ({ kind }, draft) => this.#write(() => this.#store.create(kind, draft)),
    patch: (_, object, patch) => this.#write(() => this.#store.patch(object, patch)),
    patchStatus: (_, object, status) => this.#write(() => this.#store.patch(object, { status })),
    delete: (_, object) =>
      this.call(() => this.#store.delete(object)).then(
        (deleted) => (deleted.metadata.finalizers?.length ? deleted : undefined),
        (error: Error) => (isGone(error) ? undefined : Promise.reject(error)),
      ),
  };

  /** Like the real caches, these take in the process's own writes ahead of everything else. */
  async #write(effect: () => Json) {
    const written = await this.call(effect);
    this.#seen = {
      ...this.#seen,
      [written.kind]: new Map(this.#seen[written.kind]).set(keyOf(written.metadata), written),
    };
    return written;
  }

  async call(effect: () => Json): Promise<Json> {
    const outcome = await new Promise<Outcome>((resolve) => this.calls.push(resolve));
    const result = outcome === 'fail' ? undefined : effect();
    if (outcome !== 'succeed') throw new Error(`made to ${outcome}`);
    return result;
  }

  /** Like the work queues, it runs a key once at a time. */
  async begin(key: string, position: number, pass: () => Promise<unknown>) {
    if (this.passes.has(key)) return;
    this.passes.set(key, position);
    pass()
      .catch((error) => (error instanceof TypeError || error instanceof RangeError) && this.bugs.push(error))
      .finally(() => this.passes.delete(key));
    await settle();
  }

  /** Lets the newest calls through, so that older passes stay stalled. The last one gets `outcome`. */
  async advance(count: number, outcome: Outcome = 'succeed', stalled = 0) {
    for (let left = count; left > 0 && this.calls.length > stalled; left--) {
      this.calls.pop()?.(left === 1 ? outcome : 'succeed');
      await settle();
    }
  }
}
