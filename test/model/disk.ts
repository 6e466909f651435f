// A disk that keeps the promises of src/storage/backend.ts, and tells the world what is done to it.
import type { StoredVolume } from '../../src/storage/backend.ts';
import { StorageError } from '../../src/storage/error.ts';

export interface Disk {
  identity: string;
  volumes: Map<string, StoredVolume>;
}

interface Witness {
  creating(volume: StoredVolume): void;
  destroying(volume: StoredVolume): void;
}

const ROOM = 2 ** 40;

/** `call` makes each step wait for its turn, so a crash can fall between any two. */
export function backendOn(
  currentDisk: () => Disk | undefined,
  call: (effect: () => unknown) => Promise<unknown>,
  witness: Witness,
) {
  function volumesOf({ poolIdentity }) {
    const disk = currentDisk();
    if (!disk || disk.identity !== poolIdentity) throw new StorageError('PoolMissing', 'the disk is away');
    return disk.volumes;
  }

  function owned(ref, ownerUID: string) {
    const volume = volumesOf(ref).get(ref.key);
    if (!volume) throw new StorageError('NotFound', 'no such volume');
    if (volume.owner.uid !== ownerUID) throw new StorageError('NotOwner', 'it has another owner');
    return volume;
  }

  function change(ref, ownerUID: string, states: string[], fields: Partial<StoredVolume>) {
    const volume = owned(ref, ownerUID);
    if (!states.includes(volume.state)) throw new StorageError('WrongState', `it is ${volume.state}`);
    volumesOf(ref).set(ref.key, { ...volume, ...fields });
  }

  function inspect() {
    const disk = currentDisk();
    if (!disk) return { present: false, problem: 'The disk is away.', disks: [] };
    const room = { sizeBytes: ROOM, availableBytes: ROOM, largestVolumeBytes: ROOM };
    return {
      present: true,
      identity: disk.identity,
      ...room,
      volumes: [...disk.volumes.values()],
      unreadable: [],
      disks: [],
    };
  }

  function allocate(request) {
    if (volumesOf(request).has(request.key)) return;
    const fixed = { poolName: 'default', active: true, sizeEnforced: true, holders: [], nestedMounts: [] };
    const volume = { ...request, ...fixed, state: 'preparing', path: `/dev/data/${request.key}` };
    witness.creating(volume);
    volumesOf(request).set(request.key, volume);
  }

  function destroyStep(ref, ownerUID: string) {
    if (!volumesOf(ref).has(ref.key)) return { done: true };
    const volume = owned(ref, ownerUID);
    witness.destroying(volume);
    if (volume.state === 'destroying') return { done: volumesOf(ref).delete(ref.key) };
    change(ref, ownerUID, ['preparing', 'ready'], { state: 'destroying' });
    return { done: false, wipedBytes: 0 };
  }

  return {
    inspect: () => call(inspect),
    async create(request) {
      await call(() => allocate(request));
      await call(() => change(request, request.owner.uid, ['preparing', 'ready'], { state: 'ready' }));
    },
    changeOwner: (ref, formerUID, owner) => call(() => change(ref, formerUID, ['ready'], { owner })),
    destroyStep: (ref, ownerUID) => call(() => destroyStep(ref, ownerUID)),
  };
}
