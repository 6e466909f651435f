import { text } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import { forEachInSlices, Turns } from '../concurrency/slices.ts';
import { ApiError, isGone, type Status } from './errors.ts';
import { SharedStrings } from './shared-strings.ts';
import { Transport, type Connection, type Request } from './transport.ts';
import {
  pods,
  type KubeObject,
  type ObjectMeta,
  type ObjectName,
  type Pod,
  type Resource,
  type Selection,
} from './types.ts';

/** A JSON merge patch: null removes a field, and a list replaces the whole list. */
export type Patch<T> = T extends unknown[] ? T : T extends object ? { [Key in keyof T]?: Patch<T[Key]> | null } : T;

export type Draft<T extends KubeObject> = Omit<T, keyof KubeObject> & { metadata: Partial<ObjectMeta> };

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

export interface WatchOptions extends Selection {
  resourceVersion: string;
  timeoutSeconds: number;
  signal: AbortSignal;
}

export interface ListOptions<T> extends Selection {
  pageSize?: number;
  /** Keeps only what is needed of each object, as soon as it arrives. */
  trim?: (object: T) => T;
}

interface DeleteOptions {
  anyVersion?: boolean;
  gracePeriodSeconds?: number;
  /** Without this, a Job's pods outlive it. */
  propagationPolicy?: 'Background';
}

export type RequestOptions = Pick<Request, 'timeoutMs' | 'urgent'>;

const PAGE_SIZE = 500;
const LOG_TIMEOUT_MS = 3000;
/** A watch counts as dead if the server has not ended it this long after its time-out. */
const WATCH_SLACK_MS = 5000;

/**
 * A client for any kind, in plain JSON. Every read goes to the API server. Patches and deletions carry the object's
 * UID and resourceVersion, so they fail if it has changed since it was read.
 */
export class Client {
  /** Keeps the pages of concurrent listings from all being parsed in one turn of the event loop. */
  readonly #pageTurns = new Turns();
  readonly #transport: Transport;
  readonly #strings = new SharedStrings();
  readonly #writeHandlers: ((written: KubeObject) => void)[] = [];

  constructor(connection: Connection) {
    this.#transport = new Transport(connection);
  }

  /** The API server's time, in milliseconds since the epoch. */
  now(): number {
    return this.#transport.clock.now();
  }

