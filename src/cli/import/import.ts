// The steps of an import. Each reads the cluster anew and does what is left of it, so a second run resumes the first.
import { currentCondition } from '../../api/conditions.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import { isDeleting } from '../../api/owner.ts';
import { toBytes } from '../../api/quantity.ts';
import { hasReason, type Reason } from '../../api/reasons.ts';
import { replacePersistentVolume } from '../../binding/replace.ts';
import type { Draft } from '../../kube/client.ts';
import { ApiError } from '../../kube/errors.ts';
import { keyOf, persistentVolumes, type PersistentVolume } from '../../kube/types.ts';
import type { Plan, Step } from '../shared/plan.ts';
import { retryOnConflict, type Progress } from '../shared/progress.ts';
import { draftVolume, type Wishes } from './draft.ts';
import { formerPVOf, isOurs, policyPutAside, reclaimPolicyOf } from './former-pv.ts';
import { findKeeper, whereaboutsOf } from './products.ts';
import { Subject, whatItAwaits } from './subject.ts';
import { restorePolicy, untagAndDelete } from './undo.ts';

/** The agent's answers that waiting would not change. */
const REFUSALS: Reason[] = [
  'InUse',
  'NotFound',
  'NotOwner',
  'Unsupported',
  'VolumeIDInUse',
  'NodeNotSelected',
  'PoolDeleting',
];

export async function planImport(subject: Subject, wishes: Wishes, namespace: string): Promise<Plan> {
  const { name } = subject;
  const [existing, pv] = await Promise.all([subject.volume(), subject.pv()]);
  if (existing) refuseUnlessResumable(existing, pv, wishes);
  const volume = existing ?? (await draftVolume(subject, pv, wishes, namespace));
  const { nodeName, poolName, claimRef, import: { logicalVolume = '' } = {} } = volume.spec;
  const title = `Import the LV ${logicalVolume} on node ${nodeName} into pool ${poolName}, as LocalVolume ${name}`;
  const details = { name, nodeName, poolName, logicalVolume };
  const policy = volume.metadata.annotations?.[Annotation.importing];
  if (policy === undefined) return { title, steps: [], outcome: `${name} has been imported already.`, details };

  const former = formerPVOf(volume);
  const replacing = former !== undefined && pv !== undefined && !isOurs(pv);
  if (replacing) await subject.refuseIfUsed(await subject.claim(pv.spec.claimRef));
  const step = (wanted: boolean, description: string, run: Step['run']) => (wanted ? [{ description, run }] : []);
  const forClaim = claimRef ? ` for claim ${keyOf(claimRef)}` : '';
  const steps = [
    ...step(existing?.spec.import?.undo !== undefined, 'Call off the undo', () => callOffUndo(subject)),
    ...step(replacing && !existing, `Set PersistentVolume ${name} to Retain`, () => retain(subject, pv)),
    ...step(!existing?.spec.volumeID, 'Have the agent check the LV and tag it', (progress) =>
      tag(subject, existing ? undefined : volume, progress),
    ),
    ...step(replacing, `Delete PersistentVolume ${name}, which the LocalVolume keeps a copy of`, (progress) =>
      removeFormer(subject, progress),
    ),
    ...step(true, `Wait for the new PersistentVolume ${name}${forClaim}`, (progress) => published(subject, progress)),
    ...step(true, `Finish, with reclaim policy ${policy}`, (progress) => finish(subject, policy, progress)),
  ];
  return { title, warnings: await warningsFor(subject, volume), steps, outcome: `Imported ${name}.`, details };
}

function refuseUnlessResumable(
  volume: LocalVolume,
  pv: PersistentVolume | undefined,
  { lv, node, pool }: Wishes,
): void {
  const { nodeName, poolName, import: begun } = volume.spec;
  const it = `LocalVolume ${volume.metadata.name}`;
  if (isDeleting(volume)) throw new Error(`${it} is being deleted. Wait until it is gone.`);
  if (!begun) throw new Error(`${it} exists already, and was not imported`);
  if (begun.undo === 'Untag') throw new Error(`the import of ${it} is being undone. Finish that first, with --undo.`);
  if (!policyPutAside(volume) && !isOurs(pv)) throw new Error(`${it} exists, and waits: ${whatItAwaits(volume)}`);
  const same = (asked: string | undefined, actual: string) => asked === undefined || asked === actual;
  if (same(lv?.logicalVolume, begun.logicalVolume) && same(node, nodeName) && same(pool, poolName)) return;
  throw new Error(`${it} is for the LV ${begun.logicalVolume} in pool ${poolName} on node ${nodeName}. See --undo.`);
}

async function warningsFor({ client }: Subject, volume: Draft<LocalVolume>): Promise<string[]> {
  const keeper = await findKeeper(client, volume.spec.import?.logicalVolume ?? '');
  const former = formerPVOf(volume)?.spec;
  return [
    keeper &&
      `${keeper.title} stays. Deleting it, its CRD or ${keeper.product} itself destroys the LV while ` +
        `${keeper.product}'s agent runs. Retire it as docs/migration.md says.`,
    former?.local &&
      !whereaboutsOf(former) &&
      `Nothing checks that ${former.local.path} is this LV. Pods will get the whole LV in its place, under Retain.`,
  ].filter((warning) => typeof warning === 'string');
}

