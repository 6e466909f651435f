// Creates storage for a replica, or for a volume whose spec has no volumeID. Snapshots share the steps that are exported.
import { fails, withFindings, type Finding } from '../../api/conditions.ts';
import { followsVolume, isBeingFilled, sourceOf, type CopyOwner } from '../../api/copy.ts';
import { formatVolumeID, parseVolumeID } from '../../api/identity.ts';
import { isShared, poolRefusal } from '../../api/local-pool.ts';
import { isTemporarySnapshot, type LocalVolume } from '../../api/local-volume.ts';
import { Annotation, isEvacuated } from '../../api/names.ts';
import {
  attachedID,
  describeOwner,
  hasFinalizer,
  isDeleting,
  isSnapshot,
  isVolume,
  ownerDefinition,
  refOf,
  storageID,
  type StorageOwner,
} from '../../api/owner.ts';
import { describeBytes, toBytes } from '../../api/quantity.ts';
import type { Requeue } from '../../kube/queue.ts';
import { keyOf } from '../../kube/types.ts';
import type { CreateRequest, NewStorage } from '../../storage/backend.ts';
import type { StorageRef } from '../../storage/inventory.ts';
import { withHeader } from '../../storage/luks/header.ts';
import type { Context } from '../context.ts';
import { volumeLimitProblem } from '../node/volume-limit.ts';
import { locateVolume, missing, unusablePool } from '../pool/locate.ts';
import { volumesOf, type Pool, type Reading } from '../pool/pool.ts';
import { fillCopy, MOVES_OFF } from '../replica/fill.ts';
import { isWrongSource } from '../snapshot/may-take.ts';
import { claimOf } from './claim-labels.ts';
import { previousData } from './previous-data.ts';
import { failureOf, IN_USE_RECHECK_MS, isRefusal, readiness, reportStorage } from './report.ts';

const OTHER_FILESYSTEM = fails(
  'PoolDegraded',
  "The node that serves this shared pool has another filesystem at the pool's path. Mount the shared one there.",
);

const isDisk = (owner: CopyOwner) => isVolume(owner) && Boolean(owner.spec.disk);

/** Plans the storage, and then makes it. */
export async function createStorage(context: Context, owner: CopyOwner, pool: Pool): Promise<Requeue> {
  if (!storageID(owner) && findsOtherFilesystem(pool)) return reportStorage(context, owner, OTHER_FILESYSTEM);
  let plan = planRequest(context, owner, pool, pool.reading);
  // No refusal is reported from an old reading.
  if ('reason' in plan) plan = planRequest(context, owner, pool, await pool.refresh());
  // Nor from a mere upper bound of a thin pool's booking. If the count fails, the one in the background reports why.
  if ('reason' in plan && plan.reason === 'NoRoom' && (await pool.countBlocks().catch(() => false)))
    plan = planRequest(context, owner, pool, pool.reading);
  if ('reason' in plan) return reportStorage(context, owner, plan);
  return whileLocked(context, plan, () => context.rightOfWay.runUrgent(() => makeStorage(context, owner, pool, plan)));
}

/**
 * Runs `work` with the new storage locked. If its owner is released meanwhile, the lock keeps the LeakedVolume from
 * being deleted as "storage gone" while the storage is still being made. A source is locked too, since LVM must not
 * copy it while a group of snapshots has it suspended.
 */
export function whileLocked<T>({ storageLock }: Context, request: CreateRequest, work: () => Promise<T>): Promise<T> {
  const source = request.kind === 'Clone' || request.kind === 'Snapshot' ? request.source : request;
  return storageLock.run(formatVolumeID(request), () =>
    source.key === request.key ? work() : storageLock.run(formatVolumeID(source), work),
  );
}

