import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { forEachInSlices } from '../concurrency/slices.ts';
import type { Client, ListOptions, WatchEvent } from './client.ts';
import { isKindMissing, messageOf } from './errors.ts';
import { Index } from './index-map.ts';
import { keyOf, type KubeObject, type Log, type Resource } from './types.ts';

export interface CacheOptions<T> extends ListOptions<T> {
  log: Log;
  /** Each watch is renewed within this time, so a silent one is noticed after it. */
  watchTimeoutMs: number;
  /** They are dropped otherwise, because they are often the larger part of an object. */
  keepManagedFields?: boolean;
  /** The kind is another project's and may be absent. It is followed only once this has settled, and nobody waits for it. */
  whenWanted?: Promise<unknown>;
}

export interface Change<T> {
  /** Undefined for a new object. */
  previous: T | undefined;
  deleted: boolean;
  /** A listing has shown it, so there may have been changes in between that nobody saw. */
  listed: boolean;
}

/** `object` is the latest state known. */
export type ChangeHandler<T> = (object: T, change: Change<T>) => void;

/** NaN if it is no number, and then neither older nor newer than any other. */
const versionOf = (object: KubeObject | undefined) => Number(object?.metadata.resourceVersion ?? 0);
const arrivalKey = ({ metadata }: KubeObject) => `${metadata.uid}/${metadata.resourceVersion}`;

/** Finds the objects that have a value. */
export type LookUp<T extends KubeObject> = ((value: string) => T[]) & Pick<Index<T>, 'first' | 'count'>;

/**
 * While V8 marks a large heap, each allocation pays for a part of that, and a page of 500 could take 250 ms to parse.
 * Smaller pages would slow the start, as etcd counts the remaining keys for each.
 */
const PAGE_SIZE = 100;
const REMEMBERED_EVENTS = 1000;
const FIRST_RETRY_MS = 100;
const LAST_RETRY_MS = 5000;

/** A copy of a collection that follows the API server through any failure. It may lag, so by itself it never proves absence. */
export class Cache<T extends KubeObject> {
  /** Why the copy is not following the API server, or undefined while it is. */
  problem: string | undefined;
  /** When it was last listed in full, as a `performance.now()`. */
  listedAt = 0;

  readonly #client: Client;
  readonly #resource: Resource<T>;
  readonly #options: CacheOptions<T>;
  readonly #objects = new Map<string, T>();
  readonly #indexes: Index<T>[] = [];
  readonly #handlers: ChangeHandler<T>[] = [];
  readonly #loaded = Promise.withResolvers<undefined>();
  readonly #listed = Promise.withResolvers<undefined>();
  /** When the watch brought each of the latest versions, by UID and version. */
  readonly #arrivals = new Map<string, number>();
  readonly #awaited = new Set<() => void>();
  /** How far the watch has got. */
  #version = '';

