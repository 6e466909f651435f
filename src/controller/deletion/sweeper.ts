// Lets go of a deleted volume or snapshot: first the record, then the PV, then the finalizer.
import { fails } from '../../api/conditions.ts';
import { leakName } from '../../api/identity.ts';
import { leakedVolumes, type LeakedVolumeSpec } from '../../api/leaked-volume.ts';
import { Annotation, FINALIZER, PV_PROTECTION_FINALIZER } from '../../api/names.ts';
import { isVolume, ownerDefinition, servingNode, storageID, type StorageOwner } from '../../api/owner.ts';
import { removeFinalizer } from '../../kube/changes.ts';
import { isConflict } from '../../kube/errors.ts';
import type { Requeue } from '../../kube/queue.ts';
import type { PersistentVolume } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { removePersistentVolume } from '../publish/persistent-volume.ts';
import { removalReportDelay } from '../volume/debounce.ts';
import { confirmNodeGone, report } from '../volume/status.ts';
import type { ReleaseVerdict } from './judge-release.ts';

type Release = Extract<ReleaseVerdict, { action: 'Release' }>;

const CACHE_CATCH_UP_MS = 1000;

/** `pv` is the PersistentVolume to remove; a bound one is not passed, and stays. */
export async function release(
  context: Context,
  owner: StorageOwner,
  verdict: Release,
  pv?: PersistentVolume,
): Promise<Requeue> {
  if (verdict.record === 'NodeRemoved' && !(await confirmNodeGone(context, servingNode(owner))))
    return CACHE_CATCH_UP_MS;
  const recordName = verdict.record && (await writeRecord(context, owner, verdict.record));
  const remaining = pv && (await removePersistentVolume(context, pv));
  // Kubernetes lifts its protection once no claim can be bound. Other finalizers are not ours to wait for.
  if (remaining?.metadata.finalizers?.includes(PV_PROTECTION_FINALIZER)) {
    const delayMs = removalReportDelay(owner, remaining);
    if (delayMs) return delayMs;
    const message = `Waiting for Kubernetes to let PersistentVolume ${remaining.metadata.name} go.`;
    await report(context, owner, 'Deleting', { Ready: fails('PersistentVolumeRemains', message) });
    return undefined;
  }
  await removeFinalizer(context.client, ownerDefinition(owner.metadata), owner, FINALIZER);
  announce(context, owner, verdict, recordName);
  return undefined;
}

function announce({ events, sweeps, log }: Context, owner: StorageOwner, verdict: Release, recordName?: string): void {
  if (verdict.swept) sweeps.inc();
  if (recordName) {
    const message = `Released; the storage on node ${servingNode(owner)} is on record as LeakedVolume ${recordName}.`;
    events[verdict.record === 'Retained' ? 'normal' : 'warn'](owner, verdict.record ?? '', message);
  } else if (verdict.swept) {
    events.warn(owner, 'NeverTakenUp', 'Released with no record: no agent ever made storage for it.');
  } else {
    log.info('released; it owns no storage', { kind: owner.kind, name: owner.metadata.name });
  }
}

async function writeRecord(context: Context, owner: StorageOwner, reason: LeakedVolumeSpec['reason']): Promise<string> {
  const { client, view } = context;
  const spec = recordOf(context, owner, reason);
  const name = leakName(spec.nodeName, spec.volumeID);
  const acknowledged = owner.metadata.annotations?.[Annotation.acknowledged];
  const annotations = acknowledged === undefined ? undefined : { [Annotation.acknowledged]: acknowledged };
  const read = () => client.get(leakedVolumes, { name });
  const record =
    (view.leaks.get(name) && (await read())) ??
    (await client.create(leakedVolumes, { metadata: { name, annotations }, spec }).catch(async (error: unknown) => {
      const existing = isConflict(error) ? await read() : undefined;
      if (!existing) throw error;
      return existing;
    }));
  // Where two records disagree, the data is kept.
  if (spec.deletionPolicy === 'Retain' && record.spec.deletionPolicy !== 'Retain') {
    await client.patch(leakedVolumes, record, { spec: { deletionPolicy: 'Retain' } });
  }
  return name;
}

function recordOf({ view }: Context, owner: StorageOwner, reason: LeakedVolumeSpec['reason']): LeakedVolumeSpec {
  const { name, namespace, uid, annotations } = owner.metadata;
  const { nodeName = '', poolName = '', deletionPolicy } = owner.spec;
  const { claimRef, size, volumeMode } = isVolume(owner)
    ? owner.spec
    : { claimRef: { namespace: namespace ?? '', name: owner.spec.claimName }, size: 0, ...owner.status };
  const keptByUser = deletionPolicy === 'Retain' && annotations?.[Annotation.evictedClaim] === undefined;
  return {
    nodeName,
    poolName,
    volumeID: storageID(owner) ?? '',
    size: owner.status?.capacity ?? size,
    reason,
    deletionPolicy,
    formerOwner: { name, namespace, uid },
    formerClaim: claimRef && { namespace: claimRef.namespace, name: claimRef.name },
    volumeMode,
    ephemeral: view.pools.get(poolName)?.spec.ephemeral && !keptByUser ? true : undefined,
  };
}
