// Disks that keep the promises of src/storage/backend.ts, and tell the referee what is done to them.
import { StorageError } from '../../src/storage/error.ts';
import type { StoredVolume } from '../../src/storage/inventory.ts';
import type { Json } from '../lab/api.ts';
import type { Process } from './process.ts';
import { idOf } from './referee/facts.ts';
import type { Machine, World } from './world.ts';

export interface Stored extends StoredVolume {
  disk?: string;
  /** What it holds: the line of data that it belongs to, and the writes that have reached it. */
  data?: { line: string; writes: string[] };
  /** A fence has taken its path away. That is the middle one of the fence's three steps. */
  renamed?: boolean;
  /** For the temporary snapshot of a thick volume: the key of that volume, until the snapshot is split off. */
  origin?: string;
}

/** All of a pool's storage on one node: a volume group, or a discovery directory with its disks. */
export interface Disk {
  identity: string;
  volumes: Map<string, Stored>;
}

const GIB = 2 ** 30;
const SIZE = 100 * GIB;
/** The entries of a discovery directory. */
const ENTRIES = ['ssd', 'hdd'];

/** The path of a volume holds its ID, so that the referee can tell which storage a PersistentVolume leads to. */
export const storageBehind = ({ csi, local }: Json): string => csi?.volumeHandle ?? local.path.slice('/dev/'.length);