  constructor(client: Client, resource: Resource<T>, options: CacheOptions<T>) {
    this.#client = client;
    this.#resource = resource;
    this.#options = options;
    this.problem = `${resource.plural} are not listed yet`;
    if (options.whenWanted) this.#loaded.resolve(undefined);
    client.onWrite((written) => written.kind === resource.kind && this.#anticipate(written as T));
  }

  /** Settles after the first listing, or once the API server has said that it does not serve the kind. */
  get loaded(): Promise<void> {
    return this.#loaded.promise;
  }

  /** Does the same for a kind that is followed only when wanted. */
  get listed(): Promise<void> {
    return this.#listed.promise;
  }

  get size(): number {
    return this.#objects.size;
  }

  /**
   * Says whether the watch brings this very write in time. The copy then has all that was written before it, as a listing
   * at that moment would. `since` is the `performance.now()` before the write, as a rewound etcd uses its versions again.
   */
  async hasCaughtUp(written: T, since: number, timeoutMs: number): Promise<boolean> {
    const hasArrived = () => (this.#arrivals.get(arrivalKey(written)) ?? -Infinity) >= since;
    if (hasArrived()) return true;
    const { promise, resolve } = Promise.withResolvers<boolean>();
    const check = () => hasArrived() && resolve(true);
    const timer = setTimeout(() => resolve(false), timeoutMs);
    this.#awaited.add(check);
    return promise.finally(() => {
      clearTimeout(timer);
      this.#awaited.delete(check);
    });
  }

  get(key: string): T | undefined {
    return this.#objects.get(key);
  }

  list(): T[] {
    return [...this.#objects.values()];
  }

  /** Returns a look-up by the value or values that `valuesOf` gives. Call it before `run`. */
  index(valuesOf: (object: T) => string | string[] | undefined): LookUp<T> {
    const index = new Index(valuesOf);
    this.#indexes.push(index);
    return Object.assign((value: string) => index.find(value), {
      first: index.first.bind(index),
      count: index.count.bind(index),
    });
  }

  onChange(handler: ChangeHandler<T>): void {
    this.#handlers.push(handler);
  }

  async run(signal: AbortSignal): Promise<void> {
    if (this.#options.whenWanted) await Promise.race([this.#options.whenWanted, once(signal, 'abort')]);
    let retryMs = FIRST_RETRY_MS;
    const stopped = () => signal.aborted;
    while (!stopped()) {
      const started = performance.now();
      try {
        await this.#relist(signal);
        await this.#follow(signal);
      } catch (error) {
        if (stopped()) return;
        await this.#fail(error);
      }
      retryMs = performance.now() - started > LAST_RETRY_MS ? FIRST_RETRY_MS : Math.min(retryMs * 2, LAST_RETRY_MS);
      await sleep(retryMs * (0.5 + Math.random() / 2), undefined, { signal }).catch(() => undefined);
    }
  }

  async #relist(signal: AbortSignal): Promise<void> {
    const trim = (received: T) => {
      const object = this.#trim(received);
      const known = this.get(keyOf(object.metadata));
      // A second copy of every unchanged object would double the memory until the listing ends.
      return known && isDeepStrictEqual(known, object) ? known : object;
    };
    const options = { ...this.#options, pageSize: PAGE_SIZE, trim };
    const { items, resourceVersion } = await this.#client.list(this.#resource, options, signal);
    this.problem = undefined;
    this.listedAt = performance.now();
    this.#version = resourceVersion;
    await this.#replace(items);
  }

  /** Takes in a write of our own ahead of the watch, or the next pass would repeat it and meet a conflict. */
  #anticipate(written: T): void {
    const { namespace, fieldSelector, labelSelector } = this.#options;
    const cached = this.get(keyOf(written.metadata));
    const belongs = cached?.metadata.uid === written.metadata.uid || !(namespace ?? fieldSelector ?? labelSelector);
    const isNews = versionOf(written) > Math.max(Number(this.#version), versionOf(cached));
    if (belongs && isNews && !this.problem) this.#notify(this.#store(this.#trim(written), false));
  }

  /**
   * Resumes only after a watch that ran its full time. After anything else etcd may have been rewound, and a watch
   * from a version that now lies in the future would skip changes without a word.
   */
  async #follow(signal: AbortSignal): Promise<void> {
    const { namespace, fieldSelector, labelSelector, watchTimeoutMs } = this.#options;
    const handle = ({ type, object }: WatchEvent<T>) => {
      this.#version = object.metadata.resourceVersion;
      if (type === 'BOOKMARK') return;
      const known = this.get(keyOf(object.metadata));
      // An object that has left the selection gets no further event, even if we have written to it since.
      const left = type === 'DELETED' && known?.metadata.uid === object.metadata.uid;
      const anticipated = !left && versionOf(object) <= versionOf(known);
      if (!anticipated) this.#notify(this.#store(this.#trim(object), type === 'DELETED'));
      this.#noteArrival(object);
    };
    for (;;) {
      const timeoutSeconds = Math.ceil((watchTimeoutMs / 1000) * (0.75 + Math.random() / 4));
      const options = {
        namespace,
        fieldSelector,
        labelSelector,
        resourceVersion: this.#version,
        timeoutSeconds,
        signal,
      };
      const started = performance.now();
      await this.#client.watch(this.#resource, options, handle);
      if (performance.now() - started < timeoutSeconds * 1000 - 100) return;
    }
  }

  #noteArrival(object: T): void {
    if (this.#arrivals.size >= REMEMBERED_EVENTS) this.#arrivals.delete(this.#arrivals.keys().next().value ?? '');
    this.#arrivals.set(arrivalKey(object), performance.now());
    for (const check of this.#awaited) check();
  }

  async #fail(error: unknown): Promise<void> {
    const problem = `cannot follow ${this.#resource.plural}: ${messageOf(error)}`;
    const level = this.#options.whenWanted && isKindMissing(error) ? 'debug' : 'warn';
    if (problem !== this.problem) this.#options.log[level](problem);
    this.problem = problem;
    // Work on other kinds must go on, or deleting all the CRDs at once would hang.
    if (isKindMissing(error)) await this.#replace([]);
  }

  /** Takes in a whole listing one object at a time, as a watch would bring the same changes. */
  async #replace(items: T[]): Promise<void> {
    const [before, listed] = [this.list(), new Set<string>()];
    await forEachInSlices(items, (item) => {
      if (before.length > 0) listed.add(keyOf(item.metadata));
      this.#notify(this.#store(item, false, true));
    });
    await forEachInSlices(before, (old) => {
      if (!listed.has(keyOf(old.metadata))) this.#notify(this.#store(old, true, true));
    });
    this.#loaded.resolve(undefined);
    this.#listed.resolve(undefined);
  }

  #trim(received: T): T {
    // Deleting the field would turn the object into a hash table, several times its size.
    if (!this.#options.keepManagedFields) received.metadata.managedFields = undefined;
    return this.#options.trim?.(received) ?? received;
  }

  #store(object: T, deleted: boolean, listed = false): Parameters<ChangeHandler<T>> {
    const key = keyOf(object.metadata);
    const previous = this.#objects.get(key);
    if (deleted) this.#objects.delete(key);
    else this.#objects.set(key, object);
    for (const index of this.#indexes) index.update(key, previous, deleted ? undefined : object);
    return [object, { previous, deleted, listed }];
  }

  #notify(change: Parameters<ChangeHandler<T>>): void {
    for (const handler of this.#handlers) {
      try {
        handler(...change);
      } catch (error) {
        this.#options.log.error(`a handler of ${this.#resource.plural} failed: ${messageOf(error)}`);
      }
    }
  }
}
