// Runs in the guest, and makes one call to the LVM backend for each line of JSON that it is sent on loopback.
import { createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { isMainThread } from 'node:worker_threads';
import type { GroupSettings } from '../../src/storage/config.ts';
import { Host } from '../../src/storage/host/host.ts';
import { LvmBackend } from '../../src/storage/lvm/index.ts';
import { activateOwnedVolumes } from '../../src/storage/lvm/volume/activate-all.ts';

/** What the last call said of each group. An agent reads this from all the pools that share it. */
const groups = new Map<string, GroupSettings>();
const newHost = () =>
  new Host({
    nsenter: true,
    metadataOnly: false,
    commandTimeoutMs: 120_000,
    groupSettings: (name) => groups.get(name) ?? { retire: [], thinPools: [], wipe: 'Zero' },
  });

let host = newHost();

async function answer({ pool, method, args }) {
  try {
    // This stands in for a new process, which takes long to start under emulation.
    if (method === 'forget') {
      host = newHost();
      groups.clear();
      return {};
    }
    if (method === 'activateOwnedVolumes') return { result: await activateOwnedVolumes(host) };
    const { volumeGroup, retire = [], thin } = pool.lvm;
    groups.set(volumeGroup, { retire, thinPools: thin ? [thin.name] : [], wipe: pool.wipe });
    const lvm = new LvmBackend(host, pool);
    // A test names a method alone, whether it is the backend's or that of a capability.
    const backend = Object.assign(lvm, ...Object.values(lvm.capabilities));
    if (method === 'together')
      return { result: await Promise.all(args.map(([name, ...rest]) => backend[name](...rest))) };
    if (method === 'listChanges') {
      const ranges: number[][] = [];
      const isKnown = await backend.listChanges(args[0], args[1], (...range) => ranges.push(range));
      return { result: isKnown ? ranges : 'unknown' };
    }
    if (method === 'dropBases' || method === 'tendSnapshots') args.push((_, work) => work());
    return { result: await backend[method](...args) };
  } catch (error) {
    return { error: { reason: (error as { reason?: string }).reason, message: (error as Error).message } };
  }
}

// File threads load this bundle too.
if (isMainThread)
  createServer((socket) => {
    createInterface(socket).once('line', (line) => {
      void answer(JSON.parse(line)).then((reply) => socket.end(JSON.stringify(reply)));
    });
  }).listen(Number(process.argv[2]), '127.0.0.1');
