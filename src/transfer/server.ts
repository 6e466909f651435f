import { once } from 'node:events';
import { createReadStream } from 'node:fs';
import type { FileHandle } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import https from 'node:https';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { TLSSocket } from 'node:tls';
import { sectorBytesOf, WindowBuffers } from './device.ts';
import { peerKey, type Identity } from './identity.ts';
import { canHaveManifest, Manifests, SETTLING_MS } from './manifest.ts';
import { SILENCE_MS } from './peer.ts';
import { sendTree } from './rsync.ts';
import type { Authorize, Source } from './source.ts';
import { chunksWithData, findSparseFiles, openBeneath } from './sparse.ts';
import { sendWindows } from './windows.ts';
import * as wire from './wire.ts';

const MAX_CONNECTIONS = 256;
const RECHECK_MS = 1000;
const REFUSAL_MS = 1000;
/** Every unauthorized request gets this same answer, so that it learns nothing about which copies exist. */
const FORBIDDEN = 'No copy of that name is under way for your key.';

class Forbidden extends Error {}

/** Serves volumes to the targets of their copies. */
export class TransferServer {
  readonly #server: https.Server;
  readonly #authorize: Authorize;
  readonly #buffers = new WindowBuffers();
  readonly #manifests: Manifests;
  readonly #keys = new WeakMap<object, string>();
  /** The latest pass over a tree, by copy. */
  readonly #trees = new Map<string, { status: wire.TreeStatus; channel: Duplex }>();
  readonly #channels = new Set<Duplex>();

