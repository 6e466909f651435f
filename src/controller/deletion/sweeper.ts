// Lets go of a deleted volume or snapshot: first the record, then the PV, then the finalizer.
import { FINALIZER, PV_PROTECTION_FINALIZER } from '../../api/names.ts';
import { hasFinalizer, ownerDefinition, servingNode, type StorageOwner } from '../../api/owner.ts';
import type { Fate } from '../../binding/fate.ts';
import { removeFinalizer } from '../../kube/changes.ts';
import type { Requeue } from '../../kube/queue.ts';
import { keyOf, type PersistentVolume } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { confirmNodeGone } from '../node/absence.ts';
import { unpublish } from '../publish/unpublish.ts';
import { removalReportDelay } from '../volume/debounce.ts';
import { report } from '../volume/status.ts';
import { persistentVolumeInTheWay } from './judge-destruction.ts';
import type { ReleaseVerdict } from './judge-release.ts';
import { formerOwnerOf, writeRecord } from './record.ts';

type Release = Extract<ReleaseVerdict, { action: 'Release' }> & { fate: Fate };

const CACHE_CATCH_UP_MS = 1000;

/** `pv` is the PersistentVolume to remove. One that is bound to a claim is not passed, and stays. */
export async function release(
  context: Context,
  stale: StorageOwner,
  verdict: Release,
  pv?: PersistentVolume,
): Promise<Requeue> {
  if (verdict.record === 'NodeRemoved' && !(await confirmNodeGone(context, servingNode(stale))))
    return CACHE_CATCH_UP_MS;
  const record = verdict.record && (await writeRecord(context, formerOwnerOf(stale), verdict.record, verdict.fate));
  const { owner, remaining } = pv ? await unpublish(context, stale, pv) : { owner: stale };
  if (remaining && mustWaitFor(remaining)) {
    const delayMs = removalReportDelay(context, owner, remaining);
    if (!delayMs)
      await report(context, owner, 'Deleting', { Ready: persistentVolumeInTheWay(remaining.metadata.name) });
    return delayMs;
  }
  await removeOwnFinalizer(context, owner);
  announce(context, owner, verdict, record?.metadata.name);
  return undefined;
}

/** While a CRD is being deleted, its objects are let go with no record, and disks and PVs are left alone. */
export async function releaseWithCrd(context: Context, owner: StorageOwner): Promise<undefined> {
  await removeOwnFinalizer(context, owner);
  const key = keyOf(owner.metadata);
  context.log.warn('released with its CRD; the data and the PersistentVolume are untouched', { key });
}

/** Kubernetes lifts its protection once no claim can bind, and we keep ours while the PV's policy still matters. */
function mustWaitFor(pv: PersistentVolume): boolean {
  return hasFinalizer(pv) || (pv.metadata.finalizers?.includes(PV_PROTECTION_FINALIZER) ?? false);
}

async function removeOwnFinalizer({ client, tombstones }: Context, owner: StorageOwner): Promise<void> {
  await tombstones.duringRelease(owner, () =>
    removeFinalizer(client, ownerDefinition(owner.metadata), owner, FINALIZER),
  );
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
