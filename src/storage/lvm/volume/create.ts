// Makes an LV: allocates it with its tags, prepares its content, and marks it ready.
import type {
  BlankRequest,
  CloneRequest,
  CreateRequest,
  NewStorage,
  SnapshotRequest,
  TemporaryRequest,
} from '../../backend.ts';
import type { LvmPool } from '../../config.ts';
import { StorageError } from '../../error.ts';
import { checkMkfsOptions } from '../../filesystem/mkfs-options.ts';
import { adaptClone, format, MINIMUM_BYTES, unmountClone } from '../../filesystem/prepare.ts';
import { eraseSignatures } from '../../host/wipe.ts';
import type { OwnedRef } from '../../inventory.ts';
import { markUnformatted, withHeader } from '../../luks/header.ts';
import type { Exits } from '../group/command-log.ts';
import {
  lookUp,
  requireIncoming,
  requireNoMissingDisks,
  requireNotSuspended,
  requireOwned,
  requireOwner,
  requireState,
  requireVolume,
  type OwnedVolume,
} from '../group/ownership.ts';
import { CLAIM_TAG, isSnapshot, replaceArguments, type LvMeta } from '../group/tags.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { rebuildBeforeReload } from '../raid/rebuild.ts';
import { allocate, extend, type AllocationTarget } from '../space/allocate.ts';
import { allocationSize } from '../space/capacity.ts';
import { layoutArguments, layoutOf } from '../space/layout.ts';
import { snapshotArguments } from '../temporary/classic.ts';
import { asPlain, firstStoreBytes } from '../temporary/store.ts';
import { confirmSnapshot, priceSnapshot } from '../thin/snapshot-room.ts';
import { activate, retag, retagQuickly, setReadOnly } from './changes.ts';
import { whyUndeletable } from './destroy.ts';
import { requireClosed, verifiedPath } from './device.ts';

/** Allocates a volume or snapshot, prepares it and marks it ready. It resumes one that was left preparing. */
export async function create(
  pool: LvmPool,
  group: VolumeGroup,
  request: CreateRequest,
  listedSince?: number,
): Promise<void> {
  if (request.kind === 'Disk') throw new StorageError('Unsupported', 'Only a discovery pool gives out whole disks');
  if (isSnapshot(request) !== (request.kind === 'Snapshot'))
    throw new StorageError('Unsupported', 'The owner of a snapshot must have a namespace, and that of a volume none');
  const unwipeable = await whyUndeletable(pool, group.host);
  if (unwipeable) throw new StorageError('NoRoom', unwipeable);
  const exits: Exits = [];
  const seen = await group.readSince(listedSince, exits);
  const isResumed = lookUp(seen, request) !== undefined;
  const listing = isResumed ? seen : await allocateFor({ pool, group, listing: seen, exits }, request);
  await prepare({ pool, group, listing }, request, isResumed);
  await Promise.all(exits);
}

async function prepare(
  target: AllocationTarget,
  request: Exclude<CreateRequest, { kind: 'Disk' }>,
  isResumed: boolean,
) {
  const { pool, group, listing } = target;
  let volume = requireVolume(listing, request);
  requireOwner(volume, request.owner.uid);
  if (volume.meta.state === 'ready') return;
  requireState(volume, 'preparing');
  requireNoMissingDisks(listing);
  if (volume.meta.incoming) return;
  switch (request.kind) {
    case 'Blank':
    case 'Incoming':
      await prepareBlank(group, volume, request, isResumed);
      break;
    case 'Clone':
      volume = await extend(target, volume, request.sizeBytes);
      await prepareClone(group, volume, isResumed);
      break;
    case 'Snapshot':
      if (request.provisional) return;
      await confirmSnapshot(pool, group, volume);
      break;
    case 'Temporary':
      if (request.provisional) return;
      volume = await activate(group, volume);
  }
  const cutAt = request.kind === 'Snapshot' ? request.cutAt : undefined;
  await retagQuickly(group, volume, { state: 'ready', lvUUID: volume.lv.uuid, cutAt });
}

