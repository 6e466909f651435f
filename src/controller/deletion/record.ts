// Writes the LeakedVolume that stands for storage once its owner is gone.
import type { Metadata } from '../../api/definition.ts';
import { leakName } from '../../api/identity.ts';
import { leakedVolumes, type LeakedVolume, type LeakedVolumeSpec } from '../../api/leaked-volume.ts';
import { Annotation } from '../../api/names.ts';
import { describeOwner, isReleased, isVolume, storageID, type StorageOwner } from '../../api/owner.ts';
import { decideFate, policyOf, type Fate } from '../../binding/fate.ts';
import type { Draft } from '../../kube/client.ts';
import { isConflict } from '../../kube/errors.ts';
import type { Context } from '../context.ts';

/** A volume or snapshot, or what a PersistentVolume remembers of one. */
export interface FormerOwner {
  metadata: Pick<Metadata, 'name' | 'namespace' | 'uid' | 'annotations'>;
  storage: Pick<LeakedVolumeSpec, 'nodeName' | 'poolName' | 'volumeID' | 'size' | 'formerClaim' | 'volumeMode'>;
}

/** The annotations that mean the same on a record as on its owner. */
const INHERITED: string[] = [Annotation.acknowledged, Annotation.classPolicySeen];

export function formerOwnerOf(owner: StorageOwner): FormerOwner {
  const { nodeName = '', poolName = '' } = owner.spec;
  const { claimRef, size, volumeMode } = isVolume(owner)
    ? owner.spec
    : { claimRef: { namespace: owner.metadata.namespace ?? '', name: owner.spec.claimName }, size: 0, ...owner.status };
  return {
    metadata: owner.metadata,
    storage: {
      nodeName,
      poolName,
      volumeID: storageID(owner) ?? '',
      size: owner.status?.capacity ?? size,
      formerClaim: claimRef && { namespace: claimRef.namespace, name: claimRef.name },
      volumeMode,
    },
  };
}

export async function writeRecord(
  context: Context,
  { metadata, storage }: FormerOwner,
  reason: LeakedVolumeSpec['reason'],
  fate: Fate,
): Promise<LeakedVolume> {
  const { name, namespace, uid, annotations = {} } = metadata;
  const keptOnPurpose = fate.action === 'Keep' && fate.reason !== 'Evicted';
  const record = await readOrCreate(context, leakName(storage.nodeName, storage.volumeID), {
    metadata: {
      annotations: Object.fromEntries(Object.entries(annotations).filter(([key]) => INHERITED.includes(key))),
    },
    spec: {
      ...storage,
      reason,
      deletionPolicy: policyOf(fate),
      formerOwner: { name, namespace, uid },
      ephemeral: context.view.pools.get(storage.poolName)?.spec.ephemeral && !keptOnPurpose ? true : undefined,
    },
  });
  // Where an earlier record disagrees, the data is kept.
  if (fate.action === 'Keep' && record.spec.deletionPolicy !== 'Retain') {
    return context.client.patch(leakedVolumes, record, { spec: { deletionPolicy: 'Retain' } });
  }
  return record;
}

/** Records storage whose owner went without being released. Its last policy is unknown, so it is kept. */
export async function recordUnreleased(context: Context, former: FormerOwner): Promise<void> {
  const { view, events } = context;
  const { volumeID } = former.storage;
  if (view.ownersOfStorage(volumeID).some((owner) => !isReleased(owner))) return;
  const record = await writeRecord(
    context,
    former,
    'Unreferenced',
    decideFate({ cause: 'Unreleased', deletionPolicy: 'Retain' }),
  );
  events.warn(
    record,
    'Unreferenced',
    `${describeOwner(former.metadata)} went without being released. Its storage is kept.`,
  );
}

async function readOrCreate(
  { client, view }: Context,
  name: string,
  draft: Draft<LeakedVolume>,
): Promise<LeakedVolume> {
  const read = () => client.get(leakedVolumes, { name });
  try {
    const known = view.leaks.get(name) && (await read());
    return known ?? (await client.create(leakedVolumes, { ...draft, metadata: { ...draft.metadata, name } }));
  } catch (error) {
    const existing = isConflict(error) ? await read() : undefined;
    if (!existing) throw error;
    return existing;
  }
}
