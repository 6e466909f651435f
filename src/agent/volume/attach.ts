// Attaches the existing storage that an object's spec.volumeID names. Nothing here creates or formats.
import { fails, findCondition, holds, type Finding } from '../../api/conditions.ts';
import { formatVolumeID } from '../../api/identity.ts';
import { isOpenTo, type LeakedVolume } from '../../api/leaked-volume.ts';
import type { LocalSnapshot } from '../../api/local-snapshot.ts';
import { hasSwitched, localVolumes, wantsFence } from '../../api/local-volume.ts';
import {
  describeOwner,
  isReleased,
  isSnapshot,
  isVolume,
  ownerDefinition,
  refOf,
  storageID,
  type StorageOwner,
} from '../../api/owner.ts';
import { toBytes } from '../../api/quantity.ts';
import { hasReason } from '../../api/reasons.ts';
import { describeProcedure } from '../../api/volume-move.ts';
import { ignoreMissingKind } from '../../kube/errors.ts';
import type { Requeue } from '../../kube/queue.ts';
import type { StoredVolume } from '../../storage/inventory.ts';
import { usableBytes, withHeader } from '../../storage/luks/header.ts';
import type { Context } from '../context.ts';
import { followLimits } from '../node/csi.ts';
import { locateOrRefresh, locateVolume } from '../pool/locate.ts';
import type { Pool } from '../pool/pool.ts';
import { FENCE_RECHECK_MS, followFence, liftFormerFence, standInForFence, withHolders } from '../replica/fence.ts';
import { growFilesystem } from '../space/grow-filesystem.ts';
import { failureOf, isRefusal, readiness, reportStorage, STALE_MAPPING } from './report.ts';

const REMAPPED =
  'It has been refreshed after its device failed or was unplugged, but writes in between have failed. Restart the pods that use it.';

const FORMER_TENANTS = fails(
  'WrongKind',
  'That storage belongs to an earlier namespace of this name. An administrator can undelete it.',
);

const isUsable = ({ state, fault }: StoredVolume) => state === 'ready' && fault?.kind !== 'Gone';
const isStale = ({ fault }: StoredVolume) => fault?.kind === 'Stale';
const isSwitchedToReplica = (owner: StorageOwner) =>
  isVolume(owner) && hasSwitched(owner) && owner.status?.move?.copyName !== undefined;

/** Checks that the owner may have the storage, takes it over, activates and grows it, and reports on it. */
export async function attachStorage(
  context: Context,
  owner: StorageOwner,
  pool: Pool,
  volumeID: string,
): Promise<Requeue> {
  const { uid } = owner.metadata;
  // Just after a switch the storage still names the replica. The pod is down, so that is no cause to read the disks anew.
  const known = isSwitchedToReplica(owner) ? locateVolume(pool.reading, volumeID).stored?.owner : undefined;
  const { stored, finding } = await locateOrRefresh(pool, volumeID, known?.kind === 'LocalReplica' ? known.uid : uid);
  if (!stored) return reportStorage(context, owner, finding);
  const hasOtherOwner = stored.owner.uid !== uid;
  const refusal = hasOtherOwner ? await attachRefusal(context, owner, pool, stored) : undefined;
  // The replica still owns the storage, but the controller releases that object just after the switch.
  if (hasReason(refusal, 'VolumeIDInUse') && isSwitchedToReplica(owner)) return FENCE_RECHECK_MS;
  if (refusal) return reportStorage(context, owner, refusal);
  if (!isUsable(stored)) return reportStorage(context, owner, readiness(context, pool, stored), stored);
  // The report comes first, so that the need for a restart is known even if the agent dies after the refresh. It
  // queues this object again.
  if (isStale(stored) && !hasReason(findCondition(owner, 'StorageReady'), 'StaleMapping'))
    return reportStorage(context, owner, STALE_MAPPING, stored);

  return makeUsable(context, owner, pool, stored);
}

