import type { Backend, CreateRequest, DestroyProgress, HostCheck, QueueHooks } from '../backend.ts';
import type { Capabilities, MountTrial, OpenData } from '../capabilities.ts';
import type { LvmPool } from '../config.ts';
import { StorageError } from '../error.ts';
import { unmountClone } from '../filesystem/prepare.ts';
import { endTrialMount, tryMount } from '../filesystem/trial-mount.ts';
import type { Host } from '../host/host.ts';
import type { DiskReport, Inventory, OwnedRef, Owner, StorageRef } from '../inventory.ts';
import { requireBase } from './bases/find.ts';
import { createBases } from './bases/index.ts';
import { findUnusedDisks, reportDisks } from './disks/blank.ts';
import { examineArrays } from './disks/describe.ts';
import { buildGroup, extendGroup } from './disks/join.ts';
import { maintain } from './disks/maintain.ts';
import { checkName } from './group/command.ts';
import {
  hasGivenUpMissingDisks,
  lookUp,
  requireIncoming,
  requireNoMissingDisks,
  requireOwner,
  requireReady,
  requireState,
  requireVolume,
} from './group/ownership.ts';
import { isSnapshot, NODE_TAG, replaceArguments } from './group/tags.ts';
import { VolumeGroup } from './group/volume-group.ts';
import { failedChecks } from './host-checks.ts';
import { describeGroup } from './inventory.ts';
import { rebuildBeforeReload } from './raid/rebuild.ts';
import { extend } from './space/allocate.ts';
import { requireRoomForTags } from './space/capacity.ts';
import { tendStores } from './temporary/store.ts';
import { refreshCount } from './thin/count.ts';
import { planRetake } from './instant/retake.ts';
import { retakeTogether } from './instant/hold.ts';
import { growThinPool, pollThinPool, setUpThinPool } from './thin/pool.ts';
import { activate, retagQuickly, setReadOnly, tagClaim } from './volume/changes.ts';
import { create, finishIncoming } from './volume/create.ts';
import { destroyStep } from './volume/destroy.ts';
import { openDevice, verifiedPath } from './volume/device.ts';
import { beginFence, liftFence, markMoved, mustStayInactive, raiseFence } from './volume/fence.ts';
import { importVolume, renameImported, undoImport } from './volume/import.ts';
import { findStale } from './volume/stale.ts';

/** Makes each volume a logical volume of one volume group, and keeps its owner and state in the LV's tags. */
export class LvmBackend implements Backend {
  readonly #host: Host;
  readonly #pool: LvmPool;
  /** What the last full scan made of the disks that the pool names. */
  #disks: DiskReport[] | undefined;