function allocateFor(target: AllocationTarget, request: Exclude<CreateRequest, { kind: 'Disk' }>) {
  switch (request.kind) {
    case 'Blank':
    case 'Incoming':
      return allocateBlank(target, request);
    case 'Clone':
    case 'Snapshot':
      return allocateCopy({ ...target, isCopy: true }, request);
    case 'Temporary':
      return allocateTemporary({ ...target, isCopy: true }, request);
  }
}

async function allocateTemporary(seen: AllocationTarget, request: TemporaryRequest) {
  const { pool, group } = seen;
  const source = requireVolume(seen.listing, request.source);
  if (source.lv.thinPool) return allocateCopy(seen, request);
  requireState(source, 'ready');
  if (group.host.options.metadataOnly)
    throw new StorageError(
      'Unsupported',
      'A snapshot of a thick LV needs device-mapper, which --metadata-only leaves out',
    );
  await rebuildBeforeReload(group, (await activate(group, source)).lv);
  const target = { ...seen, pool: asPlain(pool), listing: group.latest ?? (await group.read()) };
  const { lv, meta } = requireVolume(target.listing, request.source);
  requireNotSuspended(group.name, lv);
  const bytes = firstStoreBytes(target, lv);
  const temporary = { ...newMeta(pool, request, meta), temporary: true } as const;
  return allocate(target, temporary, bytes, snapshotArguments(group, lv, bytes));
}

function allocateBlank(target: AllocationTarget, request: BlankRequest) {
  const { pool, group, listing } = target;
  const fsType = request.volumeMode === 'Filesystem' ? request.fsType : undefined;
  if (fsType) checkMkfsOptions(fsType, request.mkfsOptions);
  if (pool.lvm.raid && group.host.options.metadataOnly)
    throw new StorageError('Unsupported', 'RAID needs device-mapper, which --metadata-only leaves out');
  const wanted = allocationSize(pool, listing, request.sizeBytes);
  const leastBytes = withHeader(request, fsType ? MINIMUM_BYTES[fsType] : 1);
  const bytes = allocationSize(pool, listing, Math.max(wanted, leastBytes));
  const layout = pool.lvm.thin
    ? ['--type', 'thin', '--virtualsize', `${bytes}b`, '--thinpool', pool.lvm.thin.name]
    : ['--size', `${bytes}b`, ...layoutArguments(layoutOf(pool.lvm)), ...startArguments(group)];
  const args = [...layout, ...volumeArguments(target, request), group.name];
  const meta: LvMeta = {
    ...newMeta(pool, request, { volumeMode: request.volumeMode, fsType, encrypted: request.encrypted || undefined }),
    incoming: request.kind === 'Incoming' || undefined,
  };
  return allocate(target, meta, bytes, args);
}

/** Returns the arguments that label a volume with its claim, and start it at once, although RAID gets the activation skip. */
function volumeArguments({ pool: { lvm }, listing }: AllocationTarget, { claim }: BlankRequest | CloneRequest) {
  // A thin pool keeps the layout that it was built with, whatever the pool says now.
  const isOnRaid = lvm.thin ? listing.arrays.some(({ top }) => top === lvm.thin?.name) : lvm.raid !== undefined;
  const skip = ['--setactivationskip', isOnRaid ? 'y' : 'n', '--ignoreactivationskip'];
  return [...replaceArguments([], CLAIM_TAG, claim), ...skip];
}

function startArguments({ host }: VolumeGroup): string[] {
  const answer = host.options.metadataOnly ? 'n' : 'y';
  return ['--activate', answer, '--zero', answer, '--wipesignatures', answer];
}

