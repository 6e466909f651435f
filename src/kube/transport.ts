import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { ServerClock } from './clock.ts';
import type { KubeConfig } from './config.ts';
import type { Credentials, Identity } from './credentials.ts';
import { ApiError, messageOf, type Status } from './errors.ts';
import { proxyAgent } from './proxy.ts';

export interface Request {
  method: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  path: string;
  body?: unknown;
  /** Covers retries and the whole response. */
  timeoutMs?: number;
  signal?: AbortSignal;
  /** Sent on connections that are kept for such requests, so that it never waits behind a burst of others. */
  urgent?: boolean;
  /** A 429 is this request's answer, and is not waited out. */
  impatient?: boolean;
  /** The answer may leave out all but the object's metadata. */
  metadataOnly?: boolean;
}

const DEFAULT_TIMEOUT_MS = 30_000;
const MAX_CONNECTIONS = 64;
const METADATA = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1';

/** HTTP to the API server, on kept connections, with a deadline, and patient with 429. */
export class Transport {
  readonly clock = new ServerClock();
  readonly #credentials: Credentials;
  readonly #server: string;
  /** The server as errors name it. */
  readonly #route: string;
  readonly #protocol: typeof http | typeof https;
  readonly #agents: Record<'usual' | 'urgent', http.Agent>;

  constructor(config: KubeConfig) {
    const { server, proxy, credentials } = config;
    this.#credentials = credentials;
    this.#server = server;
    this.#route = proxy ? `${server} through the proxy ${proxy.host}` : server;
    this.#protocol = server.startsWith('http:') ? http : https;
    const options = { keepAlive: true, maxSockets: MAX_CONNECTIONS, timeout: 60_000 };
    const agent = () =>
      proxy ? proxyAgent(proxy, server, options, credentials.trust()) : new this.#protocol.Agent(options);
    this.#agents = { usual: agent(), urgent: agent() };
  }

  async json<T>(request: Request): Promise<T> {
    return this.stream(request, async (response) => JSON.parse(await text(response)) as T);
  }

  async stream<T>(request: Request, read: (response: http.IncomingMessage) => Promise<T>): Promise<T> {
    // This comes before the deadline, because a credential plugin may wait for a person.
    const identity = await this.#credentials.current();
    const timeoutMs = request.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    const cancel = new AbortController();
    const abort = () => cancel.abort();
    const deadline = setTimeout(abort, timeoutMs);
    request.signal?.addEventListener('abort', abort);
    try {
      request.signal?.throwIfAborted();
      return await read(await this.#successfulResponse(request, identity, cancel.signal));
    } catch (error) {
      if (error instanceof ApiError) throw error;
      const timedOut = cancel.signal.aborted && !request.signal?.aborted;
      // Whatever silenced this connection has probably silenced the idle ones.
      if (timedOut) this.#closeIdleConnections();
      const cause = timedOut ? `no answer within ${timeoutMs / 1000}s` : messageOf(error);
      throw new Error(`${describe(request)} at ${this.#route}: ${cause}`, { cause: error });
    } finally {
      clearTimeout(deadline);
      request.signal?.removeEventListener('abort', abort);
    }
  }

  close(): void {
    for (const agent of Object.values(this.#agents)) agent.destroy();
  }

  #closeIdleConnections(): void {
    const idle = Object.values(this.#agents).flatMap((agent) => Object.values(agent.freeSockets).flat());
    for (const socket of idle) socket?.destroy();
  }

  async #successfulResponse(request: Request, identity: Identity, signal: AbortSignal) {
    for (;;) {
      const sentAt = performance.now();
      const response = await this.#send(request, identity, signal);
      const code = response.statusCode ?? 0;
      if (code >= 200 && code < 300) {
        // An error may come from a proxy in between, with a date from its own clock.
        this.clock.observe(response.headers.date, sentAt);
        return response;
      }
      const error = new ApiError(describe(request), code, parseStatus(await text(response)));
      if (code === 401) this.#credentials.reject(identity);
      if (code !== 429 || request.impatient) throw error;
      const seconds = Number(response.headers['retry-after']) || 1;
      await sleep(seconds * 1000 * (1 + Math.random() / 4), undefined, { signal }).catch(() => Promise.reject(error));
    }
  }

  #send({ method, path, body, urgent, metadataOnly }: Request, identity: Identity, signal: AbortSignal) {
    const agent = this.#agents[urgent ? 'urgent' : 'usual'];
    const payload = body === undefined ? '' : JSON.stringify(body);
    const headers = {
      ...identity.headers,
      accept: metadataOnly ? METADATA : 'application/json',
      'user-agent': 'localvolume',
      'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
      'content-length': Buffer.byteLength(payload),
    };
    return new Promise<http.IncomingMessage>((resolve, reject) => {
      this.#protocol
        .request(this.#server + path, { ...identity.tls, agent, method, headers, signal }, resolve)
        .on('error', reject)
        .end(payload);
    });
  }
}

function describe({ method, path }: Request): string {
  return `${method} ${path.replace(/\?.*/, '')}`;
}

function parseStatus(body: string): Status {
  try {
    return (JSON.parse(body) as Status | null) ?? {};
  } catch {
    return { message: body.trim().slice(0, 200) || undefined };
  }
}
