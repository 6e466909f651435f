import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { Agent, createServer, request } from 'node:https';
import type { AddressInfo, Socket } from 'node:net';
import { buffer } from 'node:stream/consumers';
import type { Json } from './api.ts';
import type { ControlPlane } from './control-plane.ts';

export interface SeenRequest {
  method: string;
  path: string;
  query: URLSearchParams;
  watch: boolean;
  body?: Json;
  time: number;
  /** Set once it has been answered. */
  status?: number;
  /** What the API server has sent so far. */
  answer: string;
}

/** Returning `'drop'` cuts the connection; returning a status code answers with it in the API server's place. */
export type Hook = (request: SeenRequest) => Verdict | Promise<Verdict>;
type Verdict = 'drop' | number | void;

/** Stands between a client with a bearer token and the real API server, to count, delay and break requests. */
export class ApiProxy {
  readonly requests: SeenRequest[] = [];
  /** How many connections clients have opened. */
  connections = 0;
  /** Runs before any request is passed on. */
  beforeRequest?: Hook;
  beforeWrite?: Hook;
  /** Runs once the API server has answered a write, before the client hears of it. */
  afterWrite?: Hook;
  readonly #target: string;
  readonly #upstream: Agent;
  readonly #server;
  readonly #sockets = new Set<Socket>();
  readonly #watches = new Map<() => void, SeenRequest>();
  readonly #streams = new Set<ServerResponse>();

  constructor({ url, ca, serving }: ControlPlane) {
    this.#target = url;
    this.#upstream = new Agent({ keepAlive: true, ca });
    const tls = { cert: readFileSync(serving.certFile), key: readFileSync(serving.keyFile) };
    this.#server = createServer({ ...tls, keepAliveTimeout: 90_000 }, (incoming, response) => {
      this.#serve(incoming, response).catch(() => response.destroy());
    });
    this.#server.on('connection', (socket: Socket) => {
      this.connections++;
      this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket)));
    });
  }

  get url() {
    return `https://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  get openWatches() {
    return this.#watches.size;
  }

  async listen() {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    return this;
  }

  /** The watches that are open now stay open and never deliver another byte. New ones work. */
  stallWatches(matches: (request: SeenRequest) => boolean = () => true) {
    for (const [stall, seen] of this.#watches) {
      if (matches(seen) && this.#watches.delete(stall)) stall();
    }
  }

  /** The watches that are open now deliver nothing until the returned function is called. */
  pauseWatches() {
    const paused = [...this.#streams];
    for (const stream of paused) stream.cork();
    return () => paused.forEach((stream) => stream.uncork());
  }

  dropConnections() {
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Answers the next `count` requests with 429 and a Retry-After of one second. */
  throttle(count: number) {
    this.beforeRequest = () => (count-- > 0 ? 429 : undefined);
  }

  /** Cuts the client off until `heal`. */
  partition() {
    this.beforeRequest = () => 'drop';
    this.dropConnections();
  }

  /** Removes every hook. */
  heal() {
    this.beforeRequest = this.beforeWrite = this.afterWrite = undefined;
  }

  async stop() {
    this.dropConnections();
    this.#upstream.destroy();
    await once(this.#server.close(), 'close');
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse) {
    const { method = 'GET', url = '/', headers } = incoming;
    const { pathname: path, searchParams: query } = new URL(url, this.#target);
    const content = await buffer(incoming);
    const body = content.length && headers['content-type']?.includes('json') ? JSON.parse(String(content)) : undefined;
    const watch = ['true', '1'].includes(query.get('watch') ?? '');
    const seen: SeenRequest = { method, path, query, watch, body, time: Date.now(), answer: '' };
    this.requests.push(seen);

    if (await intercept(this.beforeRequest, seen, response)) return;
    if (method !== 'GET' && (await intercept(this.beforeWrite, seen, response))) return;
    // A hook may have killed the client, whose request must then not arrive after all.
    if (incoming.socket.destroyed) return;

    const outgoing = request(this.#target + url, { method, headers, agent: this.#upstream });
    let stalled = false;
    const cut = () => stalled || response.destroy();
    response.once('close', () => response.writableFinished || outgoing.destroy());
    const [answer] = (await once(outgoing.on('error', cut).end(content), 'response')) as [IncomingMessage];
    answer.on('error', cut);
    seen.status = answer.statusCode;
    if (method !== 'GET' && (await intercept(this.afterWrite, seen, response))) return void answer.resume();

    response.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
    answer.on('data', (chunk) => (seen.answer += chunk)).pipe(response);
    if (!watch) return;
    const stall = () => {
      stalled = true;
      answer.unpipe(response).resume();
    };
    this.#watches.set(stall, seen);
    this.#streams.add(response);
    response.once('close', () => [this.#watches.delete(stall), this.#streams.delete(response)]);
  }
}

async function intercept(hook: Hook | undefined, seen: SeenRequest, response: ServerResponse) {
  const verdict = await hook?.(seen);
  if (verdict === 'drop') response.destroy();
  if (typeof verdict === 'number') {
    seen.status = verdict;
    const status = { kind: 'Status', apiVersion: 'v1', status: 'Failure', code: verdict, message: 'injected fault' };
    response.writeHead(verdict, { 'content-type': 'application/json', ...(verdict === 429 && { 'retry-after': '1' }) });
    response.end(JSON.stringify(status));
  }
  return verdict === 'drop' || typeof verdict === 'number';
}

export const startProxy = (cluster: ControlPlane) => new ApiProxy(cluster).listen();