async function allocateCopy(target: AllocationTarget, request: CloneRequest | SnapshotRequest | TemporaryRequest) {
  const { pool, group, listing } = target;
  const source = requireVolume(listing, request.source);
  const { lv, meta } = source;
  requireState(source, 'ready');
  if (!lv.thinPool || lv.thinPool !== pool.lvm.thin?.name) {
    const home = lv.thinPool ? `is in thin pool ${lv.thinPool}` : 'is a thick volume';
    throw new StorageError('Unsupported', `Snapshots and clones stay in one thin pool, and ${meta.owner.name} ${home}`);
  }
  // LVM would note the snapshot and never tell the kernel, after which the thin pool takes no more volumes.
  requireNotSuspended(group.name, lv);
  // With an LV in place of a size, this makes a thin snapshot. LVM refuses --snapshot beside --type.
  const origin = ['--type', 'thin', `${group.name}/${lv.name}`];
  if (request.kind === 'Snapshot') {
    const options = ['--permission', 'r', '--setactivationskip', 'y'];
    const price = await priceSnapshot(target, lv);
    const priced = { ...target, listing: price.listing };
    requireNotSuspended(group.name, requireVolume(price.listing, request.source).lv);
    return allocate(priced, newMeta(pool, request, meta), price.bytes, [...options, ...origin]);
  }
  if (request.kind === 'Temporary') {
    const options = ['--permission', 'rw', '--setactivationskip', 'y'];
    return allocate(target, { ...newMeta(pool, request, meta), temporary: true }, lv.sizeBytes, [
      ...options,
      ...origin,
    ]);
  }
  const { volumeMode } = request;
  if (meta.volumeMode !== volumeMode && !request.changeVolumeMode) {
    throw new StorageError('Unsupported', `A copy of ${meta.owner.name} must have volumeMode ${meta.volumeMode}`);
  }
  const fsType = volumeMode === 'Filesystem' ? (meta.fsType ?? request.fsType) : undefined;
  const copy = newMeta(pool, request, { volumeMode, fsType, encrypted: meta.encrypted });
  const bytes = Math.max(lv.sizeBytes, allocationSize(pool, listing, request.sizeBytes));
  return allocate(target, copy, bytes, ['--permission', 'rw', ...volumeArguments(target, request), ...origin]);
}

function newMeta(
  pool: LvmPool,
  { poolIdentity, key, owner }: NewStorage,
  { volumeMode, fsType, encrypted }: Pick<LvMeta, 'volumeMode' | 'fsType' | 'encrypted'>,
): LvMeta {
  return { poolIdentity, key, owner, poolName: pool.name, state: 'preparing', volumeMode, fsType, encrypted };
}

async function prepareBlank(group: VolumeGroup, volume: OwnedVolume, request: BlankRequest, isResumed: boolean) {
  const { fsType } = volume.meta;
  if (volume.lv.origin) {
    throw new StorageError('WrongState', `${volume.lv.name} is a copy, and is never formatted`);
  }
  if (group.host.options.metadataOnly) return;
  const write = async (waited: boolean) => {
    const current = waited ? requireVolume(await group.read(), volume.meta) : volume;
    const path = await openForWriting(group, current, request.owner.uid);
    // lvcreate erases old signatures after it has written the tags, and may not have got that far.
    if (isResumed) await eraseSignatures(group.host, path);
    if (volume.meta.encrypted) await markUnformatted(group.host, path);
    else if (fsType) {
      await format(group.host, path, fsType, checkMkfsOptions(fsType, request.mkfsOptions));
    }
  };
  await (fsType ? group.host.state.ioLimits.format(group.name, write) : write(false));
}

/** Marks an LV that has been filled from another node as ready. A move's is read-only until its volume takes it over. */
export async function finishIncoming(group: VolumeGroup, ref: OwnedRef, as: 'Move' | 'Clone'): Promise<void> {
  const volume = requireIncoming(await group.read(), ref);
  if (as === 'Clone') await prepareClone(group, volume, true);
  const ready = { state: 'ready', lvUUID: volume.lv.uuid } as const;
  if (as === 'Clone') await retag(group, volume, { ...ready, incoming: undefined });
  else await retag(group, await setReadOnly(group, volume, true), ready);
}

async function prepareClone(group: VolumeGroup, volume: OwnedVolume, isResumed: boolean) {
  const { fsType, key, owner, encrypted } = volume.meta;
  // There is no key here, so an encrypted clone is adapted when it is staged.
  if (!fsType || encrypted || group.host.options.metadataOnly) return;
  await group.host.state.ioLimits.format(group.name, async (waited) => {
    if (isResumed) await unmountClone(group.host, key);
    const current = isResumed || waited ? requireVolume(await group.read(), volume.meta) : volume;
    await adaptClone(group.host, await openForWriting(group, current, owner.uid), fsType, key);
  });
}

async function openForWriting(group: VolumeGroup, volume: OwnedVolume, ownerUID: string): Promise<string> {
  const closed = await requireClosed(group, await activate(group, volume));
  return verifiedPath(group, requireOwned(closed, ownerUID, 'preparing').lv);
}