  /** Undefined only when the API server says that the object does not exist. */
  async get<R extends Resource>(resource: R, name: ObjectName, options?: RequestOptions) {
    type T = NonNullable<R['objectType']>;
    return unlessGone(this.#transport.json<T>({ method: 'GET', path: pathOf(resource, name), ...options }));
  }

  /** For a large object, this costs the API server and this process half as much as `get`. */
  async getMetadata(resource: Resource, name: ObjectName): Promise<ObjectMeta | undefined> {
    const request = { method: 'GET', path: pathOf(resource, name), metadataOnly: true } as const;
    return (await unlessGone(this.#transport.json<KubeObject>(request)))?.metadata;
  }

  /** Reads something that is not an object, such as /version. */
  async getPath<T>(path: string): Promise<T> {
    return this.#transport.json<T>({ method: 'GET', path });
  }

  async list<T extends KubeObject>(resource: Resource<T>, options?: ListOptions<T>): Promise<T[]> {
    return (await this.listWithVersion(resource, options)).items;
  }

  /** Also returns the resourceVersion from which a watch goes on. */
  async listWithVersion<T extends KubeObject>(
    resource: Resource<T>,
    options: ListOptions<T> = {},
    signal?: AbortSignal,
  ) {
    const { namespace, fieldSelector, labelSelector, pageSize = PAGE_SIZE, trim = (item: T) => item } = options;
    const listing = { items: [] as T[], resourceVersion: '' };
    let next: string | undefined;
    do {
      const parameters = query({ fieldSelector, labelSelector, limit: pageSize, continue: next });
      const path = pathOf(resource, { namespace }) + parameters;
      const body = await this.#transport.stream({ method: 'GET', path, signal }, text);
      if (next) await this.#pageTurns.next();
      const page = JSON.parse(body) as { items: T[]; metadata: { resourceVersion: string; continue?: string } };
      // The items of built-in lists come without their kind.
      const { apiVersion, kind } = resource;
      listing.items.push(
        ...page.items.map((item) => trim(this.#strings.share(Object.assign(item, { apiVersion, kind })))),
      );
      listing.resourceVersion = page.metadata.resourceVersion;
      next = page.metadata.continue;
    } while (next);
    return listing;
  }

  async create<T extends KubeObject>(resource: Resource<T>, draft: Draft<NoInfer<T>>, options?: RequestOptions) {
    const body = { apiVersion: resource.apiVersion, kind: resource.kind, ...draft };
    const path = pathOf(resource, { namespace: draft.metadata.namespace });
    return this.#write<T>({ method: 'POST', path, body, ...options });
  }

  async patch<T extends KubeObject>(resource: Resource, object: T, patch: Patch<NoInfer<T>>, options?: RequestOptions) {
    const body = withPreconditions(object, patch);
    return this.#write<T>({ method: 'PATCH', path: pathOf(resource, object.metadata), body, ...options });
  }

  async patchStatus<T extends KubeObject>(resource: Resource, object: T, status: object) {
    const body = withPreconditions(object, { status });
    return this.#write<T>({ method: 'PATCH', path: `${pathOf(resource, object.metadata)}/status`, body });
  }

  /** Returns the object while finalizers keep it, and undefined once it is gone. */
  async delete<T extends KubeObject>(
    resource: Resource,
    object: T,
    { anyVersion, ...options }: DeleteOptions = {},
  ): Promise<T | undefined> {
    const { uid, resourceVersion } = object.metadata;
    const preconditions = anyVersion ? { uid } : { uid, resourceVersion };
    const body = { apiVersion: 'v1', kind: 'DeleteOptions', preconditions, ...options };
    const path = pathOf(resource, object.metadata);
    const answer = await unlessGone(this.#transport.json<T>({ method: 'DELETE', path, body }));
    return answer?.metadata.finalizers?.length ? this.#announce(answer) : undefined;
  }

  /** Asks for the pod to be stopped. The API server refuses with a 429 what a disruption budget does not allow. */
  async evict({ metadata: { name, namespace, uid } }: Pod, { dryRun = false } = {}): Promise<void> {
    const deleteOptions = { preconditions: { uid }, dryRun: dryRun ? ['All'] : undefined };
    const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace }, deleteOptions };
    const path = `${pathOf(pods, { name, namespace })}/eviction`;
    await unlessGone(this.#transport.json({ method: 'POST', path, body, noRetry: true }));
  }

  async lastLogLine({ metadata }: Pod, container: string): Promise<string> {
    const path = `${pathOf(pods, metadata)}/log${query({ container, tailLines: 1 })}`;
    return (await this.#transport.stream({ method: 'GET', path, timeoutMs: LOG_TIMEOUT_MS }, text)).trim();
  }

  /** Returns when the server ends the watch. Throws when it breaks, expires or outlives its time-out in silence. */
  async watch<T extends KubeObject>(
    resource: Resource<T>,
    options: WatchOptions,
    handle: (event: WatchEvent<T>) => void,
  ) {
    const { namespace, signal, ...parameters } = options;
    const path = pathOf(resource, { namespace }) + query({ ...parameters, watch: true, allowWatchBookmarks: true });
    const timeoutMs = options.timeoutSeconds * 1000 + WATCH_SLACK_MS;
    await this.#transport.stream({ method: 'GET', path, timeoutMs, signal }, async (response) => {
      let unfinished = '';
      for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
        const lines = (unfinished + chunk).split('\n');
        unfinished = lines.pop() ?? '';
        await forEachInSlices(lines.filter(Boolean), (line) =>
          handle(this.#strings.share(parseEvent<T>(resource, line))),
        );
        // Chunks that have piled up would otherwise follow each other with no turn of the event loop between them.
        await setImmediate();
      }
    });
  }

  close(): void {
    this.#transport.close();
  }

  /** Calls `handler` after each write of this client, with the object as the API server has stored it. */
  onWrite(handler: (written: KubeObject) => void): void {
    this.#writeHandlers.push(handler);
  }

  async #write<T extends KubeObject>(request: Request): Promise<T> {
    return this.#announce(await this.#transport.json<T>(request));
  }

  #announce<T extends KubeObject>(written: T): T {
    for (const handler of this.#writeHandlers) handler(written);
    return written;
  }
}

function parseEvent<T>(resource: Resource, line: string): WatchEvent<T> {
  const event = JSON.parse(line) as WatchEvent<T> | { type: 'ERROR'; object: Status };
  if (event.type === 'ERROR') throw new ApiError(`watch ${resource.plural}`, event.object.code ?? 500, event.object);
  return event;
}

function withPreconditions({ metadata: { uid, resourceVersion } }: KubeObject, patch: object): object {
  return { ...patch, metadata: { ...(patch as { metadata?: object }).metadata, uid, resourceVersion } };
}

function unlessGone<T>(answer: Promise<T>): Promise<T | undefined> {
  return answer.catch((error: unknown) => {
    if (!isGone(error)) throw error;
    return undefined;
  });
}

function pathOf({ apiVersion, plural }: Resource, { name, namespace }: Partial<ObjectName>): string {
  // Such a name would address the whole collection, or another one.
  if (name !== undefined && /^\.{0,2}$/.test(name)) throw new Error(`"${name}" is not a name for ${plural}`);
  const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  const root = apiVersion.includes('/') ? '/apis' : '/api';
  return `${root}/${apiVersion}${scope}/${plural}${name ? `/${encodeURIComponent(name)}` : ''}`;
}

function query(parameters: Record<string, string | number | boolean | undefined>): string {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
  return `?${new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)])).toString()}`;
}