/** Writes the volume ID into the status, has the backend make the storage, and reports on it. A copy is then filled. */
export async function makeStorage(
  context: Context,
  owner: StorageOwner,
  pool: Pool,
  request: CreateRequest,
): Promise<Requeue> {
  const volumeID = formatVolumeID(request);
  let current: StorageOwner | undefined = owner;
  const before = locateVolume(pool.reading, volumeID).stored;
  if (before?.state !== 'ready' && !before?.incoming) {
    const listedSince = pool.capabilities.readAhead?.listAhead();
    current = await writeVolumeID(context, owner, volumeID);
    if (!current) return;
    try {
      await pool.change((backend) => backend.create(request, listedSince));
    } catch (error) {
      await reportStorage(context, current, creationFailure(current, error));
      if (failureOf(error).reason === 'Wiping') return 0;
      // On a busy disk, udev can keep a new LV open for a while.
      if (isRefusal(error)) return failureOf(error).reason === 'InUse' ? IN_USE_RECHECK_MS : undefined;
      throw error;
    }
    context.log.info('made storage', { key: keyOf(owner.metadata), volumeID });
  }
  const { stored, finding } = locateVolume(pool.reading, volumeID);
  if (stored?.incoming && !isSnapshot(current)) return fillCopy(context, current, pool, stored);
  return reportStorage(context, current, stored ? readiness(context, pool, stored) : finding, stored);
}

/** The backend knows only a number of bytes, so a lack of room is given the size as the user wrote it. */
function creationFailure(owner: StorageOwner, error: unknown): Finding {
  const failure = failureOf(error);
  if (failure.reason !== 'NoRoom' || isSnapshot(owner)) return failure;
  return { ...failure, message: `There is no room for ${owner.spec.size}. ${failure.message}` };
}

/**
 * Writes the ID into the status before any storage exists, and returns the object if it still needs new storage. The
 * write, or a read if the ID is there already, proves that the cached object is current. Without that, a published
 * volume whose data is missing could get an empty replacement.
 */
export async function writeVolumeID(
  { client }: Context,
  owner: StorageOwner,
  volumeID: string,
): Promise<StorageOwner | undefined> {
  const definition = ownerDefinition(owner);
  if (!owner.status?.volumeID) {
    const StorageReady = fails('Creating', 'The agent is making the storage.');
    const conditions = withFindings(owner, { StorageReady }, client.now());
    return client.patchStatus(definition, owner, { volumeID, conditions });
  }
  const live = await client.get(definition, owner.metadata);
  const unchanged = live?.metadata.uid === owner.metadata.uid && live.metadata.generation === owner.metadata.generation;
  return unchanged && hasFinalizer(live) ? live : undefined;
}

/** Names the storage that an owner is to get, or says why the pool cannot make it. */
export function planStorage(context: Context, owner: StorageOwner, pool: Pool, reading: Reading): NewStorage | Finding {
  const { uid } = owner.metadata;
  const poolProblem = hasBegun(owner, reading) ? undefined : creationRefusal(context, owner, pool);
  if (poolProblem) return poolProblem;
  if (!reading.present) return unusablePool(reading);

  const volumeID = owner.status?.volumeID ?? formatVolumeID({ poolIdentity: reading.identity, key: uid });
  const { stored, finding } = locateVolume(reading, volumeID);
  if (finding && finding.reason !== 'VolumeMissing') return finding;
  if (stored && stored.owner.uid !== uid) {
    return fails('VolumeIDInUse', `Its storage belongs to ${describeOwner(stored.owner)}. Create this object again.`);
  }
  return { ...parseVolumeID(volumeID), owner: refOf(owner) };
}

function planRequest(context: Context, owner: CopyOwner, pool: Pool, reading: Reading): CreateRequest | Finding {
  const storage = planStorage(context, owner, pool, reading);
  if ('reason' in storage) return storage;
  const refusal = hasBegun(owner, reading)
    ? undefined
    : (previousData(context, owner) ?? lackOfRoom(context, owner, reading));
  const exists = locateVolume(reading, formatVolumeID(storage)).stored !== undefined;
  return refusal ?? requestFor(context, storage, owner, exists);
}

/** Whether creation has begun. The disks count too, because a restore of etcd may have lost the status. */
function hasBegun({ metadata, status }: StorageOwner, reading: Reading): boolean {
  return status?.volumeID !== undefined || volumesOf(reading).some(({ key }) => key === metadata.uid);
}

function requestFor(context: Context, storage: NewStorage, owner: CopyOwner, exists: boolean): CreateRequest | Finding {
  // The status has the progress of a copy whose storage is gone. New, empty storage must not inherit that.
  if (owner.status?.copy && !exists) return missing('The storage of this copy has gone.');
  const { size, volumeMode, fsType = 'ext4' } = owner.spec;
  const encrypted = owner.spec.encryption !== undefined;
  const common = { ...storage, sizeBytes: withHeader({ encrypted }, toBytes(size)), volumeMode };
  const volume = isVolume(owner) ? owner : undefined;
  const { mkfsOptions, disk, changeVolumeMode } = optionsOf(volume);
  const allocated = { ...common, fsType, claim: volume && claimOf(volume) };
  if (followsVolume(owner) || owner.spec.source?.copyAcrossNodes)
    return { ...allocated, kind: 'Incoming', mkfsOptions, encrypted };
  if (!owner.spec.source)
    return disk ? { ...common, kind: 'Disk', disk } : { ...allocated, kind: 'Blank', mkfsOptions, encrypted };
  const original = findCloneSource(context, owner, exists ? storage : undefined);
  return 'reason' in original ? original : { ...allocated, kind: 'Clone', source: original, changeVolumeMode };
}