async function makeUsable(context: Context, owner: StorageOwner, pool: Pool, stored: StoredVolume): Promise<Requeue> {
  let status;
  try {
    if (stored.owner.uid === owner.metadata.uid) await followFence(context, owner, pool, stored);
    else await changeOwner(context, owner, pool, stored);
    if (!stored.active || isStale(stored)) await pool.change((backend) => backend.activate(stored));
    status = await standInForFence(owner, pool, stored);
  } catch (error) {
    const failure = failureOf(error);
    if (failure.reason === 'InUse' && isVolume(owner) && wantsFence(owner)) {
      await growAndReport(context, owner, pool, stored, { fenceFailure: error });
      return FENCE_RECHECK_MS;
    }
    const stillStale = { ...STALE_MAPPING, message: `${STALE_MAPPING.message} ${failure.message}` };
    await (isStale(stored)
      ? reportStorage(context, owner, stillStale, stored)
      : reportStorage(context, owner, failure));
    throw error;
  }
  if (isStale(stored)) context.events.warn(owner, 'Refreshed', REMAPPED);
  const requeue = await growAndReport(context, owner, pool, stored, { status });
  await followLimits(context, owner, stored);
  return requeue;
}

async function changeOwner(context: Context, owner: StorageOwner, pool: Pool, stored: StoredVolume): Promise<void> {
  await context.copies.stop(formatVolumeID(stored));
  await liftFormerFence(pool, stored);
  await pool.change((backend) => backend.changeOwner(stored, stored.owner.uid, refOf(owner)));
  context.events.normal(owner, 'Attached', `Attached the storage of the former ${describeOwner(stored.owner)}.`);
}

async function growAndReport(
  context: Context,
  owner: StorageOwner,
  pool: Pool,
  stored: StoredVolume,
  { fenceFailure, status }: { fenceFailure?: unknown; status?: object },
) {
  const growthFailure = await grow(context, owner, pool, stored);
  const { stored: now, finding } = locateVolume(pool.reading, formatVolumeID(stored));
  const state = now ? (restartNeeded(owner, now) ?? growthFailure?.finding ?? readiness(context, pool, now)) : finding;
  await reportStorage(context, owner, state, withHolders(now, fenceFailure), status);
  if (growthFailure?.finding.reason === 'Wiping') return 0;
  if (growthFailure && !isRefusal(growthFailure.error)) throw growthFailure.error;
  return undefined;
}

/**
 * Reads the owner that the storage names from the API server. Returns undefined if that object is gone or released, or
 * if it has other storage, as it may after etcd was restored. A move's source still counts as its volume's storage
 * until the move has ended, by when it has a LeakedVolume.
 */
export async function liveOwner({ client }: Context, stored: StoredVolume): Promise<StorageOwner | undefined> {
  const reading = client.get(ownerDefinition(stored.owner), stored.owner);
  // The operator goes on working without the replicas' CRD, and no replica exists then.
  const live = await (stored.owner.kind === 'LocalReplica' ? reading.catch(ignoreMissingKind) : reading);
  if (live?.metadata.uid !== stored.owner.uid || isReleased(live)) return undefined;
  const volumeID = formatVolumeID(stored);
  const isLeftBehind = isVolume(live) && live.status?.move?.from.volumeID === volumeID;
  return isLeftBehind || [undefined, volumeID].includes(storageID(live)) ? live : undefined;
}

