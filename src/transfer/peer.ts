import { once } from 'node:events';
import http from 'node:http';
import { Socket, type OnReadOpts } from 'node:net';
import { addAbortSignal, type Duplex } from 'node:stream';
import tls from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import type { z } from 'zod';
import type { Answer, Question } from './frames.ts';
import { peerKey, type Identity } from './identity.ts';
import { WindowLink } from './windows.ts';
import {
  CHUNK_BYTES,
  formatRequest,
  MAX_JSON_BYTES,
  readBody,
  type PeerRequest,
  type Readable,
  type Window,
} from './wire.ts';

/** A link that is silent for this long counts as broken. */
export const SILENCE_MS = 30_000;
/** The source may run LVM commands or walk a tree before it answers these. */
const SLOW_ACTIONS = ['open', 'changes', 'sparse-files', 'confirm', 'close'];
const SLOW_MS = 15 * 60_000;

export interface PeerAddress {
  host: string;
  port: number;
  publicKey: string;
}

/** A request, without the name of the copy, which the Peer adds. */
type Ask = PeerRequest extends infer Each ? (Each extends unknown ? Omit<Each, 'copy'> : never) : never;

/** The target's connections to the source of one copy. No request is sent to a peer with another key. */
export class Peer {
  readonly #agent = new http.Agent({ keepAlive: true });
  readonly #identity: Identity;
  readonly #address: PeerAddress;
  readonly #copy: string;
  readonly #signal: AbortSignal;
  readonly #upgraded = new Set<Socket>();
  #idle: { source: Readable; link: WindowLink }[] = [];

  constructor(identity: Identity, address: PeerAddress, copy: string, signal: AbortSignal) {
    [this.#identity, this.#address, this.#copy, this.#signal] = [identity, address, copy, signal];
    this.#agent.createConnection = (_, connected) => {
      this.#connect().then(
        (socket) => connected?.(null, socket),
        (error: unknown) => connected?.(error as Error, new Socket()),
      );
      return undefined;
    };
  }

  /** Returns the answer's body, which the caller must read to its end. It throws if the source refuses. */
  async send(ask: Ask): Promise<http.IncomingMessage> {
    const request = this.#request(ask, { agent: this.#agent });
    const [response] = (await once(request.end(), 'response')) as [http.IncomingMessage];
    if (response.statusCode === 200) return response;
    throw await refusalOf(response);
  }

  async json<T>(ask: Ask, schema: z.ZodType<T>, maxBytes = MAX_JSON_BYTES): Promise<T> {
    return schema.parse(JSON.parse((await readBody(await this.send(ask), maxBytes)).toString()));
  }

  async tell(ask: Ask): Promise<void> {
    await readBody(await this.send(ask), 0);
  }

  /** Puts the chunks that the source sends for one window at their places in `buffer`. */
  async window(source: Readable, window: Window & Question, buffer: Buffer): Promise<Answer> {
    this.#signal.throwIfAborted();
    for (const each of this.#idle) if (!isDeepStrictEqual(each.source, source)) each.link.close();
    this.#idle = this.#idle.filter((each) => each.link.isOpen);
    const link = this.#idle.pop()?.link ?? (await this.#link(source));
    const answer = await link.ask(window, buffer);
    this.#idle.push({ source, link });
    return answer;
  }

  /** Turns a connection into a plain stream in both directions. */
  async stream(ask: Ask): Promise<Duplex> {
    const socket = await this.#connect();
    socket.unshift(await this.#upgrade(socket, ask));
    return socket;
  }

  close(): void {
    this.#agent.destroy();
    for (const socket of this.#upgraded) socket.destroy();
  }

  /** Reads into one reused buffer. A new one for each piece would spend half of a copy's CPU time on garbage collection. */
  async #link(source: Readable): Promise<WindowLink> {
    const buffer = Buffer.alloc(CHUNK_BYTES);
    const callback = (length: number): boolean => {
      socket.emit('data', buffer.subarray(0, length));
      return true;
    };
    const socket = await this.#connect({ buffer, callback });
    await this.#upgrade(socket, { action: 'windows', ...source });
    return new WindowLink(socket, SILENCE_MS);
  }

  async #connect(onread?: OnReadOpts): Promise<Socket> {
    const [{ host, port, publicKey }, signal] = [this.#address, this.#signal];
    const options = { ...this.#identity.tls, host, port, onread, rejectUnauthorized: false, timeout: SILENCE_MS };
    const socket = tls.connect(options);
    const giveUp = () => socket.destroy(new Error(`${host}:${port} does not answer`));
    try {
      await once(socket.once('timeout', giveUp), 'secureConnect', { signal });
      if (peerKey(socket) !== publicKey) throw new Error(`${host}:${port} does not hold the source's key`);
      return socket.off('timeout', giveUp).setNoDelay().setKeepAlive(true, SILENCE_MS);
    } catch (error) {
      socket.destroy();
      throw error;
    }
  }

  /** Upgrades the connection, and returns any bytes that arrived together with the source's 101 response. */
  #upgrade(socket: Socket, ask: Ask): Promise<Buffer> {
    this.#upgraded.add(addAbortSignal(this.#signal, socket).on('close', () => this.#upgraded.delete(socket)));
    const headers = { connection: 'upgrade', upgrade: ask.action };
    return new Promise((resolve, reject) => {
      this.#request(ask, { headers, createConnection: () => socket })
        .on('upgrade', (_, __, head) => {
          socket.setTimeout(0);
          resolve(head);
        })
        .on('response', (response) => void refusalOf(response).then(reject, reject))
        .on('error', reject)
        .end();
    });
  }

  #request(ask: Ask, options: http.RequestOptions): http.ClientRequest {
    const path = formatRequest({ ...ask, copy: this.#copy });
    const timeout = SLOW_ACTIONS.includes(ask.action) ? SLOW_MS : SILENCE_MS;
    const request = http.request({ ...options, method: 'POST', path, timeout, signal: this.#signal });
    // An error after the answer has begun also ends the answer's body, and is reported from there.
    request.on('error', () => undefined);
    return request.on('timeout', () => request.destroy(new Error(`The source was silent for ${timeout / 1000}s`)));
  }
}

async function refusalOf(response: http.IncomingMessage): Promise<Error> {
  return new Error(`The source says: ${(await readBody(response, MAX_JSON_BYTES)).toString()}`);
}
