// Writes the agent's part of the status of owners and LeakedVolumes.
import {
  fails,
  findCondition,
  holds,
  unknown,
  withFindings,
  type Finding,
  type Findings,
} from '../../api/conditions.ts';
import { formatVolumeID } from '../../api/identity.ts';
import { isRecord, leakedVolumes, type LeakedVolume } from '../../api/leaked-volume.ts';
import { attachedID, isVolume, ownerDefinition, type StorageOwner } from '../../api/owner.ts';
import { toQuantity } from '../../api/quantity.ts';
import { hasReason } from '../../api/reasons.ts';
import { updateStatus } from '../../kube/changes.ts';
import { isConflict, messageOf } from '../../kube/errors.ts';
import { StorageError, withFullStop } from '../../storage/error.ts';
import { isDegraded, type StoredVolume } from '../../storage/inventory.ts';
import { usableBytes } from '../../storage/luks/header.ts';
import type { Context } from '../context.ts';
import { missing } from '../pool/locate.ts';
import type { Pool } from '../pool/pool.ts';

/** Any object that stands for a piece of storage. */
export type StorageObject = StorageOwner | LeakedVolume;

const CONFLICT_RETRIES = 5;
/** No event tells when a process closes a device, so whatever waits for that checks again this often. */
export const IN_USE_RECHECK_MS = 3000;

export const STALE_MAPPING = fails(
  'StaleMapping',
  'It maps to a device that has failed or was unplugged, so it gives only errors until it is refreshed.',
);

const FENCED = holds('Fenced', 'A move or a restore keeps pods from the storage, which is whole.');

const MOVED_AWAY = fails(
  'MovedAway',
  'A move or a restore has left this storage behind. If a volume still names it, as after a restore of etcd, the newer data is a LeakedVolume: delete the volume under Retain, and recover that.',
);

export function definitionOf(object: StorageObject) {
  return isRecord(object) ? leakedVolumes : ownerDefinition(object);
}

/**
 * Writes the agent's conditions and the facts of the storage. After a conflict it tries again, but keeps the
 * `observedGeneration` of the object that it was given, so that nobody takes the report for one about a later spec.
 */
export async function reportStorage(
  context: Context,
  object: StorageObject,
  StorageReady: Finding,
  stored?: StoredVolume,
  extra: object = {},
): Promise<undefined> {
  const { client } = context;
  const findings = { StorageReady, InUse: inUseFinding(object, stored), Degraded: degradedFinding(object, stored) };
  const facts = stored && !isRecord(object) ? statusFields(object, stored) : {};
  const observed = holdsForAnyGeneration(object, findings) ? {} : object.metadata;
  let latest: StorageObject | undefined = object;
  for (let attempt = 0; latest?.metadata.uid === object.metadata.uid; attempt++) {
    const conditions = withFindings(latest, findings, client.now(), observed);
    try {
      await updateStatus(client, definitionOf(object), latest, { ...facts, ...extra, conditions });
      return;
    } catch (error) {
      if (!isConflict(error) || attempt === CONFLICT_RETRIES) throw error;
    }
    latest = await client.get(definitionOf(object), object.metadata);
    // A move has given it other storage, of which this report says nothing.
    if (latest && attachedID(object) && attachedID(latest) !== attachedID(object)) return;
  }
}

/**
 * Whether the report only says that all is well. Nobody waits for that to name a generation, and leaving the generation
 * out saves a write after each change of the spec.
 */
function holdsForAnyGeneration(object: StorageObject, { StorageReady, InUse }: Findings): boolean {
  if (isRecord(object) || (isVolume(object) && object.spec.import) || InUse?.status === 'True') return false;
  return StorageReady?.status === 'True' && StorageReady.reason !== 'GrowthFailed';
}

function statusFields(owner: StorageOwner, stored: StoredVolume) {
  const { volumeMode, fsType, path, diskID, encrypted } = stored;
  const sizeEnforced = stored.sizeEnforced && !hasReason(findCondition(owner, 'FilesystemFault'), 'SizeExceeded');
  const capacity = toQuantity(usableBytes(stored));
  const common = { volumeID: formatVolumeID(stored), capacity, volumeMode, fsType, encrypted };
  const fence = stored.fence?.raised ? stored.fence.id : null;
  if (isVolume(owner))
    return { ...common, path, sizeEnforced, fence, diskID, importedName: stored.importedName ?? null };
  return { ...common, creationTime: stored.createdAt?.toISOString().replace(/\.\d+/, '') };
}