/** Says why storage that names another owner cannot be attached, if so. */
async function attachRefusal(context: Context, owner: StorageOwner, pool: Pool, stored: StoredVolume) {
  // A tenant's snapshot must attach nothing but a retained snapshot of its own namespace.
  const wasSnapshot = stored.owner.kind === 'LocalSnapshot';
  if (wasSnapshot !== isSnapshot(owner) || stored.owner.namespace !== owner.metadata.namespace) {
    const wanted = isVolume(owner) ? 'a volume. Attach it with a LocalSnapshot' : 'a snapshot of this namespace';
    return fails('WrongKind', `That storage is not ${wanted}.`);
  }
  if (isSnapshot(owner) && isFormerTenants(context, owner, stored)) return FORMER_TENANTS;
  if (!isUsable(stored)) {
    const { reason, message } = readiness(context, pool, stored);
    return fails(reason, `That storage cannot be attached. ${message}`);
  }
  if (isVolume(owner) && owner.spec.volumeMode !== stored.volumeMode && !stored.fsType && !pool.resource.spec.lvm) {
    return fails('Unsupported', `That storage needs volumeMode ${stored.volumeMode}. Create this volume again.`);
  }
  const isSwitched = isVolume(owner) && hasSwitched(owner);
  const otherOwner = (await liveOwner(context, stored)) ?? (!isSwitched && (await switchedVolumeOf(context, stored)));
  if (otherOwner) {
    const advice = 'To move it here, set that to Retain and delete it.';
    return fails('VolumeIDInUse', `That storage belongs to ${describeOwner(otherOwner)}. ${advice}`);
  }
  // The cache may still hold this object after it has gone. Attaching would then tag the storage for an owner that does
  // not exist, and invalidate its LeakedVolume.
  if (!(await liveOwner(context, { ...stored, owner: refOf(owner) })))
    throw new Error(`${describeOwner(owner)} is gone`);
  return undefined;
}

/** Whether the snapshot was taken in an earlier namespace of the same name. A record of 0.2.0 does not tell. */
function isFormerTenants({ view, settings }: Context, { metadata, status }: LocalSnapshot, stored: StoredVolume) {
  const isClosed = (record: LeakedVolume) => record.spec.namespaceUID && !isOpenTo(record, status?.namespaceUID);
  return metadata.namespace !== settings.namespace && view.leaksOfStorage(formatVolumeID(stored)).some(isClosed);
}

/**
 * Returns the volume that a move has switched to this storage. The replica is released before that volume has
 * attached the storage, and no other volume may take it in between.
 */
export async function switchedVolumeOf({ client }: Context, stored: StoredVolume) {
  if (!stored.incoming && stored.owner.kind !== 'LocalReplica') return undefined;
  const volumes = await client.list(localVolumes, { fieldSelector: `spec.volumeID=${formatVolumeID(stored)}` });
  return volumes.find((volume) => hasSwitched(volume) && !isReleased(volume));
}

async function grow(
  context: Context,
  owner: StorageOwner,
  pool: Pool,
  stored: StoredVolume,
): Promise<{ finding: Finding; error: unknown } | undefined> {
  if (!isVolume(owner) || toBytes(owner.spec.size) <= usableBytes(stored)) return undefined;
  const [{ events }, { size }] = [context, owner.spec];
  if (owner.status?.move) {
    events.normal(owner, 'GrowthWaits', `It grows to ${size} once ${describeProcedure(owner.status.move)} has ended.`);
    return undefined;
  }
  try {
    await pool.change((backend) => backend.grow(stored, owner.metadata.uid, withHeader(stored, toBytes(size))));
    await growFilesystem(context, pool, owner, stored);
    return undefined;
  } catch (error) {
    const failure = failureOf(error);
    if (failure.reason === 'Wiping')
      return { finding: holds('Wiping', `It works, and is about to grow to ${size}. ${failure.message}`), error };
    // What has the volume in use, such as a pvmove, ends by itself.
    const advice = failure.reason === 'InUse' ? '' : ' Mend that, or ask for less.';
    const message = `It works, but cannot grow to ${size}. ${failure.message}${advice}`;
    return { finding: holds('GrowthFailed', message), error };
  }
}

/**
 * Reports that pods must be restarted after a stale mapping was refreshed. A filesystem that has met IO errors works
 * again only once it is mounted anew, so this lasts while any mount from the last report is still there.
 */
function restartNeeded(owner: StorageOwner, { holders = [], fsType }: StoredVolume): Finding | undefined {
  if (!fsType || !hasReason(findCondition(owner, 'StorageReady'), 'StaleMapping', 'RestartNeeded')) return undefined;
  const before = findCondition(owner, 'InUse')?.message ?? '';
  // The kubelet's own mount of the device has the same path for every pod.
  const lasting = holders.filter((holder) => !holder.includes('/plugins/kubernetes.io') && before.includes(holder));
  return lasting.length > 0 ? fails('RestartNeeded', REMAPPED) : undefined;
}