export function backendOn(world: World, machine: Machine, agent: Process) {
  const { referee, setup } = world;
  /** An effect that returns 0 has changed nothing, as when a copy that waits for its switch finds nothing new. */
  const command = (verb: string, effect: () => unknown) =>
    agent.call({ verb, kind: 'Disk' }, () => {
      const result = effect();
      if (verb !== 'list' && result !== 0) world.noteChange(agent, `${verb} on the disk`);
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

  function change(ref, ownerUID: string, states: string[], fields: Partial<Stored>) {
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
    const disks = ENTRIES.slice(0, setup.discovery ? setup.disks : 0).map((name) => {
      const state = volumes.some((volume) => volume.disk === name) ? 'Taken' : 'Offered';
      return { name, state, sizeBytes: GIB, volumeMode: 'Block' };
    });
    const room = { sizeBytes: SIZE, availableBytes: free, largestVolumeBytes: free };
    return { present: true, identity: disk.identity, ...room, volumes, unreadable: [], disks };
  }

  function allocate({ kind, ...request }) {
    const temporary = kind === 'Temporary' || undefined;
    const needsThin = kind === 'Clone' || kind === 'Snapshot';
    const isCopy = needsThin || temporary;
    if ((needsThin && !setup.thin) || (kind === 'Disk') !== Boolean(setup.discovery))
      throw new StorageError('Unsupported', `This pool makes no storage of the kind ${kind}.`);
    const volumes = volumesOf(request as Json);
    if (volumes.has(request.key)) return;
    if (request.disk && [...volumes.values()].some(({ disk }) => disk === request.disk))
      throw new StorageError('NoRoom', `${request.disk} is not offered.`);
    const fixed = { poolName: 'default', active: true, sizeEnforced: true, holders: [], nestedMounts: [] };
    const path = `/dev/${request.poolIdentity}:${request.key}`;
    const source = isCopy ? volumes.get(request.source.key) : undefined;
    if (isCopy && source?.state !== 'ready') throw new StorageError('NotFound', 'Its source is not there.');
    const inherited = source && { sizeBytes: source.sizeBytes, volumeMode: source.volumeMode, fsType: source.fsType };
    const origin = temporary && !setup.thin ? source!.key : undefined;
    const content =
      kind === 'Incoming'
        ? { incoming: true }
        : { ...inherited, temporary, origin, data: referee.data.begin(source?.data?.writes) };
    const state = kind === 'Disk' ? 'ready' : 'preparing';
    const volume: Json = { ...request, ...fixed, ...content, encrypted: request.encrypted || undefined, path, state };
    referee.creating(volume);
    volumes.set(request.key, volume);
  }

  function destroyStep(ref, ownerUID: string) {
    if (!volumesOf(ref).has(ref.key)) return { done: true };
    const volume = owned(ref, ownerUID);
    requireClosed(ref);
    requireNoSnapshot(ref);
    referee.destroying(volume, agent);
    if (volume.state === 'destroying') return { done: volumesOf(ref).delete(ref.key) };
    change(ref, ownerUID, ['preparing', 'ready'], { state: 'destroying', origin: undefined });
    return { done: false, wipedBytes: 0 };
  }

  function changeOwner(ref, formerUID: string, owner) {
    if (volumesOf(ref).get(ref.key)?.owner.uid === owner.uid) return change(ref, owner.uid, ['ready'], {});
    if (owned(ref, formerUID).origin)
      throw new StorageError('Unsupported', 'The temporary snapshot of a thick volume cannot be attached.');
    const data = referee.data.dataFor(owned(ref, formerUID), owner.uid);
    change(ref, formerUID, ['ready'], { owner, data, incoming: undefined, temporary: undefined });
  }

  function grow(ref, ownerUID: string, sizeBytes: number) {
    if (sizeBytes > owned(ref, ownerUID).sizeBytes) requireNoSnapshot(ref);
    change(ref, ownerUID, ['ready'], { sizeBytes: Math.max(sizeBytes, owned(ref, ownerUID).sizeBytes) });
  }

  function requireClosed(ref) {
    if (world.workload.isOpen(idOf(ref))) throw new StorageError('InUse', 'Something has it open.');
  }

  /** LVM neither grows, fences nor removes a thick volume that has a snapshot. */
  function requireNoSnapshot(ref) {
    if ([...volumesOf(ref).values()].some(({ origin }) => origin === ref.key))
      throw new StorageError('InUse', 'It has a snapshot.');
  }

  /** One of the commands that raise or lift a fence. As with LVM, the agent can die between any two. */
  const fenceStep = (verb: string, ref, fieldsOf: (volume: Stored) => Partial<Stored>) =>
    command(verb, () => {
      change(ref, ref.ownerUID, ['ready'], fieldsOf(owned(ref, ref.ownerUID)));
      referee.data.checkSingle();
      // A kubelet keeps trying to mount what it could not.
      if (world.workload.pod) world.kubernetes.wake();
    });

  async function beginFence(ref) {
    if (owned(ref, ref.ownerUID).fence) return;
    await fenceStep('tag a fence', ref, () => ({ fence: { id: world.newID('fence'), raised: false, moved: false } }));
    await fenceStep('take the path', ref, () => ({ renamed: true }));
  }

  async function raiseFence(ref) {
    if (owned(ref, ref.ownerUID).fence?.raised) return;
    await fenceStep('tag a fence', ref, () => {
      requireClosed(ref);
      return { fence: { id: world.newID('fence'), raised: false, moved: false } };
    });
    await fenceStep('take the path', ref, () => ({ renamed: true }));
    await fenceStep('make read-only', ref, ({ fence }) => {
      requireClosed(ref);
      requireNoSnapshot(ref);
      return { fence: { ...fence!, raised: true } };
    });
  }

  async function liftFence(ref) {
    if (!owned(ref, ref.ownerUID).fence) return;
    await fenceStep('make writable', ref, ({ fence }) => ({ fence: { ...fence!, raised: false } }));
    await fenceStep('restore the path', ref, (volume) => ({
      renamed: false,
      data: referee.data.dataOnceUnfenced(volume),
    }));
    await fenceStep('untag the fence', ref, () => ({ fence: undefined }));
  }

  function incoming(ref) {
    const volume = owned(ref, ref.ownerUID);
    if (!volume.incoming || volume.state === 'destroying') throw new StorageError('WrongState', 'It is no copy.');
    return volume;
  }

  /** Returns how many writes were new to the storage. The device is open, so its owner no longer matters. */
  function fill(ref, data: Stored['data']) {
    const before = volumesOf(ref).get(ref.key)?.data?.writes ?? [];
    if (referee.wasPublished(idOf(ref)) && !referee.wasRewound)
      referee.report(`${idOf(ref)} was overwritten by a copy after it had been published`);
    world.alter(idOf(ref), { data });
    return data?.writes.filter((write) => !before.includes(write)).length ?? 0;
  }

  const open = ({ sizeBytes }: Stored, handle: object) => ({
    kind: 'Device',
    sizeBytes,
    handle: { ...handle, close: () => Promise.resolve() },
  });

  const moves = {
    dataKind: 'Device',
    beginFence,
    raiseFence,
    liftFence,
    markMoved: (ref) => fenceStep('mark as moved', ref, ({ fence }) => ({ fence: fence && { ...fence, moved: true } })),
    openOutgoing: (ref) =>
      command('list', () => open(owned(ref, ref.ownerUID), { read: () => world.stored(idOf(ref))?.data })),
    openIncoming: (ref) =>
      command('list', () => open(incoming(ref), { write: (data) => command('fill', () => fill(ref, data)) })),
    finishIncoming: (ref) =>
      command('finish the copy', () => change(incoming(ref), ref.ownerUID, ['preparing', 'ready'], { state: 'ready' })),
  };

  /** Snapshots are allocated one by one, and show one instant only once they have been taken anew in one command. */
  const groupSnapshots = {
    planRetake: (ref, source) => command('list', () => ({ ref, source })),
    retakeTogether: (retakes: Json[]) =>
      command('retake', () => {
        for (const { ref, source } of retakes) {
          const data = referee.data.begin(volumesOf(source).get(source.key)?.data?.writes);
          change(ref, ref.ownerUID, ['preparing'], { data });
        }
        return new Date();
      }),
  };

  return {
    capabilities: setup.discovery ? {} : { moves, ...(setup.jobs && { groupSnapshots }) },
    setUp: () => Promise.resolve(),
    failedChecks: () => Promise.resolve([]),
    inspect: () => command('list', inspect),
    async create(request) {
      await command('allocate', () => allocate(request));
      if (request.kind === 'Incoming' || (request.kind === 'Temporary' && request.provisional)) return;
      await command('format', () => change(request, request.owner.uid, ['preparing', 'ready'], { state: 'ready' }));
    },
    changeOwner: (ref, formerUID, owner) => command('changeOwner', () => changeOwner(ref, formerUID, owner)),
    destroyStep: (ref, ownerUID) => command('destroy', () => destroyStep(ref, ownerUID)),
    activate: () => Promise.resolve(),
    grow: (ref, ownerUID, sizeBytes) => command('grow', () => grow(ref, ownerUID, sizeBytes)),
  };
}