  readonly capabilities = {
    moves: {
      dataKind: 'Device',
      beginFence: async (ref) => beginFence(this.#group, ref),
      raiseFence: async (ref) => raiseFence(this.#group, ref),
      liftFence: async (ref) => liftFence(this.#group, requireReady(await this.#group.read(), ref)),
      markMoved: async (ref) => markMoved(this.#group, requireReady(await this.#group.read(), ref)),
      openOutgoing: async (ref, base) => openOutgoing(this.#group, ref, base),
      openIncoming: async (ref) => openIncoming(this.#group, ref),
      finishIncoming: async (ref, as) => finishIncoming(this.#group, ref, as),
    },
    trialMounts: { tryMount: async (ref, trial) => tryMountIncoming(this.#group, ref, trial) },
    bases: createBases(() => ({ pool: this.#pool, group: this.#group })),
    groupSnapshots: {
      planRetake: (ref, source) => planRetake(this.#group, ref, source),
      retakeTogether: (retakes) => retakeTogether(this.#host, retakes),
    },
    temporarySnapshots: { tendSnapshots: async (hold) => tendStores(this.#pool, this.#group, hold) },
    imports: {
      importVolume: async (request) => importVolume(this.#pool, this.#group, request),
      renameImported: async (ref, ownerUID) => renameImported(this.#group, ref, ownerUID),
      undoImport: async (ref, ownerUID) => undoImport(this.#group, ref, ownerUID),
    },
    marks: {
      markGroup: async (seen) => markGroup(this.#group, seen),
      labelClaim: async (ref, claim) => labelClaim(this.#group, ref, claim),
    },
    maintenance: {
      maintain: () => maintain(this.#pool, this.#group),
      findUnusedDisks: () => findUnusedDisks(this.#host),
    },
    thinPool: {
      pollThinPool: () => pollThinPool(this.#pool, this.#group),
      growThinPool: () => growThinPool(this.#pool, this.#group),
      countBlocks: async () => refreshCount(this.#group, this.#pool.lvm.thin?.name ?? ''),
    },
    readAhead: { listAhead: () => this.#listAhead() },
  } satisfies Capabilities;

  constructor(host: Host, pool: LvmPool) {
    this.#host = host;
    this.#pool = pool;
  }

  /** A bad name fails each call rather than the constructor, so that it is reported like any other pool problem. */
  get #group(): VolumeGroup {
    const { volumeGroup, thin } = this.#pool.lvm;
    if (thin) checkName('thin pool', thin.name);
    const group = VolumeGroup.named(this.#host, volumeGroup);
    group.reader.knownUUID ??= this.#pool.knownIdentity;
    group.reader.diskNames.recall(this.#pool.knownDisks ?? []);
    return group;
  }

  async setUp(): Promise<void> {
    const group = this.#group;
    const { devices = [], add = [], extend, thin } = this.#pool.lvm;
    await group.building(async () => {
      if (devices.length + add.length > 0) {
        const found = await group.list();
        if (!found) await buildGroup(this.#pool, group);
        else if (!found.heldBy && (extend === true || add.length > 0)) await extendGroup(this.#pool, group, found);
      }
      const listing = thin && (await group.list());
      if (listing && !listing.heldBy) await setUpThinPool(this.#pool, group, listing, thin.name);
    });
  }

  async inspect({ afterChange = false, skipUsers = false } = {}): Promise<Inventory> {
    const group = this.#group;
    const listing = (afterChange ? group.latest : undefined) ?? (await group.list());
    const disks = (afterChange ? this.#disks : undefined) ?? (await reportDisks(this.#pool, group, listing));
    this.#disks = disks;
    if (!listing) return { present: false, problem: group.absence, disks };
    if (!afterChange) {
      const lvs = [...listing.owned.values()].map(({ lv }) => lv);
      group.stale = await findStale(this.#host, lvs);
      await examineArrays(group, listing);
    }
    // The reservations must be read together with a listing that is as new as they are.
    return { ...(await describeGroup(this.#pool, group, group.latest ?? listing, skipUsers)), disks };
  }

  async failedChecks(): Promise<HostCheck[]> {
    checkName('volume group', this.#pool.lvm.volumeGroup);
    return failedChecks(this.#host, this.#pool);
  }

  #listAhead(): number {
    const listedSince = performance.now();
    // The call that needs the listing meets its failure, and awaits its exit.
    Promise.try(() => this.#group.list([])).catch(() => undefined);
    return listedSince;
  }

  async create(request: CreateRequest, listedSince?: number): Promise<void> {
    await create(this.#pool, this.#group, request, listedSince);
  }

  async activate(ref: StorageRef): Promise<void> {
    const volume = requireVolume(await this.#group.read(), ref);
    if (!isSnapshot(volume.meta) && !mustStayInactive(volume)) await activate(this.#group, volume);
  }

  async grow(ref: StorageRef, ownerUID: string, sizeBytes: number): Promise<void> {
    const seen = await this.#group.read();
    await rebuildBeforeReload(this.#group, requireVolume(seen, ref).lv);
    const listing = this.#group.latest ?? seen;
    const volume = requireReady(listing, { ...ref, ownerUID });
    if (isSnapshot(volume.meta)) throw new StorageError('Unsupported', 'A snapshot cannot grow');
    await extend({ pool: this.#pool, group: this.#group, listing }, volume, sizeBytes);
  }

  async changeOwner(ref: StorageRef, formerUID: string, owner: Owner): Promise<void> {
    const { latest } = this.#group;
    // A pod is down while a replica is handed over. LVM itself checks the LV's owner and state, so the last listing will do.
    const isSwitch = latest && lookUp(latest, ref)?.meta.owner.kind === 'LocalReplica';
    const listing = isSwitch && latest.missingDisks === 0 ? latest : await this.#group.read();
    const volume = requireVolume(listing, ref);
    if (volume.meta.owner.uid !== owner.uid) requireOwner(volume, formerUID);
    requireState(volume, 'ready');
    requireNoMissingDisks(listing);
    if (isSnapshot(volume.meta) !== isSnapshot({ owner })) {
      throw new StorageError('Unsupported', 'A snapshot cannot be attached as a volume, nor a volume as a snapshot');
    }
    if (volume.lv.isClassicSnapshot)
      throw new StorageError('Unsupported', 'The temporary snapshot of a thick LV cannot be attached. Purge it');
    if (volume.meta.incoming) await endTrialMount(this.#host, ref.key);
    const writable = volume.meta.incoming ? await setReadOnly(this.#group, volume, false) : volume;
    await retagQuickly(this.#group, writable, {
      owner,
      poolName: this.#pool.name,
      incoming: undefined,
      temporary: undefined,
    });
  }

  async destroyStep(ref: StorageRef, ownerUID: string, hooks?: QueueHooks): Promise<DestroyProgress> {
    return destroyStep(this.#group, { ref, ownerUID, method: this.#pool.wipe }, hooks);
  }
}

async function markGroup(group: VolumeGroup, { identity, sequence }: { identity: string; sequence: number }) {
  const listing = await group.read();
  if (listing.uuid !== identity || listing.sequence !== sequence) return;
  // Only the node that holds a group retires its disks.
  if (!hasGivenUpMissingDisks(listing)) requireNoMissingDisks(listing);
  const tags = replaceArguments(listing.tags, NODE_TAG, group.host.options.nodeName);
  const selection = `vg_uuid="${identity}" && vg_seqno=${sequence}`;
  await group.changeAndRead(['vgchange', ...tags, '--select', selection, group.name], { takesOver: listing.heldBy });
}

async function labelClaim(group: VolumeGroup, ref: StorageRef, claim: string | undefined): Promise<void> {
  const listing = await group.read();
  const volume = requireVolume(listing, ref);
  requireState(volume, 'ready');
  requireRoomForTags(listing, group.reservations);
  await tagClaim(group, volume, claim);
}

async function openOutgoing(group: VolumeGroup, ref: OwnedRef, base?: string): Promise<OpenData> {
  const listing = await group.readUnlessKnown();
  const { lv } = requireReady(listing, ref);
  const source = base ? requireBase(listing, lv, base) : lv;
  // LVM gives the size of a classic snapshot's store, and not that of its data.
  return openDevice(group, source.isClassicSnapshot ? { ...source, sizeBytes: lv.sizeBytes } : source, 'read');
}

async function openIncoming(group: VolumeGroup, ref: OwnedRef): Promise<OpenData> {
  const volume = requireIncoming(await group.readUnlessKnown(), ref);
  // The agent may have died while it was making a clone mountable, or trying to mount the copy.
  if (volume.lv.open) await unmountClone(group.host, ref.key);
  await endTrialMount(group.host, ref.key);
  const { lv } = await setReadOnly(group, await activate(group, volume), false);
  return openDevice(group, lv, 'write');
}

async function tryMountIncoming(group: VolumeGroup, ref: OwnedRef, trial: MountTrial): Promise<void> {
  const { lv, meta } = requireIncoming(await group.readUnlessKnown(), ref);
  // What a Block volume holds is its pod's affair, and there is no key here for an encrypted one.
  if (meta.volumeMode === 'Block' || meta.encrypted) return;
  await tryMount(group.host, { path: await verifiedPath(group, lv), sizeBytes: lv.sizeBytes, key: meta.key }, trial);
}
