// Lets go of a deleted volume or snapshot: first the record, then the PV, then the finalizer.
import type { LeakedVolume } from '../../api/leaked-volume.ts';
import { FINALIZER, PV_PROTECTION_FINALIZER } from '../../api/names.ts';
import { hasFinalizer, isVolume, ownerDefinition, servingNode, type StorageOwner } from '../../api/owner.ts';
import { delayFacts } from '../../binding/delay-facts.ts';
import { decideFate, type Fate } from '../../binding/fate.ts';
import { isKnownUnpublished, ownFacts, reclaimPolicyOf } from '../../binding/policy-facts.ts';
import { removeFinalizer } from '../../kube/changes.ts';
import type { Requeue } from '../../kube/queue.ts';
import { keyOf, type PersistentVolume } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { confirmNodeGone } from '../node/absence.ts';
import { unpublish } from '../publish/unpublish.ts';
import { removalReportDelay } from '../volume/debounce.ts';
import { report } from '../volume/status.ts';
import { announceDelay, promiseDelay } from './delay.ts';
import { persistentVolumeInTheWay } from './judge-destruction.ts';
import type { ReleaseVerdict } from './judge-release.ts';
import { noteDeletion, successorFor } from './older-copy.ts';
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
  if (!(await isConfirmed(context, stale, verdict))) return CACHE_CATCH_UP_MS;
  const { fate } = verdict;
  const noted =
    fate.action === 'KeepUntil' && verdict.record ? await promiseDelay(context, stale, fate.delayMs) : stale;
  const former = { ...formerOwnerOf(noted), successor: successorFor(context.view, noted) };
  const record = verdict.record && (await writeRecord(context, former, verdict.record, fate));
  const { owner, remaining } = pv ? await unpublish(context, noted, pv) : { owner: noted };
  if (remaining && mustWaitFor(remaining)) {
    const delayMs = removalReportDelay(context, owner, remaining);
    if (!delayMs)
      await report(context, owner, 'Deleting', { Ready: persistentVolumeInTheWay(remaining.metadata.name) });
    return delayMs;
  }
  // The PV went by someone else's hand, so the next pass must first find out with which policy.
  if (pv && !remaining && fate.action !== 'Keep' && wentUnseen(owner, pv)) return 0;
  if (fate.action === 'Destroy' && isVolume(owner)) await noteDeletion(context, owner);
  await removeOwnFinalizer(context, owner);
  announce(context, owner, verdict, record);
  return undefined;
}

function wentUnseen(owner: StorageOwner, pv: PersistentVolume): boolean {
  return isVolume(owner) && reclaimPolicyOf(pv) === 'Delete' && !isKnownUnpublished(owner);
}

/** Checks by live reads what the verdict took from the caches. */
async function isConfirmed(context: Context, owner: StorageOwner, { record, swept }: Release): Promise<boolean> {
  if (record === 'NodeRemoved' && !(await confirmNodeGone(context, servingNode(owner)))) return false;
  if (!swept || !record) return true;
  // A sweep leaves a record under Delete, which would pass over a delay that the pool has just been given.
  const delay = delayFacts(owner, await context.live.pool(owner.spec.poolName ?? ''));
  return decideFate({ ...ownFacts(owner), delay }).action !== 'KeepUntil';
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

export async function removeOwnFinalizer({ client, tombstones }: Context, owner: StorageOwner): Promise<void> {
  await tombstones.duringRelease(owner, () =>
    removeFinalizer(client, ownerDefinition(owner.metadata), owner, FINALIZER),
  );
}

function announce(context: Context, owner: StorageOwner, verdict: Release, record?: LeakedVolume): void {
  const { events, sweeps, log } = context;
  if (verdict.swept) sweeps.inc();
  if (record && verdict.record === 'Deleted') {
    announceDelay(context, owner, record);
  } else if (record) {
    const message = `Released; the storage on node ${servingNode(owner)} is on record as LeakedVolume ${record.metadata.name}.`;
    const isAsAsked = verdict.record === 'Retained' && verdict.fate.reason !== 'RecordRetains';
    events[isAsAsked ? 'normal' : 'warn'](owner, verdict.record ?? '', message);
  } else if (verdict.swept) {
    events.warn(owner, 'NeverTakenUp', 'Released with no record: no agent ever made storage for it.');
  } else {
    log.info('released; it owns no storage', { kind: owner.kind, name: owner.metadata.name });
  }
}
