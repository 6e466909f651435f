// Writes the LeakedVolume that stands for storage once its owner is gone.
import { timestampOf } from '../../api/conditions.ts';
import { publishingAndKeyOf } from '../../api/data-key.ts';
import { leakName } from '../../api/identity.ts';
import {
  claimTemplate,
  isDeletedRecord,
  isKeptForGood,
  leakedVolumes,
  type LeakedVolume,
  type LeakedVolumeSpec,
} from '../../api/leaked-volume.ts';
import type { LocalSnapshot } from '../../api/local-snapshot.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import {
  describeOwner,
  isReleased,
  isSnapshot,
  isVolume,
  refOf,
  storageID,
  type OwnerRef,
  type StorageOwner,
} from '../../api/owner.ts';
import { followsPolicy } from '../../binding/annotation.ts';
import { readClaimCopy } from '../../binding/claim-copy.ts';
import { seenClaimUID } from '../../binding/claims.ts';
import { policyOf, UNRELEASED, type Fate } from '../../binding/fate.ts';
import { seenReclaimPolicy } from '../../binding/policy-facts.ts';
import { volumeSnapshotOf } from '../../binding/snapshot-content.ts';
import type { Draft } from '../../kube/client.ts';
import { isConflict } from '../../kube/errors.ts';
import type { Context } from '../context.ts';
import { servesContent } from '../csi/links.ts';

/** An owner, or what a PersistentVolume remembers of one. */
export interface FormerOwner {
  owner: OwnerRef;
  annotations?: Record<string, string>;
  storage: Omit<LeakedVolumeSpec, 'reason' | 'deletionPolicy' | 'purgeAfter'>;
  templates?: Pick<LeakedVolumeSpec, 'volumeTemplate' | 'claimTemplate'>;
  /** The snapshot, if it was one. Its age tells its namespace from a later one of the same name. */
  snapshot?: LocalSnapshot;
  successor?: LeakedVolumeSpec['successor'];
}

/** The annotations that mean the same on a record as on its owner. */
const INHERITED: string[] = [
  Annotation.acknowledged,
  Annotation.classPolicySeen,
  Annotation.fence,
  Annotation.volumeSnapshot,
];

export function formerOwnerOf(owner: StorageOwner): FormerOwner {
  const { nodeName = '', poolName = '' } = owner.spec;
  const { size, volumeMode } = isSnapshot(owner) ? { size: 0, ...owner.status } : owner.spec;
  return {
    owner: refOf(owner),
    annotations: owner.metadata.annotations,
    templates: templatesOf(owner),
    snapshot: isSnapshot(owner) ? owner : undefined,
    storage: {
      nodeName,
      poolName,
      volumeID: storageID(owner) ?? '',
      size: owner.status?.capacity ?? size,
      formerClaim: claimOf(owner),
      volumeMode,
      ...(isVolume(owner) && traitsOf(owner)),
      ...publishingAndKeyOf(owner),
    },
  };
}

function traitsOf(volume: LocalVolume) {
  const { spec, status } = volume;
  const isOfClaim = seenClaimUID(volume) !== undefined && seenClaimUID(volume) === spec.claimRef?.uid;
  const namespaceUID = isOfClaim ? status?.boundClaim?.namespaceUID : undefined;
  const { mountOptions, restores } = spec;
  return { mountOptions, restores, diskID: status?.diskID, ...(namespaceUID && { namespaceUID }) };
}

/** A replica has none: its volume's claim lives on with newer data, so nothing must offer this as its deleted volume. */
function claimOf(owner: StorageOwner): LeakedVolumeSpec['formerClaim'] {
  if (isSnapshot(owner)) return { namespace: owner.metadata.namespace ?? '', name: owner.spec.claimName };
  const claimRef = isVolume(owner) ? owner.spec.claimRef : undefined;
  return claimRef && { namespace: claimRef.namespace, name: claimRef.name };
}

/** Returns what an undelete needs, beyond the usual fields of a record, to make the volume and its claim again. */
function templatesOf(owner: StorageOwner): Pick<LeakedVolumeSpec, 'volumeTemplate' | 'claimTemplate'> {
  if (!isVolume(owner)) return {};
  const { storageClassName, accessModes, fsType, mountOptions, disk } = owner.spec;
  const policy = { reclaimPolicy: seenReclaimPolicy(owner), followsPolicy: followsPolicy(owner) };
  const copy = readClaimCopy(owner);
  return {
    volumeTemplate: { storageClassName, accessModes, fsType, mountOptions, disk, ...policy },
    claimTemplate: copy && claimTemplate.parse(copy),
  };
}

