// The part of a status that the agent writes.
import { fails, holds, unknown, withFindings, type Finding, type Findings } from '../api/conditions.ts';
import { formatVolumeID } from '../api/identity.ts';
import { leakedVolumes, type LeakedVolume } from '../api/leaked-volume.ts';
import { isVolume, ownerDefinition, type StorageOwner } from '../api/owner.ts';
import { toQuantity } from '../api/quantity.ts';
import { updateStatus } from '../kube/changes.ts';
import { isConflict, messageOf } from '../kube/errors.ts';
import type { StoredVolume } from '../storage/backend.ts';
import { StorageError } from '../storage/error.ts';
import type { Context } from './context.ts';
import { missing } from './locate.ts';
import type { Pool } from './pool.ts';

export type Subject = StorageOwner | LeakedVolume;

const CONFLICT_RETRIES = 5;

export function isLeak(object: Subject): object is LeakedVolume {
  return object.kind === leakedVolumes.kind;
}

export function definitionOf(object: Subject) {
  return isLeak(object) ? leakedVolumes : ownerDefinition(object.metadata);
}

/** Says what was found for this generation of the object, even if the object has been written to since. */
export async function report(
  context: Context,
  object: Subject,
  StorageReady: Finding,
  stored?: StoredVolume,
): Promise<undefined> {
  const { client } = context;
  const findings = { StorageReady, InUse: usage(object, stored) };
  const facts = stored && !isLeak(object) ? factsOf(object, stored) : {};
  let latest: Subject | undefined = object;
  for (let attempt = 0; latest?.metadata.uid === object.metadata.uid; attempt++) {
    const conditions = withFindings(
      latest,
      findings,
      client.now(),
      isUneventful(object, findings) ? {} : object.metadata,
    );
    try {
      await updateStatus(client, definitionOf(object), latest, { ...facts, conditions });
      return;
    } catch (error) {
      if (!isConflict(error) || attempt === CONFLICT_RETRIES) throw error;
    }
    latest = await client.get(definitionOf(object), object.metadata);
  }
}

/** Nobody waits for such a report, so it names no generation, and need not be written again for each. */
function isUneventful(object: Subject, { StorageReady, InUse }: Findings): boolean {
  if (isLeak(object) || (isVolume(object) && object.spec.import) || InUse?.status === 'True') return false;
  return StorageReady?.status === 'True' && StorageReady.reason !== 'GrowthFailed';
}

function factsOf(owner: StorageOwner, stored: StoredVolume) {
  const { volumeMode, fsType, path, sizeEnforced } = stored;
  const common = { volumeID: formatVolumeID(stored), capacity: toQuantity(stored.sizeBytes), volumeMode, fsType };
  return isVolume(owner) ? { ...common, path, sizeEnforced } : common;
}

function usage(object: Subject, stored: StoredVolume | undefined): Finding | undefined {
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

/** The StorageReady condition of storage that is there and is the object's own. */
export function readiness({ settings }: Context, pool: Pool, stored: StoredVolume): Finding {
  if (stored.state === 'destroying') {
    return fails(
      'PartlyDestroyed',
      'Its destruction has begun, so it cannot be used. Delete it under Delete to finish.',
    );
  }
  if (stored.dataGone) return missing(`${stored.path} is gone.`);
  if (stored.suspended) return fails('Suspended', stored.suspended);
  if (stored.state === 'preparing') return fails('NotPrepared', 'It was never finished and holds no data. Delete it.');
  if (settings.metadataOnly && pool.resource.spec.lvm) {
    const message = 'The LV exists, but the agent runs with --metadata-only: it is not activated, wiped or formatted.';
    return holds('MetadataOnly', message);
  }
  return holds('Available', 'The storage is ready.');
}

export function failureOf(error: unknown): Finding {
  const reason = error instanceof StorageError ? error.reason : 'AgentError';
  // Only an inventory may say that the disks are away. A group that lacks one disk is listed, yet refuses changes.
  return fails(reason === 'PoolMissing' ? 'PoolDegraded' : reason, messageOf(error));
}

/** The failure comes from the request or the state of the disks, so trying again at once would not help. */
export function isRefusal(error: unknown): boolean {
  if (!(error instanceof StorageError)) return false;
  // When a tool found no room although the inventory shows some, no change in the inventory says when to try again.
  if (error.reason === 'NoRoom') return error.cause === undefined;
  return ['Unsupported', 'PoolMissing', 'InUse', 'Suspended'].includes(error.reason);
}
