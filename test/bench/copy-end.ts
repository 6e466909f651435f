// One end of a device's copy, in a process with an agent's V8 settings. The other end is a child that it starts.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { constants, open } from 'node:fs/promises';
import { keepHeapSmall } from '../../src/runtime/heap.ts';
import { DeviceCopy } from '../../src/transfer/device-copy.ts';
import { WindowBuffers } from '../../src/transfer/device.ts';
import { createIdentity } from '../../src/transfer/identity.ts';
import { Peer } from '../../src/transfer/peer.ts';
import { TransferServer } from '../../src/transfer/server.ts';
import type { Json } from '../lab/api.ts';
import { COPY, newProgress } from '../lab/transfer.ts';

keepHeapSmall('agent');
const [from = '', to = '', size] = process.argv.slice(2);
const [sizeBytes, identity] = [Number(size), await createIdentity()];

if (process.send) {
  const source: Json = {
    open: () => Promise.resolve({ id: 'base', kind: 'Device', stable: true, sizeBytes }),
    data: async () => ({ handle: await open(from, constants.O_DIRECT), sizeBytes }),
    changes: () => Promise.resolve(),
    confirm: () => Promise.resolve(),
  };
  const server = new TransferServer(identity, () => Promise.resolve(source));
  const host = '127.0.0.1';
  process.send({ host, port: await server.listen({ host, port: 0 }), publicKey: identity.publicKey });
  process.on('disconnect', () => server.close());
} else {
  const source = fork(import.meta.filename, process.argv.slice(2));
  const [address] = await once(source, 'message');
  const peer = new Peer(identity, address, COPY, new AbortController().signal);
  const target = await open(to, constants.O_DIRECT | constants.O_RDWR);
  const [copy, started] = [new DeviceCopy(new WindowBuffers(), newProgress()), performance.now()];
  while (!(await copy.pass({ peer, target, sizeBytes, pace: () => Promise.resolve() })).verified);
  console.log(performance.now() - started);
  peer.close();
  source.disconnect();
  await target.close();
}