function inUseFinding(object: StorageObject, stored: StoredVolume | undefined): Finding | undefined {
  if (!stored) {
    const reportedBefore = object.status?.conditions?.some(({ type }) => type === 'InUse');
    return reportedBefore ? unknown('NotVisible', 'The storage is not in sight.') : undefined;
  }
  if (stored.nestedMounts.length > 0) {
    const advice = 'That is never touched, and must be unmounted before the volume can be unmounted or cleaned.';
    return holds('NestedMount', `Something is mounted inside it, at ${stored.nestedMounts.join(', ')}. ${advice}`);
  }
  if (!stored.holders) return unknown('NotVisible', 'This agent cannot see whether something has it open.');
  if (stored.holders.length === 0) return fails('Closed', 'Nothing has it open.');
  return holds('Open', `It is held by: ${stored.holders.join('; ')}.`);
}

function degradedFinding(object: StorageObject, stored: StoredVolume | undefined): Finding | undefined {
  if (isRecord(object) || !isVolume(object)) return undefined;
  if (stored?.redundancy) {
    const { state, message } = stored.redundancy;
    return (isDegraded(stored.redundancy) ? holds : fails)(state, message);
  }
  // It has been lost, or has moved to another pool.
  return findCondition(object, 'Degraded') && unknown('NotVisible', 'No RAID is in sight under it.');
}

function findingOf(fault: NonNullable<StoredVolume['fault']>): Finding | undefined {
  if (fault.kind === 'Gone') return missing(fault.message);
  if (fault.kind === 'Stale') return STALE_MAPPING;
  if (fault.kind === 'Overflowed') return fails('SnapshotOverflowed', fault.message);
  return fault.kind === 'Suspended' ? fails('Suspended', fault.message) : undefined;
}

/** Returns the StorageReady condition of storage that is there and is the object's own. */
export function readiness({ settings }: Context, pool: Pool, stored: StoredVolume): Finding {
  if (stored.state === 'destroying') {
    return fails(
      'PartlyDestroyed',
      'Its destruction has begun, so it cannot be used. Delete it under Delete to finish.',
    );
  }
  const faulty = stored.fault && findingOf(stored.fault);
  if (faulty) return faulty;
  if (stored.fence) return stored.fence.moved ? MOVED_AWAY : FENCED;
  if (stored.state === 'preparing' && stored.incoming)
    return fails('NotPrepared', 'It is a copy that was never verified and may be torn, so no pod can have it.');
  if (stored.state === 'preparing') return fails('NotPrepared', 'It was never finished and holds no data. Delete it.');
  if (settings.metadataOnly && pool.resource.spec.lvm) {
    const message = 'The LV exists, but the agent runs with --metadata-only: it is not activated, wiped or formatted.';
    return holds('MetadataOnly', message);
  }
  return holds('Available', 'The storage is ready.');
}

/** Returns the StorageReady condition for a call to a backend that has failed. */
export function failureOf(error: unknown): Finding {
  const reason = error instanceof StorageError ? error.reason : 'AgentError';
  // PoolMissing can lead the sweeper to give a volume up, so only a reading of the disks may report it. A command also
  // fails that way on a group that merely lacks one disk.
  return fails(reason === 'PoolMissing' ? 'PoolDegraded' : reason, withFullStop(messageOf(error)));
}

/** Whether a failure comes from the request or the state of the disks, so that trying again at once would not help. */
export function isRefusal(error: unknown): boolean {
  if (!(error instanceof StorageError)) return false;
  // When a tool found no room although the inventory shows some, no change in the inventory says when to try again.
  if (error.reason === 'NoRoom') return error.cause === undefined;
  return ['Unsupported', 'PoolMissing', 'InUse', 'Suspended'].includes(error.reason);
}
