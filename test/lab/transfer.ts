// Both ends of a transfer in one process, on loopback, over files and folders of the test's own.
import { once } from 'node:events';
import { open, stat } from 'node:fs/promises';
import { connect, createServer, type AddressInfo } from 'node:net';
import { WindowBuffers } from '../../src/transfer/device.ts';
import { DeviceCopy } from '../../src/transfer/device-copy.ts';
import { createIdentity } from '../../src/transfer/identity.ts';
import { Manifests, SETTLING_MS } from '../../src/transfer/manifest.ts';
import { Peer } from '../../src/transfer/peer.ts';
import { TransferServer } from '../../src/transfer/server.ts';
import { TreeCopy } from '../../src/transfer/tree-copy.ts';
import { usedBytes } from '../../src/transfer/tree.ts';
import type { Json } from './api.ts';

export const COPY = 'copy-of-data';

export const newProgress = () => ({ filled: false, offset: 0, bytesDone: 0, bytesTotal: 0, bytesSent: 0 });

/** Serves `from`, a file or a folder, to the holder of one key. `source` can be changed to make it misbehave. */
export async function startTransfer(from: string, to: string, sizeBytes: number, settlingMs = SETTLING_MS.target) {
  const [serverIdentity, identity] = await Promise.all([createIdentity(), createIdentity()]);
  const kind = (await stat(from)).isDirectory() ? 'Tree' : 'Device';
  const state = { version: 'live', allowed: true, changes: undefined as Json };
  const source: Json = {
    async open() {
      await using top = await open(from);
      const version = { id: state.version, kind, stable: state.version !== 'live' };
      return { ...version, sizeBytes: kind === 'Tree' ? await usedBytes(top) : sizeBytes };
    },
    check() {},
    data: async () => ({ handle: await open(from), sizeBytes }),
    changes: () => Promise.resolve(state.changes),
    confirm: () => Promise.resolve(),
    close: () => Promise.resolve(),
  };
  const authorize = (copy, key) =>
    Promise.resolve(state.allowed && copy === COPY && key === identity.publicKey ? source : undefined);
  const server = new TransferServer(serverIdentity, authorize, new Manifests(settlingMs));
  const address = {
    host: '127.0.0.1',
    port: await server.listen({ host: '127.0.0.1', port: 0 }),
    publicKey: serverIdentity.publicKey,
  };
  const newCopy = (progress = newProgress()) =>
    kind === 'Tree'
      ? new TreeCopy(new WindowBuffers(), new Manifests(SETTLING_MS.target), progress)
      : new DeviceCopy(new WindowBuffers(), progress);
  const transfer = {
    ...{ state, source, address, identity, serverIdentity, newCopy },
    copy: newCopy(),
    async pass({ pace = () => Promise.resolve(), through = address, wrap = (handle) => handle }: Json = {}) {
      const peer = new Peer(identity, through, COPY, new AbortController().signal);
      const target = await open(to, kind === 'Tree' ? 'r' : 'r+');
      try {
        return await transfer.copy.pass({ peer, target: wrap(target), sizeBytes, pace });
      } finally {
        peer.close();
        await target.close();
      }
    },
    stop: () => server.close(),
  };
  return transfer;
}

/** A link to a port on loopback. `alter` sees each piece that comes back, and may change it. */
export async function startLink(port: number, alter: (piece: Buffer, before: number) => unknown = () => {}) {
  const sockets = new Set<{ destroy(): unknown }>();
  const link = {
    port: 0,
    bytes: 0,
    isBroken: false,
    cut: () => sockets.forEach((socket) => socket.destroy()),
    stop: () => {},
  };
  const server = createServer((near) => {
    if (link.isBroken) return near.destroy();
    const far = connect(port, '127.0.0.1');
    for (const socket of [near, far]) {
      sockets.add(socket.setNoDelay());
      socket.on('error', () => {}).on('close', () => [sockets.delete(socket), near.destroy(), far.destroy()]);
    }
    far.on('data', (piece: Buffer) => [alter(piece, link.bytes), (link.bytes += piece.length)]);
    near.pipe(far).pipe(near);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  link.port = (server.address() as AddressInfo).port;
  link.stop = () => void [server.close(), link.cut()];
  return link;
}
