// The methods of src/kube/client.ts over the store. Each request is a call of the process, so it can stall or fail.
import { isGone } from '../../src/kube/errors.ts';
import { keyOf } from '../../src/kube/types.ts';
import type { Json } from '../lab/api.ts';
import type { Process } from './process.ts';
import type { Change } from './store.ts';
import type { World } from './world.ts';

/** Caches trim the metadata of what they receive in place. */
const copyOf = (object: Json) => object && { ...object, metadata: { ...object.metadata } };

function selector({ namespace, fieldSelector, labelSelector }: Json): (object: Json) => boolean {
  const [path, value] = fieldSelector?.split('=') ?? [];
  const fields = path?.split('.');
  const [label, labelValue] = labelSelector?.split('=') ?? [];
  const hasLabel = (found?: string) => found !== undefined && found === (labelValue ?? found);
  return (object) =>
    (!namespace || object.metadata.namespace === namespace) &&
    (!label || hasLabel(object.metadata.labels?.[label])) &&
    (!fields || fields.reduce((parent, field) => parent?.[field], object) === value);
}

/** One open watch. Events that come while the process lags behind on that kind wait here. */
export class Watch {
  readonly kind: string;
  readonly ended = Promise.withResolvers<void>();
  readonly #process: Process;
  readonly #selects: (object: Json) => boolean;
  readonly #handle: (event: Json) => void;
  #events: Json[] = [];

  constructor(process: Process, kind: string, options: Json, handle: (event: Json) => void) {
    this.#process = process;
    this.kind = kind;
    this.#selects = selector(options);
    this.#handle = handle;
  }

  offer({ object, previous, gone }: Change) {
    if (object.kind !== this.kind) return;
    const [was, is] = [previous && this.#selects(previous), !gone && this.#selects(object)];
    if (!was && !is) return;
    const present = was ? 'MODIFIED' : 'ADDED';
    const event = { type: is ? present : 'DELETED', object: copyOf(object), late: this.#process.lagsOn(this.kind) };
    if (this.#events.push(event) === 1) this.deliver();
  }

  deliver() {
    if (this.#events.length === 0) return;
    this.#process.soon(() => {
      if (this.#events.length === 0 || (this.#events[0].late && this.#process.lagsOn(this.kind))) return;
      this.#handle(this.#events.shift());
      this.deliver();
    });
  }

  /** The events that have not been delivered are lost. */
  cut() {
    this.#events = [];
    this.#process.soon(() => this.ended.reject(new Error('the watch was cut')));
  }
}

export function createClient(process: Process, { store, workload }: World) {
  const writeHandlers: ((written: Json) => void)[] = [];
  const announce = (written: Json) => {
    for (const handle of writeHandlers) handle(written);
    return written;
  };
  const write = (verb: string, kind: string, effect: () => Json) =>
    process.call({ verb, kind }, () => copyOf(effect()));
  function remove(seen: Json, { anyVersion, gracePeriodSeconds }: Json) {
    const current = anyVersion && store.get(seen.kind, keyOf(seen.metadata));
    const deleted = store.delete(current?.metadata?.uid === seen.metadata.uid ? current : seen, process);
    return gracePeriodSeconds === 0 ? store.patch(deleted, { metadata: { finalizers: null } }, process) : deleted;
  }
  const listWithVersion = ({ kind }, options: Json = {}) =>
    process.call({ verb: 'list', kind }, () => {
      const items = store.list(kind).filter(selector(options)).map(copyOf);
      return { items: options.trim ? items.map(options.trim) : items, resourceVersion: String(store.version) };
    });

  return {
    now: () => store.now(),
    onWrite: (handler) => writeHandlers.push(handler),
    get: ({ kind }, name) => process.call({ verb: 'get', kind }, () => copyOf(store.get(kind, keyOf(name)))),
    getMetadata: ({ kind }, name) =>
      process.call({ verb: 'get', kind }, () => copyOf(store.get(kind, keyOf(name)))?.metadata),
    listWithVersion,
    list: async (resource, options) => (await listWithVersion(resource, options)).items,
    create({ kind }, draft) {
      // Nothing reads Events, and the recorder has logged each one already.
      if (kind === 'Event') return Promise.resolve(draft);
      return write('create', kind, () => store.create(kind, draft, process)).then(announce);
    },
    patch: ({ kind }, object, patch) => write('patch', kind, () => store.patch(object, patch, process)).then(announce),
    patchStatus: ({ kind }, object, status) =>
      write('patchStatus', kind, () => store.patch(object, { status }, process)).then(announce),
    delete: ({ kind }, object, options = {}) =>
      write('delete', kind, () => remove(object, options)).then(
        (deleted) => (deleted.metadata.finalizers?.length ? announce(deleted) : undefined),
        (error: Error) => (isGone(error) ? undefined : Promise.reject(error)),
      ),
    evict: (pod, { dryRun = false } = {}) =>
      process.call({ verb: dryRun ? 'get' : 'evict', kind: 'Pod' }, () => workload.evict(pod, dryRun, process)),
    watch({ kind }, options, handle) {
      const watch = new Watch(process, kind, options, handle);
      const missed = store.version - Number(options.resourceVersion);
      if (missed < 0 || missed > store.changes.length) return Promise.reject(new Error('that version is unknown'));
      for (const change of store.changes.slice(store.changes.length - missed)) watch.offer(change);
      process.watches.push(watch);
      return watch.ended.promise;
    },
  };
}