  constructor(identity: Identity, authorize: Authorize, manifests = new Manifests(SETTLING_MS.source)) {
    this.#authorize = authorize;
    this.#manifests = manifests;
    const limits = { handshakeTimeout: SILENCE_MS, requestTimeout: SILENCE_MS, keepAliveTimeout: SILENCE_MS };
    this.#server = https.createServer({ ...identity.tls, ...limits, requestCert: true, rejectUnauthorized: false });
    this.#server.maxConnections = MAX_CONNECTIONS;
    this.#server.prependListener('secureConnection', (socket: TLSSocket) => {
      const key = peerKey(socket);
      if (key) this.#keys.set(socket.setKeepAlive(true, SILENCE_MS), key);
      else socket.destroy();
    });
    this.#server.on('request', (request: IncomingMessage, response: ServerResponse) => {
      this.#answer(request, response).catch((error: unknown) => {
        if (response.headersSent) response.destroy();
        else response.writeHead(statusOf(error), { connection: 'close' }).end(textOf(error));
      });
    });
    this.#server.on('upgrade', (request: IncomingMessage, channel: Duplex) => {
      this.#channels.add(channel);
      channel.on('error', () => channel.destroy()).on('close', () => this.#channels.delete(channel));
      this.#upgrade(request, channel).catch((error: unknown) => refuse(channel, error));
    });
  }

  /** Returns the port. */
  async listen(address: { host?: string; port: number }): Promise<number> {
    await once(this.#server.listen(address), 'listening');
    return (this.#server.address() as { port: number }).port;
  }

  close(): void {
    this.#server.close().closeAllConnections();
    for (const channel of this.#channels) channel.destroy();
  }

  async #admit(request: IncomingMessage): Promise<{ ask: wire.PeerRequest; source: Source }> {
    const ask = wire.parseRequest(request.url ?? '');
    const key = this.#keys.get(request.socket);
    const source = ask && key ? await this.#authorize(ask.copy, key).catch(() => undefined) : undefined;
    if (!ask || !source) throw new Forbidden(FORBIDDEN);
    return { ask, source };
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const { ask, source } = await this.#admit(request);
    await wire.readBody(request, 0);
    switch (ask.action) {
      case 'open':
        return response.end(JSON.stringify(await withTraits(source, await source.open(ask))));
      case 'changes':
        return response.end((await changesOf(source, ask))?.bits);
      case 'sparse-files':
        return response.end(JSON.stringify(await sparseFilesOf(source, ask.version)));
      case 'tree-status':
        return response.end(JSON.stringify(this.#treeStatus(ask.copy)));
      case 'confirm':
        return source.confirm(ask.version).then(() => response.end());
      case 'close':
        return source.close().then(() => response.end());
      case 'windows':
      case 'tree':
        throw new Error('Data is sent only over an upgraded connection.');
    }
  }

  #treeStatus(copy: string): wire.TreeStatus {
    const status = this.#trees.get(copy)?.status;
    if (!status) throw new Error('No pass over the tree is known.');
    if (status.code !== undefined) this.#trees.delete(copy);
    return status;
  }

  async #upgrade(request: IncomingMessage, channel: Duplex): Promise<void> {
    const { ask } = await this.#admit(request);
    if (ask.action === 'tree') return this.#sendTree(request, ask, channel);
    if (ask.action !== 'windows') throw new Error('Only data is sent over an upgraded connection.');
    request.socket.setTimeout(SILENCE_MS, () => channel.destroy());
    channel.write(switchingTo(ask.action));
    const openDevice = async () => openReadable((await this.#admit(request)).source, ask);
    await sendWindows(channel, openDevice, this.#buffers).catch(() => channel.destroy());
  }

  async #sendTree(
    request: IncomingMessage,
    ask: Extract<wire.PeerRequest, { action: 'tree' }>,
    channel: Duplex,
  ): Promise<void> {
    const { handle } = await (await this.#admit(request)).source.data(ask.version);
    const status = { bytesDone: 0, message: '' };
    this.#trees.get(ask.copy)?.channel.destroy();
    this.#trees.set(ask.copy, { status, channel });
    channel.write(switchingTo('tree'));
    // A pass may take hours, and must end when its move does.
    const stillAllowed = async () => (await this.#admit(request)).source.check(ask.version);
    const recheck = setInterval(() => void stillAllowed().catch(() => channel.destroy()), RECHECK_MS);
    try {
      const isFenced = wire.isFenced(ask.version);
      if (ask.run === 'manifest') await this.#sendManifest(handle, channel, status, isFenced);
      else await sendTree(handle, channel, { run: ask.run, status, isFenced });
    } catch (error) {
      Object.assign(status, { code: 1, message: textOf(error) });
      channel.destroy();
    } finally {
      clearInterval(recheck);
      await handle.close();
    }
  }

  async #sendManifest(top: FileHandle, channel: Duplex, status: wire.TreeStatus, isFenced: boolean): Promise<void> {
    const hungUp = new AbortController();
    channel.once('close', () => hungUp.abort()).resume();
    const listing = { isFenced, signal: hungUp.signal, onRead: (bytes: number) => (status.bytesRead = bytes) };
    await this.#manifests.use(top, listing, (manifest) => pipeline(createReadStream(manifest), channel));
    status.code = 0;
  }
}

/**
 * Refuses an upgrade, and makes sure that the connection closes and stops counting against MAX_CONNECTIONS. Unread data
 * is discarded, as it would hide the peer's hanging up. A peer that stays is cut off once it has had time to read.
 */
function refuse(channel: Duplex, error: unknown): void {
  const cutOff = setTimeout(() => channel.destroy(), REFUSAL_MS).unref();
  channel.once('close', () => clearTimeout(cutOff)).resume();
  channel.end(`HTTP/1.1 ${statusOf(error)} Refused\r\nconnection: close\r\n\r\n${textOf(error)}`);
}

async function withTraits(source: Source, version: wire.Version): Promise<wire.Version> {
  await using handle = (await source.data(version.id)).handle;
  if (version.kind === 'Tree') return { ...version, manifest: await canHaveManifest(handle) };
  return { ...version, sectorBytes: await sectorBytesOf(handle) };
}

async function openReadable(source: Source, { version, file, size }: wire.Readable): ReturnType<Source['data']> {
  if (!file) return source.data(version);
  await using top = (await source.data(version)).handle;
  return { handle: await openBeneath(top, file, 'read'), sizeBytes: Number(size ?? 0) };
}

async function changesOf(source: Source, ask: wire.Readable & { since?: string }) {
  if (!ask.file) return source.changes(ask.version, ask.since);
  const { handle, sizeBytes } = await openReadable(source, ask);
  return chunksWithData(handle, sizeBytes).finally(() => handle.close());
}

async function sparseFilesOf(source: Source, version: string): Promise<wire.SparseFile[]> {
  await using top = (await source.data(version)).handle;
  return await findSparseFiles(top);
}

const switchingTo = (name: string) =>
  `HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: ${name}\r\n\r\n`;
const statusOf = (error: unknown) => (error instanceof Forbidden ? 403 : 409);
const textOf = (error: unknown) => (error as Error).message.slice(0, 1500);