/** A replica has none of these. */
function optionsOf(volume: LocalVolume | undefined) {
  const { mkfsOptions = [], disk, source } = volume?.spec ?? {};
  return { mkfsOptions, disk, changeVolumeMode: source?.changeVolumeMode ?? false };
}

/** `begun` is the clone's own storage, if that exists already. */
function findCloneSource({ view }: Context, clone: CopyOwner, begun: StorageRef | undefined): StorageRef | Finding {
  const { poolName } = clone.spec;
  const name = sourceOf(clone);
  const original = view.owner(name);
  if (!begun && original && isWrongSource(original, clone))
    return fails(
      'SourceNotReady',
      `${describeOwner(name)} has been made anew, or has gone to another namespace since.`,
    );
  const sourceID =
    original?.spec.poolName === poolName && !isDeleting(original) ? original.status?.volumeID : undefined;
  if (sourceID && original && attachedID(original)) return parseVolumeID(sourceID);
  // A clone that has begun no longer needs its source, but must still be finished as a clone, never formatted.
  if (begun) return begun;
  return fails(
    'SourceNotReady',
    `${describeOwner(name)} is not ready in pool ${poolName} on this node. A copy is made beside its source.`,
  );
}

/** Says why the pool takes no new storage for this object, or returns undefined if it does. */
export function creationRefusal(context: Context, owner: StorageOwner, { resource, name }: Pool): Finding | undefined {
  const { view, settings } = context;
  if (isDeleting(resource)) return fails('PoolDeleting', `LocalPool ${name} is being deleted. Use another pool.`);
  const tooMany = volumeLimitProblem(context, owner);
  if (tooMany) return fails('NoRoom', tooMany);
  if (isSnapshot(owner) || (isVolume(owner) && isTemporarySnapshot(owner))) return undefined;
  if (!view.isSelectedBy(resource)) {
    const advice = "Label the Node, or change the pool's nodeSelector.";
    return fails('NodeNotSelected', `Pool ${name} does not select node ${settings.nodeName}. ${advice}`);
  }
  if (!isShared(resource) && isEvacuated(view.node.get(settings.nodeName)))
    return fails(
      'NodeNotSelected',
      `Node ${settings.nodeName} is being evacuated. Use another, or remove its annotation ${Annotation.evacuate}.`,
    );
  if (isBeingFilled(owner) && !context.transfers) return MOVES_OFF;
  if (Boolean(resource.spec.discovery) !== isDisk(owner)) {
    const message =
      'spec.disk belongs to discovery pools, which make their own volumes. Use another pool, or claim one of those.';
    return fails('Unsupported', message);
  }
  const refusal = poolRefusal(resource, owner.spec);
  return refusal ? fails('Unsupported', refusal) : undefined;
}

function lackOfRoom({ settings }: Context, owner: CopyOwner, reading: Reading): Finding | undefined {
  const { spec } = owner;
  if (!reading.present) return unusablePool(reading);
  if (isDisk(owner) || withHeader({ encrypted: spec.encryption }, toBytes(spec.size)) <= reading.largestVolumeBytes)
    return undefined;
  const sizes = `${spec.size} is needed and ${describeBytes(reading.largestVolumeBytes)} fits`;
  const advice = reading.problem ?? reading.limit ?? 'Free some space, add a disk, or lower the size.';
  return fails('NoRoom', `No room in pool ${spec.poolName} on node ${settings.nodeName}: ${sizes}. ${advice}`);
}

/**
 * Whether this node has another filesystem at a shared pool's path than the pool was made on. That happens when it has
 * lost the mount, and goes on serving the pool because no other node can.
 */
function findsOtherFilesystem({ resource: { status }, reading }: Pool): boolean {
  return status?.identity !== undefined && reading.present === true && reading.identity !== status.identity;
}