/** First of all, so that from here on no deletion of the claim or the PV reaches the former provisioner. */
function retain(subject: Subject, planned: PersistentVolume | undefined): Promise<unknown> {
  return retryOnConflict(async () => {
    const pv = await subject.pv();
    const facts = (seen?: PersistentVolume) => seen && JSON.stringify([seen.metadata.uid, isDeleting(seen), seen.spec]);
    const released = pv?.status?.phase === 'Released' && planned?.status?.phase !== 'Released';
    if (!pv || released || facts(pv) !== facts(planned)) {
      throw new Error(`PersistentVolume ${subject.name} changed meanwhile. Run this command again.`);
    }
    return subject.client.patch(persistentVolumes, pv, {
      metadata: { annotations: { [Annotation.importing]: reclaimPolicyOf(pv) } },
      spec: { persistentVolumeReclaimPolicy: 'Retain' },
    });
  });
}

function callOffUndo(subject: Subject): Promise<unknown> {
  return retryOnConflict(async () =>
    subject.client.patch(localVolumes, await subject.livingVolume(), { spec: { import: { undo: null } } }),
  );
}

async function tag(subject: Subject, draft: Draft<LocalVolume> | undefined, progress: Progress): Promise<void> {
  try {
    if (draft) await subject.client.create(localVolumes, draft);
  } catch (error) {
    // After any other failure the volume may exist.
    if (error instanceof ApiError && [400, 403, 422].includes(error.code)) await restorePolicy(subject, progress);
    throw error;
  }
  await progress.waitUntil(async () => {
    const volume = await subject.livingVolume();
    if (volume.spec.volumeID) return undefined;
    const answer = currentCondition(volume, 'StorageReady');
    if (!answer || !hasReason(answer, ...REFUSALS)) return whatItAwaits(volume);
    progress.note(`refused, so going back: ${answer.message}`);
    await untagAndDelete(subject, progress);
    await restorePolicy(subject, progress);
    throw new Error(`nothing imported: ${answer.message}`);
  });
}

async function removeFormer(subject: Subject, progress: Progress): Promise<void> {
  await progress.waitUntil(() =>
    retryOnConflict(async () => {
      const [volume, pv] = await Promise.all([subject.livingVolume(), subject.pv()]);
      if (!pv || isOurs(pv)) return undefined;
      if (!policyPutAside(pv)) throw new Error(`PersistentVolume ${subject.name} is not the one that was imported`);
      const [ready, inUse] = [currentCondition(volume, 'StorageReady'), currentCondition(volume, 'InUse')];
      if (ready?.status !== 'True') return whatItAwaits(volume);
      if (inUse?.status === 'True') return `the LV to be closed. ${inUse.message}`;
      await subject.refuseIfUsed(await subject.claim(pv.spec.claimRef));
      if (pv.spec.claimRef?.uid !== volume.spec.claimRef?.uid) {
        throw new Error(`PersistentVolume ${subject.name} got another claim meanwhile. Use --undo, then import again.`);
      }
      return (await replacePersistentVolume(subject.client, pv))
        ? undefined
        : 'the finalizers of the former PersistentVolume';
    }),
  );
}

async function published(subject: Subject, progress: Progress): Promise<void> {
  await progress.waitUntil(async () => {
    const [volume, pv] = await Promise.all([subject.livingVolume(), subject.pv()]);
    return isOurs(pv) && currentCondition(volume, 'Ready')?.status === 'True' ? undefined : whatItAwaits(volume);
  });
  await subject.untilRebound(progress);
}

async function finish(subject: Subject, wanted: string, progress: Progress): Promise<void> {
  const { client } = subject;
  const deletionPolicy = await retryOnConflict(async () => {
    const [volume, pv] = await Promise.all([subject.livingVolume(), subject.pv()]);
    if (!pv) throw new Error(`PersistentVolume ${subject.name} was deleted meanwhile. Run this command again.`);
    const policy = (await subject.safePolicy(pv, wanted, progress)) === 'Delete' ? 'Delete' : 'Retain';
    await client.patch(persistentVolumes, pv, {
      metadata: { labels: formerPVOf(volume)?.metadata.labels },
      spec: { persistentVolumeReclaimPolicy: policy },
    });
    return policy;
  });
  await retryOnConflict(async () => {
    const volume = await subject.livingVolume();
    const { capacity = volume.spec.size } = volume.status ?? {};
    // In place of a PV, it follows the PV's reclaim policy from here on, as a provisioned volume does.
    const follows = formerPVOf(volume) && { [Annotation.reclaimPolicySeen]: deletionPolicy };
    await client.patch(localVolumes, volume, {
      metadata: { annotations: { ...follows, [Annotation.importing]: null } },
      spec: { deletionPolicy, ...(toBytes(capacity) > toBytes(volume.spec.size) && { size: capacity }) },
    });
  });
}
