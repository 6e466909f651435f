// The steps of an import. Each reads the cluster anew and does what is left of it, so a second run resumes the first.
import { currentCondition } from '../../api/conditions.ts';
import { isProvisionersName, isWithinReach } from '../../api/imported.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import { isDeleting } from '../../api/owner.ts';
import { toBytes } from '../../api/quantity.ts';
import { hasReason, type Reason } from '../../api/reasons.ts';
import { writeNotes } from '../../binding/policy-notes.ts';
import { markedPolicy, replacePersistentVolume } from '../../binding/replace.ts';
import type { Draft } from '../../kube/client.ts';
import { ApiError } from '../../kube/errors.ts';
import { keyOf, persistentVolumes, type PersistentVolume } from '../../kube/types.ts';
import type { Plan, Step } from '../shared/plan.ts';
import { retryOnConflict, type Progress } from '../shared/progress.ts';
import { draftVolume, type ImportOptions } from './draft.ts';
import { formerPVOf, isOurs, pendingReclaimPolicy, policyToRestore, savedReclaimPolicy } from './former-pv.ts';
import { lvNameOf } from './provisioners.ts';
import { ImportTarget, readyMessage } from './target.ts';
import { restorePolicy, untagAndDelete } from './undo.ts';

/** The reasons with which the agent refuses an LV for good, so that the import is rolled back instead of waiting. */
const REFUSALS: Reason[] = [
  'InUse',
  'NotFound',
  'NotOwner',
  'Unsupported',
  'VolumeIDInUse',
  'NodeNotSelected',
  'PoolDeleting',
];

export async function planImport(target: ImportTarget, options: ImportOptions, namespace: string): Promise<Plan> {
  const { name } = target;
  const [existing, pv] = await Promise.all([target.volume(), target.pv()]);
  if (existing) refuseUnlessResumable(existing, pv, options);
  const volume = existing ?? (await draftVolume(target, pv, options, namespace));
  const { nodeName, poolName, claimRef, import: { logicalVolume = '' } = {} } = volume.spec;
  const title = `Import the LV ${logicalVolume} on node ${nodeName} into pool ${poolName}, as LocalVolume ${name}`;
  const details = { name, nodeName, poolName, logicalVolume };
  const policy = volume.metadata.annotations?.[Annotation.importing];
  if (policy === undefined) return { title, steps: [], outcome: `${name} has been imported already.`, details };

  const former = formerPVOf(volume);
  const replacing = former !== undefined && pv !== undefined && !isOurs(pv);
  if (replacing) await target.refuseIfUsed(await target.claim(pv.spec.claimRef));
  const step = (wanted: boolean, description: string, run: Step['run']) => (wanted ? [{ description, run }] : []);
  const forClaim = claimRef ? ` for claim ${keyOf(claimRef)}` : '';
  const marking = isProvisionersName(logicalVolume, volume.spec.import) ? ', tag it and rename it' : ' and tag it';
  const steps = [
    ...step(existing?.spec.import?.undo !== undefined, 'Call off the undo', () => callOffUndo(target)),
    ...step(replacing && !existing, `Set PersistentVolume ${name} to Retain`, () => retain(target, pv)),
    ...step(!existing?.spec.volumeID, `Have the agent check the LV${marking}`, (progress) =>
      tag(target, existing ? undefined : volume, progress),
    ),
    ...step(replacing, `Delete PersistentVolume ${name}, which the LocalVolume keeps a copy of`, (progress) =>
      removeFormer(target, progress),
    ),
    ...step(true, `Wait for the new PersistentVolume ${name}${forClaim}`, (progress) =>
      awaitPublication(target, progress),
    ),
    ...step(true, `Finish, with reclaim policy ${policy}`, (progress) => finish(target, progress)),
  ];
  return { title, warnings: warningsFor(volume), steps, outcome: `Imported ${name}.`, details };
}

function refuseUnlessResumable(
  volume: LocalVolume,
  pv: PersistentVolume | undefined,
  { lv, node, pool, claim, storageClass, block }: ImportOptions,
): void {
  const { nodeName, poolName, import: begun } = volume.spec;
  const it = `LocalVolume ${volume.metadata.name}`;
  if (isDeleting(volume)) throw new Error(`${it} is being deleted. Wait until it is gone.`);
  if (!begun) throw new Error(`${it} exists already, and was not imported`);
  if (begun.undo === 'Untag') throw new Error(`the import of ${it} is being undone. Finish that first, with --undo.`);
  if (!savedReclaimPolicy(volume) && !isOurs(pv)) throw new Error(`${it} exists, and waits: ${readyMessage(volume)}`);
  const same = (asked: string | undefined, actual: string) => asked === undefined || asked === actual;
  const { claimRef, storageClassName, volumeMode } = volume.spec;
  if (!same(claim, claimRef?.name ?? '') || !same(storageClass, storageClassName) || (block && volumeMode !== 'Block'))
    throw new Error(`${it} was begun with another --claim, --storage-class or --block. See --undo.`);
  if (same(lv?.logicalVolume, begun.logicalVolume) && same(node, nodeName) && same(pool, poolName)) return;
  throw new Error(`${it} is for the LV ${begun.logicalVolume} in pool ${poolName} on node ${nodeName}. See --undo.`);
}

function warningsFor(volume: Draft<LocalVolume>): string[] {
  const former = formerPVOf(volume)?.spec;
  if (!former?.local || lvNameOf(former)) return [];
  return [
    `Nothing checks that ${former.local.path} is this LV. Pods will get the whole LV in its place, under Retain.`,
  ];
}

/**
 * Sets the PV to Retain and saves its policy. This is the first step, so that the former provisioner destroys nothing
 * if the claim or the PV is deleted during the import.
 */
