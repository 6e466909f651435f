// The volumes that only a Job uses: a backup's snapshots, and the new storage that a restore fills. Each is a LocalVolume
// like any other, with a claim of the same name in the tenant's namespace.
import { fails, findCondition, type Finding } from '../../api/conditions.ts';
import { localVolumes, type LocalVolume, type LocalVolumeSpec } from '../../api/local-volume.ts';
import { FINALIZER } from '../../api/names.ts';
import { isDeleting } from '../../api/owner.ts';
import { hasReason, isUnderWay } from '../../api/reasons.ts';
import { ignoreConflict, refusalOf } from '../../kube/errors.ts';
import { claims, keyOf, type KubeObject, type PersistentVolume } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { servingMetadata } from './draft.ts';

export type TemporarySpec = Omit<LocalVolumeSpec, 'accessModes' | 'storageClassName' | 'deletionPolicy'>;

export type Standing = { state: 'Usable'; volume: LocalVolume } | { state: 'Coming' | 'Failed'; finding?: Finding };

const HOPELESS = [
  'NoRoom',
  'Unsupported',
  'GroupFailed',
  'SnapshotOverflowed',
  'NodeNotSelected',
  'PoolNotFound',
  'PoolDeleting',
  'NodeNotFound',
  'CSIDisabled',
] as const;

/** Kubernetes binds a claim at once only if its binder has already seen the PersistentVolume, and else up to 15 s later. */
const isKnownToBinder = (pv: PersistentVolume | undefined) => (pv?.status?.phase ?? 'Pending') !== 'Pending';

export async function createTemporary({ client }: Context, owner: KubeObject, name: string, spec: TemporarySpec) {
  const { namespace = '', uid } = owner.metadata;
  const temporaryFor = {
    kind: owner.kind as 'LocalBackup' | 'LocalRestore',
    namespace,
    name: owner.metadata.name,
    uid,
  };
  await client
    .create(localVolumes, {
      metadata: { name, finalizers: [FINALIZER] },
      spec: {
        ...{ ...spec, temporaryFor, claimRef: { namespace, name } },
        ...{ accessModes: ['ReadWriteOnce'], storageClassName: '', deletionPolicy: 'Delete' },
      },
    })
    .catch(ignoreConflict);
}

/** Says whether a Job can have the volume, and makes its claim once it can. `it` names the volume in messages. */
export async function followTemporary(
  context: Context,
  owner: KubeObject,
  name: string,
  it: string,
): Promise<Standing> {
  const { client, view } = context;
  const volume = view.volumes.get(name) ?? (await client.get(localVolumes, { name }));
  if (!volume || isDeleting(volume)) return { state: 'Failed', finding: fails('TargetLost', `${it} was deleted.`) };
  const ready = findCondition(volume, 'Ready');
  const trouble = ready && fails(ready.reason, `${it} cannot be used. ${ready.message}`);
  const isLost = volume.status?.phase === 'Lost' || volume.status?.phase === 'Orphaned';
  if (isLost || hasReason(ready, ...HOPELESS, 'Released')) return { state: 'Failed', finding: trouble };
  if (!isKnownToBinder(view.persistentVolumes.get(name)))
    return { state: 'Coming', finding: ready?.status === 'True' || isUnderWay(ready) ? undefined : trouble };

  // The claim asks for one byte, so it takes none of a quota.
  if (!view.claims.get(keyOf({ ...owner.metadata, name }))) {
    const { accessModes, volumeMode } = volume.spec;
    const spec = {
      volumeName: name,
      storageClassName: '',
      accessModes,
      volumeMode,
      resources: { requests: { storage: '1' } },
    };
    const creation = client.create(claims, { metadata: { ...servingMetadata(owner), name }, spec });
    const refusal = await creation.catch(ignoreConflict).then(() => undefined, refusalOf);
    if (refusal) return { state: 'Failed', finding: fails('JobRefused', `${it} needs a temporary claim. ${refusal}`) };
  }
  return { state: 'Usable', volume };
}

/** Deletes the volume and its claim. Its policy decides the fate of its data. Call this again when the claim has gone. */
export async function deleteTemporary({ client, view }: Context, volume: LocalVolume): Promise<void> {
  const { name } = volume.metadata;
  const ref = { namespace: volume.spec.temporaryFor?.namespace, name };
  const isKept = volume.spec.deletionPolicy === 'Retain';
  const claim = isKept ? await client.get(claims, ref) : view.claims.get(keyOf(ref));
  const isClaimed = claim?.spec.volumeName === name;
  if (isClaimed && !isDeleting(claim)) await client.delete(claims, claim, { anyVersion: true });
  // Under Retain the volume would go at once and leave its bound PersistentVolume, from which it would be rebuilt.
  if (!isDeleting(volume) && !(isKept && isClaimed)) await client.delete(localVolumes, volume);
}