/** Creates the record, or makes sure that an existing one keeps the data at least as long as `fate` asks. */
export async function writeRecord(
  context: Context,
  { owner, annotations = {}, storage, templates, snapshot, successor }: FormerOwner,
  reason: LeakedVolumeSpec['reason'],
  fate: Fate,
): Promise<LeakedVolume> {
  const keptOnPurpose = fate.action !== 'Destroy' && fate.reason !== 'Evicted';
  const delay = fate.action === 'KeepUntil' ? await startDelay(context, fate.delayMs) : undefined;
  const inherited = Object.entries(annotations).filter(([key]) => INHERITED.includes(key));
  const record = await readOrCreate(context, leakName(storage.nodeName, storage.volumeID), {
    metadata: {
      annotations: { ...Object.fromEntries(inherited), ...delay?.annotations },
    },
    spec: {
      ...storage,
      reason,
      deletionPolicy: policyOf(fate),
      purgeAfter: delay?.purgeAfter,
      ...((delay ?? storage.replacedBy) && templates),
      ...namespaceOf(context, snapshot),
      formerOwner: owner,
      successor,
      ephemeral: context.view.pools.get(storage.poolName)?.spec.ephemeral && !keptOnPurpose ? true : undefined,
    },
  });
  // If an earlier pass over this deletion wrote the record, its delay is already running.
  const isOwn = delay && isDeletedRecord(record) && record.spec.formerOwner?.uid === owner.uid;
  return fate.action === 'Destroy' || isOwn ? record : keepAtLeast(context, record, delay);
}

/** A volume's own `storage` names its namespace. A snapshot's is that of its VolumeSnapshot, if it has one. */
function namespaceOf(context: Context, snapshot: LocalSnapshot | undefined): { namespaceUID?: string } {
  if (!snapshot) return {};
  const volumeSnapshot = servesContent(context, snapshot) ? volumeSnapshotOf(snapshot) : undefined;
  return { namespaceUID: context.view.namespaceUID((volumeSnapshot ?? snapshot.metadata).namespace, snapshot) };
}

/** Makes an existing record keep its data until the end of `delay`, or for good if there is no delay. */
async function keepAtLeast({ client }: Context, record: LeakedVolume, delay?: Awaited<ReturnType<typeof startDelay>>) {
  const renewed = isDeletedRecord(record) ? delay : undefined;
  if (isKeptForGood(record) || (renewed && outlasts(record, renewed.purgeAfter))) return record;
  return client.patch(leakedVolumes, record, {
    metadata: { annotations: renewed?.annotations },
    spec: { deletionPolicy: 'Retain', purgeAfter: renewed?.purgeAfter ?? null },
  });
}

function outlasts({ spec }: LeakedVolume, time: string): boolean {
  return spec.deletionPolicy === 'Retain' && Date.parse(spec.purgeAfter ?? '') >= Date.parse(time);
}

async function startDelay({ stopwatch }: Context, delayMs: number) {
  const { stamp, time } = await stopwatch.start();
  const purgeAfter = timestampOf(Math.ceil((time + delayMs) / 1000) * 1000);
  return { annotations: { [Annotation.stopwatch]: stamp }, purgeAfter };
}

/** Records storage whose owner went without being released. Its last policy is unknown, so it is kept. */
export async function recordUnreleased(context: Context, former: FormerOwner): Promise<void> {
  const { view, events } = context;
  const { volumeID } = former.storage;
  if (view.ownersOfStorage(volumeID).some((owner) => !isReleased(owner))) return;
  const record = await writeRecord(context, former, 'Unreferenced', UNRELEASED);
  events.warn(
    record,
    'Unreferenced',
    `${describeOwner(former.owner)} went without being released. Its storage is kept.`,
  );
}

async function readOrCreate(
  { client, view }: Context,
  name: string,
  draft: Draft<LeakedVolume>,
): Promise<LeakedVolume> {
  const read = () => client.get(leakedVolumes, { name });
  try {
    const known = view.records.get(name) && (await read());
    return known ?? (await client.create(leakedVolumes, { ...draft, metadata: { ...draft.metadata, name } }));
  } catch (error) {
    const existing = isConflict(error) ? await read() : undefined;
    if (!existing) throw error;
    return existing;
  }
}