function retain(target: ImportTarget, planned: PersistentVolume | undefined): Promise<unknown> {
  return retryOnConflict(async () => {
    const pv = await target.pv();
    const facts = (version?: PersistentVolume) =>
      version && JSON.stringify([version.metadata.uid, isDeleting(version), version.spec]);
    const released = pv?.status?.phase === 'Released' && planned?.status?.phase !== 'Released';
    if (!pv || released || facts(pv) !== facts(planned)) {
      throw new Error(`PersistentVolume ${target.name} changed meanwhile. Run this command again.`);
    }
    return target.client.patch(persistentVolumes, pv, {
      metadata: { annotations: { [Annotation.importing]: policyToRestore(pv) } },
      spec: { persistentVolumeReclaimPolicy: 'Retain' },
    });
  });
}

function callOffUndo(target: ImportTarget): Promise<unknown> {
  return retryOnConflict(async () =>
    target.client.patch(localVolumes, await target.requireVolume(), { spec: { import: { undo: null } } }),
  );
}

async function tag(target: ImportTarget, draft: Draft<LocalVolume> | undefined, progress: Progress): Promise<void> {
  try {
    if (draft) await target.client.create(localVolumes, draft);
  } catch (error) {
    // Only these codes prove that the volume was not created. After any other, the PV must stay Retain.
    if (error instanceof ApiError && [400, 403, 422].includes(error.code)) await restorePolicy(target, progress);
    throw error;
  }
  await progress.waitUntil(async () => {
    const volume = await target.requireVolume();
    if (volume.spec.volumeID) return undefined;
    const answer = currentCondition(volume, 'StorageReady');
    if (!answer || !hasReason(answer, ...REFUSALS)) return readyMessage(volume);
    progress.note(`refused, so going back: ${answer.message}`);
    await untagAndDelete(target, progress);
    await restorePolicy(target, progress);
    throw new Error(`nothing imported: ${answer.message}`);
  });
}

async function removeFormer(target: ImportTarget, progress: Progress): Promise<void> {
  await progress.waitUntil(() =>
    retryOnConflict(async () => {
      const [volume, pv] = await Promise.all([target.requireVolume(), target.pv()]);
      if (!pv || isOurs(pv)) return undefined;
      if (!savedReclaimPolicy(pv)) throw new Error(`PersistentVolume ${target.name} is not the one that was imported`);
      const [ready, inUse] = [currentCondition(volume, 'StorageReady'), currentCondition(volume, 'InUse')];
      if (ready?.status !== 'True') return readyMessage(volume);
      if (inUse?.status === 'True') return `the LV to be closed. ${inUse.message}`;
      await target.refuseIfUsed(await target.claim(pv.spec.claimRef));
      if (pv.spec.claimRef?.uid !== volume.spec.claimRef?.uid) {
        throw new Error(`PersistentVolume ${target.name} got another claim meanwhile. Use --undo, then import again.`);
      }
      return (await replacePersistentVolume(target.client, pv))
        ? undefined
        : 'the finalizers of the former PersistentVolume';
    }),
  );
}

async function awaitPublication(target: ImportTarget, progress: Progress): Promise<void> {
  await progress.waitUntil(async () => {
    const [volume, pv] = await Promise.all([target.requireVolume(), target.pv()]);
    return isOurs(pv) && currentCondition(volume, 'Ready')?.status === 'True' ? undefined : readyMessage(volume);
  });
  await target.awaitRebinding(progress);
  const { spec, status } = await target.requireVolume();
  if (isWithinReach({ importedName: spec.import?.logicalVolume, path: status?.path }, spec.import)) {
    const remedy = `It is renamed once the agent on node ${spec.nodeName} has been upgraded, and no pod uses it.`;
    progress.note(`the LV still has the name by which its former provisioner can destroy it. ${remedy}`);
  }
}

/** The saved policy is read anew, because another run may have finished since, and a user may then have set Retain. */
export async function finish(target: ImportTarget, progress: Progress): Promise<void> {
  const { client } = target;
  const deletionPolicy = await retryOnConflict(async () => {
    // The PV is read first, so that its patch fails if it has changed since the saved policy was read.
    const pv = await target.pv();
    const volume = await target.requireVolume();
    const wanted = pendingReclaimPolicy(volume, pv);
    if (!wanted) return undefined;
    if (!pv) throw new Error(`PersistentVolume ${target.name} was deleted meanwhile. Run this command again.`);
    const policy = (await target.safePolicy(pv, wanted, progress)) === 'Delete' ? 'Delete' : 'Retain';
    const { metadata, spec } = markedPolicy(policy);
    // Under Retain, `reclaimable` is not removed, or the next run would take the user's Retain for the plugin's own.
    const annotations = policy === 'Delete' ? metadata.annotations : undefined;
    await client.patch(persistentVolumes, pv, {
      metadata: { annotations, labels: formerPVOf(volume)?.metadata.labels },
      spec,
    });
    return policy;
  });
  if (!deletionPolicy) return;
  await retryOnConflict(async () => {
    const volume = await target.requireVolume();
    if (!savedReclaimPolicy(volume)) return;
    const { capacity = volume.spec.size } = volume.status ?? {};
    // A volume that replaces a PV follows the reclaim policy from here on, as a provisioned volume does.
    const follows = formerPVOf(volume) && writeNotes(volume, { reclaimPolicySeen: deletionPolicy });
    await client.patch(localVolumes, volume, {
      metadata: { annotations: { ...follows, [Annotation.importing]: null } },
      spec: { deletionPolicy, ...(toBytes(capacity) > toBytes(volume.spec.size) && { size: capacity }) },
    });
  });
}
