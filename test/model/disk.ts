// Disks that keep the promises of src/storage/backend.ts, and tell the referee what is done to them.
import type { StoredVolume } from '../../src/storage/backend.ts';
import { StorageError } from '../../src/storage/error.ts';
import type { Process } from './process.ts';
import type { Machine, World } from './world.ts';

/** All of a pool's storage on one node: a volume group, or a discovery directory with its disks. */
export interface Disk {
  identity: string;
  volumes: Map<string, StoredVolume & { disk?: string }>;
}

const GIB = 2 ** 30;
const SIZE = 100 * GIB;
/** The entries of a discovery directory. */
const ENTRIES = ['ssd'];

/** The path of a volume holds its ID, so that the referee can tell which storage a PersistentVolume leads to. */
export const storageAt = (path: string) => path.slice('/dev/'.length);

export function backendOn(world: World, machine: Machine, agent: Process) {
  const { referee, setup } = world;
  const command = (verb: string, effect: () => unknown) =>
    agent.call({ verb, kind: 'Disk' }, () => {
      const result = effect();
      if (verb !== 'list') world.noteChange(agent, `${verb} on the disk`);
      return result;
    });

  function volumesOf({ poolIdentity }) {
    const { disk } = machine;
    if (!disk || disk.identity !== poolIdentity) throw new StorageError('PoolMissing', 'The disk is away.');
    return disk.volumes;
  }

  function owned(ref, ownerUID: string) {
    const volume = volumesOf(ref).get(ref.key);
    if (!volume) throw new StorageError('NotFound', 'There is no such volume.');
    if (volume.owner.uid !== ownerUID) throw new StorageError('NotOwner', 'It has another owner.');
    return volume;
  }

  function change(ref, ownerUID: string, states: string[], fields: Partial<StoredVolume>) {
    const volume = owned(ref, ownerUID);
    if (!states.includes(volume.state)) throw new StorageError('WrongState', `It is ${volume.state}.`);
    volumesOf(ref).set(ref.key, { ...volume, ...fields });
  }

  function inspect() {
    const { disk } = machine;
    machine.lastRead = disk;
    if (!disk) return { present: false, problem: 'The disk is away.', disks: [] };
    const volumes = [...disk.volumes.values()];
    const free = SIZE - volumes.length * GIB;
    const disks = (setup.discovery ? ENTRIES : []).map((name) => {
      const state = volumes.some((volume) => volume.disk === name) ? 'Taken' : 'Offered';
      return { name, state, sizeBytes: GIB, volumeMode: 'Block' };
    });
    const room = { sizeBytes: SIZE, availableBytes: free, largestVolumeBytes: free };
    return { present: true, identity: disk.identity, ...room, volumes, unreadable: [], disks };
  }

  function allocate(request) {
    const volumes = volumesOf(request);
    if (volumes.has(request.key)) return;
    if (request.disk && [...volumes.values()].some(({ disk }) => disk === request.disk))
      throw new StorageError('NoRoom', `${request.disk} is not offered.`);
    const fixed = { poolName: 'default', active: true, sizeEnforced: true, holders: [], nestedMounts: [] };
    const path = `/dev/${request.poolIdentity}:${request.key}`;
    const volume = { ...request, ...fixed, path, state: request.disk ? 'ready' : 'preparing' };
    referee.creating(volume);
    volumes.set(request.key, volume);
  }

  function destroyStep(ref, ownerUID: string) {
    if (!volumesOf(ref).has(ref.key)) return { done: true };
    const volume = owned(ref, ownerUID);
    referee.destroying(volume, agent);
    if (volume.state === 'destroying') return { done: volumesOf(ref).delete(ref.key) };
    change(ref, ownerUID, ['preparing', 'ready'], { state: 'destroying' });
    return { done: false, wipedBytes: 0 };
  }

  return {
    setUp: () => Promise.resolve(),
    failedChecks: () => Promise.resolve([]),
    inspect: () => command('list', inspect),
    async create(request) {
      await command('allocate', () => allocate(request));
      await command('format', () => change(request, request.owner.uid, ['preparing', 'ready'], { state: 'ready' }));
    },
    changeOwner: (ref, formerUID, owner) => command('changeOwner', () => change(ref, formerUID, ['ready'], { owner })),
    destroyStep: (ref, ownerUID) => command('destroy', () => destroyStep(ref, ownerUID)),
  };
}
