// Brings a LeakedVolume's policy into line with its fate.
import type { Finding } from '../../api/conditions.ts';
import { leakedVolumes, type LeakedVolume } from '../../api/leaked-volume.ts';
import { Annotation } from '../../api/names.ts';
import type { StorageOwner } from '../../api/owner.ts';
import { decideFate, type FateFacts } from '../../binding/fate.ts';
import type { Context } from '../context.ts';
import { liveClassFacts } from './policy-sources.ts';

/** True if no user has changed the policy that the record inherited. Changing only `purgeAfter` does not count. */
export function isUnedited({ metadata: { uid, generation, annotations }, spec }: LeakedVolume): boolean {
  if (spec.deletionPolicy === 'Retain' && spec.purgeAfter) return true;
  return generation === 1 || annotations?.[Annotation.unedited] === `${uid}/${generation}`;
}

/** A record's policy was copied from its former owner, which someone else's finalizer may keep open to edits. */
export function formerOwnerPolicy({ tombstones }: Context, leak: LeakedVolume, owners: StorageOwner[]) {
  // An owner that was forced away under Retain has yet to pass that on, and the order of any edit here is unknown.
  if (tombstones.get(leak.spec.volumeID)?.spec.deletionPolicy === 'Retain') return 'Retain';
  const uid = isUnedited(leak) ? leak.spec.formerOwner?.uid : undefined;
  return owners.find((owner) => owner.metadata.uid === uid)?.spec.deletionPolicy;
}

/**
 * Until a user edits the record, its leave to destroy is only a copy, and a Retain at the source of that copy carries
 * over. A record that waits for its `purgeAfter` is returned with the time that is left. `newerCopy` is the verdict on an
 * older copy's successor, and is returned as `hold` if the purge is due and waits only for that.
 */
export async function followFate(
  context: Context,
  leak: LeakedVolume,
  newerCopy?: Finding,
): Promise<{ leak: LeakedVolume; waitMs?: number; hold?: Finding }> {
  const { deletionPolicy, purgeAfter } = leak.spec;
  if (deletionPolicy === 'Retain' && !purgeAfter) return { leak };
  if (purgeAfter && (await context.stopwatch.restartIfForeign(leak))) return { leak, waitMs: 0 };
  const ownVerdict = isUnedited(leak) ? newerCopy : undefined;
  const isLastCopy = ownVerdict?.status === 'False';
  const fate = decideFate({ ...(await factsOf(context, leak)), ...(isLastCopy && { cause: 'TargetLost' }) });
  if (fate.action === 'KeepUntil') return { leak, waitMs: fate.delayMs };
  if (fate.action === 'Destroy' && ownVerdict?.status === 'Unknown')
    return { leak, hold: { ...ownVerdict, status: 'False' } };
  if (fate.action === 'Destroy') return { leak: purgeAfter ? await beginPurge(context, leak) : leak };
  const kept = await context.client.patch(leakedVolumes, leak, {
    spec: { deletionPolicy: 'Retain', purgeAfter: null },
  });
  context.events.warn(
    leak,
    fate.reason,
    isLastCopy ? ownVerdict.message : 'Its former owner or its StorageClass does not say Delete, so the data is kept.',
  );
  return { leak: kept };
}

async function factsOf(context: Context, leak: LeakedVolume): Promise<FateFacts> {
  const { client, view, stopwatch } = context;
  const { deletionPolicy, poolName, volumeID, purgeAfter } = leak.spec;
  const className = isUnedited(leak) ? view.pools.get(poolName)?.spec.discovery?.storageClassName : undefined;
  return {
    deletionPolicy,
    classPolicy: await liveClassFacts(context, leak, className),
    formerOwnerPolicy: formerOwnerPolicy(context, leak, view.ownersOfStorage(volumeID)),
    purge: purgeAfter
      ? { after: Date.parse(purgeAfter), countedTime: await stopwatch.countedTime(leak), now: client.now() }
      : undefined,
  };
}

/** `purgeAfter` goes in the same write, so that a later Retain keeps the data for good. */
async function beginPurge({ client, events }: Context, leak: LeakedVolume): Promise<LeakedVolume> {
  const { uid, generation = 0 } = leak.metadata;
  const annotations = {
    [Annotation.purgeBegan]: new Date(client.now()).toISOString(),
    [Annotation.unedited]: isUnedited(leak) ? `${uid}/${generation + 1}` : null,
  };
  const due = await client.patch(leakedVolumes, leak, {
    metadata: { annotations },
    spec: { deletionPolicy: 'Delete', purgeAfter: null },
  });
  if (leak.spec.deletionPolicy === 'Retain') events.normal(leak, 'DelayOver', 'Its delay is over, so it is purged.');
  return due;
}
