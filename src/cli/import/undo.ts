// The steps that undo an import. The former PV is put back before the LV loses our tags, so that at every moment some
// object stands for the LV.
import { currentCondition } from '../../api/conditions.ts';
import { localVolumes, type ImportSpec, type LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import { isDeleting } from '../../api/owner.ts';
import { hasReason } from '../../api/reasons.ts';
import { writeNotes } from '../../binding/policy-notes.ts';
import { markedPolicy, replacePersistentVolume } from '../../binding/replace.ts';
import type { Draft } from '../../kube/client.ts';
import { keyOf, persistentVolumes, type PersistentVolume } from '../../kube/types.ts';
import type { Plan, Step } from '../shared/plan.ts';
import { retryOnConflict, type Progress } from '../shared/progress.ts';
import { formerPVOf, isOurs, pendingReclaimPolicy, refuseUnknownFinalizers, savedReclaimPolicy } from './former-pv.ts';
import { findProvisionerVolume, provisionerOf } from './provisioners.ts';
import { readyMessage, type ImportTarget } from './target.ts';

export async function planUndo(target: ImportTarget): Promise<Plan> {
  const { name } = target;
  const [volume, pv] = await Promise.all([target.volume(), target.pv()]);
  const plan = { title: `Undo the import of ${name}`, outcome: `Undid the import of ${name}.`, details: { name } };
  const last: Step = {
    description: `Give PersistentVolume ${name} its reclaim policy back`,
    run: (progress) => restorePolicy(target, progress),
  };
  if (!volume) {
    if (!pv) throw new Error(`neither a LocalVolume nor a PersistentVolume ${name} exists`);
    return savedReclaimPolicy(pv)
      ? { ...plan, steps: [last] }
      : { ...plan, steps: [], outcome: `${name} is not imported.` };
  }
  if (!volume.spec.import) throw new Error(`LocalVolume ${name} was not imported`);

  const { logicalVolume, formerPV, undo } = volume.spec.import;
  const swapping = undo !== 'Untag' && (!pv || isOurs(pv));
  if (swapping) await refuseUnsafeUndo(target, volume, pv);
  const swap: Step[] = [
    { description: 'Set the volume to Retain and withdraw it', run: (progress) => withdraw(target, progress) },
    {
      description: formerPV ? `Put the former PersistentVolume ${name} back` : `Delete PersistentVolume ${name}`,
      run: (progress) => restoreFormer(target, progress),
    },
  ];
  const handBack: Step = {
    description: `Have the agent hand back the LV as ${logicalVolume}, and delete LocalVolume ${name}`,
    run: (progress) => untagAndDelete(target, progress),
  };
  const warnings = formerPV ? [] : [`The LV ${logicalVolume} keeps its data, and nothing in the cluster will name it.`];
  return { ...plan, warnings, steps: [...(swapping ? swap : []), handBack, ...(formerPV ? [last] : [])] };
}

/** After a move, the data is in a new LV, while the former PV still names the LV that was imported. */
function hasLeftItsLV({ spec, status }: LocalVolume): boolean {
  const name = spec.import?.logicalVolume ?? '';
  return status?.move !== undefined || (status?.importedName !== name && status?.path?.endsWith(`/${name}`) === false);
}

async function refuseUnsafeUndo(target: ImportTarget, volume: LocalVolume, pv: PersistentVolume | undefined) {
  if (isDeleting(volume)) throw new Error(`LocalVolume ${target.name} is being deleted`);
  if (hasLeftItsLV(volume))
    throw new Error(`LocalVolume ${target.name} is being moved or has been, so its import cannot be undone`);
  if (pv) refuseUnknownFinalizers(pv);
  const former = formerPVOf(volume);
  const claim = await target.claim(pv?.spec.claimRef ?? volume.spec.claimRef);
  if (claim && !former) {
    throw new Error(
      `claim ${keyOf(claim.metadata)} is bound to it, and has no former PV to go back to. Delete it first.`,
    );
  }
  await target.refuseIfUsed(claim);
  const provisioner = former && provisionerOf(former.spec);
  const provisionerVolume = await findProvisionerVolume(target.client, volume.spec.import?.logicalVolume ?? '');
  if (provisioner && !provisionerVolume) {
    throw new Error(`${provisioner}'s own object for the LV is gone, so ${provisioner} could not mount it again`);
  }
}

/** Chooses the reclaim policy of the former PV. A volume that has been set to Retain since its import stays Retain. */
function policyToEndWith(volume: LocalVolume, pv: PersistentVolume | undefined): string {
  const kept = pv?.spec.persistentVolumeReclaimPolicy === 'Retain' || volume.spec.deletionPolicy === 'Retain';
  const former = formerPVOf(volume)?.spec.persistentVolumeReclaimPolicy;
  return pendingReclaimPolicy(volume, pv) ?? (kept ? undefined : former) ?? 'Retain';
}

function requestUndo(target: ImportTarget, undo: NonNullable<ImportSpec['undo']>): Promise<unknown> {
  return retryOnConflict(async () => {
    const [volume, pv] = await Promise.all([target.requireVolume(), target.pv()]);
    if (
      isOurs(pv) &&
      pv?.spec.persistentVolumeReclaimPolicy === 'Delete' &&
      !pv.metadata.annotations?.[Annotation.reclaimable]
    ) {
      await target.client.patch(persistentVolumes, pv, markedPolicy('Delete'));
    }
    const annotations = {
      [Annotation.importing]: policyToEndWith(volume, pv),
      ...writeNotes(volume, { reclaimPolicySeen: null }),
    };
    return target.client.patch(localVolumes, volume, {
      metadata: { annotations },
      spec: { deletionPolicy: 'Retain', import: { undo } },
    });
  });
}

async function withdraw(target: ImportTarget, progress: Progress): Promise<void> {
  await requestUndo(target, 'Withdraw');
  await progress.waitUntil(async () => {
    const volume = await target.requireVolume();
    const [answer, inUse] = [currentCondition(volume, 'StorageReady'), currentCondition(volume, 'InUse')];
    if (!hasReason(answer, 'Withdrawn', 'Untagged')) return agentMessage(volume);
    return inUse?.status === 'True' ? `the LV to be closed. ${inUse.message}` : undefined;
  });
}

async function restoreFormer(target: ImportTarget, progress: Progress): Promise<void> {
  const { client } = target;
  await progress.waitUntil(() =>
    retryOnConflict(async () => {
      const [volume, pv] = await Promise.all([target.requireVolume(), target.pv()]);
      if (pv && !isOurs(pv)) return undefined;
      await refuseUnsafeUndo(target, volume, pv);
      // The PV is about to go, so what it says of the policy is saved first.
      if (policyToEndWith(volume, pv) !== savedReclaimPolicy(volume)) await requestUndo(target, 'Withdraw');
      const deletes = pv?.spec.persistentVolumeReclaimPolicy === 'Delete';
      const retained = deletes ? await client.patch(persistentVolumes, pv, markedPolicy('Retain')) : pv;
      const replaced = await replacePersistentVolume(client, retained, restoredDraft(volume, pv));
      return replaced ? undefined : 'the finalizers of our PersistentVolume';
    }),
  );
}

/** Drafts the former PV with the volume's present size and claim. It is Retain until the undo ends. */
function restoredDraft(volume: LocalVolume, ours: PersistentVolume | undefined): Draft<PersistentVolume> | undefined {
  const former = formerPVOf(volume);
  if (!former) return undefined;
  const { claimRef } = volume.spec;
  const grown = volume.status?.capacity;
  const annotations = { ...former.metadata.annotations, [Annotation.importing]: policyToEndWith(volume, ours) };
  return {
    metadata: { ...former.metadata, annotations },
    spec: {
      ...former.spec,
      capacity: grown ? { storage: grown } : former.spec.capacity,
      claimRef: claimRef && { apiVersion: 'v1', kind: 'PersistentVolumeClaim', ...claimRef },
      persistentVolumeReclaimPolicy: 'Retain',
    },
  };
}

export async function untagAndDelete(target: ImportTarget, progress: Progress): Promise<void> {
  const before = await target.volume();
  if (before && !isDeleting(before)) await requestUndo(target, 'Untag');
  await progress.waitUntil(() =>
    retryOnConflict(async () => {
      const volume = await target.volume();
      if (!volume) return undefined;
      if (isDeleting(volume)) return readyMessage(volume);
      if (!hasReason(currentCondition(volume, 'StorageReady'), 'Untagged')) return agentMessage(volume);
      await target.client.delete(localVolumes, volume);
      return 'the controller';
    }),
  );
}

export async function restorePolicy(target: ImportTarget, progress: Progress): Promise<void> {
  const marked = await target.pv();
  if (!marked || !savedReclaimPolicy(marked)) return;
  // The agent soon deletes the LeakedVolume of an untagged LV. If it finds the storage instead, the LV still has our
  // tags, and the former provisioner must not be allowed to destroy it.
  await progress.waitUntil(async () => {
    const leak = await target.leakRecordedSince(marked);
    if (leak && currentCondition(leak, 'StorageReady')?.status === 'True') {
      const cause = `its LocalVolume was deleted half-way, so the LV is on record as LeakedVolume ${leak.metadata.name}`;
      throw new Error(`${cause}. Import ${target.name} again, and then undo that.`);
    }
    return leak && `the agent to look at LeakedVolume ${leak.metadata.name}`;
  });
  await target.awaitRebinding(progress);
  await retryOnConflict(async () => {
    const pv = await target.pv();
    const wanted = savedReclaimPolicy(pv);
    if (!pv || !wanted) return;
    await target.client.patch(persistentVolumes, pv, {
      metadata: { annotations: { [Annotation.importing]: null } },
      spec: { persistentVolumeReclaimPolicy: await target.safePolicy(pv, wanted, progress) },
    });
  });
}

function agentMessage(volume: LocalVolume): string {
  return currentCondition(volume, 'StorageReady')?.message ?? `the agent on node ${volume.spec.nodeName}`;
}
