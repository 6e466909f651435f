// The PV that an import replaces. A PV's source is immutable, so it has to be deleted and made anew.
import type { LocalVolume } from '../../api/local-volume.ts';
import { Annotation, FINALIZER, PV_PROTECTION_FINALIZER } from '../../api/names.ts';
import { isDeleting } from '../../api/owner.ts';
import type { Client, Draft } from '../../kube/client.ts';
import { persistentVolumes, type PersistentVolume } from '../../kube/types.ts';

type FormerPV = Draft<PersistentVolume>;

/** These wait for a claim to go or for storage to be destroyed. Neither is going to happen. */
const MOOT_FINALIZERS = [
  FINALIZER,
  PV_PROTECTION_FINALIZER,
  'kubernetes.io/pv-controller',
  'external-provisioner.volume.kubernetes.io/finalizer',
];

export function isOurs(pv: PersistentVolume | undefined): boolean {
  return pv?.metadata.annotations?.[Annotation.volume] !== undefined;
}

/** The reclaim policy that an unfinished import or undo has put aside. */
export function policyPutAside(object: PersistentVolume | LocalVolume | undefined): string | undefined {
  return object?.metadata.annotations?.[Annotation.importing];
}

export function reclaimPolicyOf(pv: PersistentVolume): string {
  return policyPutAside(pv) ?? pv.spec.persistentVolumeReclaimPolicy ?? 'Retain';
}

export function formatFormerPV(pv: PersistentVolume): string {
  const { name, labels } = pv.metadata;
  const annotations = { ...pv.metadata.annotations, [Annotation.importing]: undefined };
  const spec = { ...pv.spec, persistentVolumeReclaimPolicy: reclaimPolicyOf(pv) };
  return JSON.stringify({ apiVersion: pv.apiVersion, kind: pv.kind, metadata: { name, labels, annotations }, spec });
}

export function formerPVOf({ spec }: Pick<LocalVolume, 'spec'>): FormerPV | undefined {
  return spec.import?.formerPV === undefined ? undefined : (JSON.parse(spec.import.formerPV) as FormerPV);
}

export function refuseUnknownFinalizers({ metadata }: PersistentVolume): void {
  const unknown = metadata.finalizers?.filter((finalizer) => !MOOT_FINALIZERS.includes(finalizer)) ?? [];
  if (unknown.length === 0) return;
  throw new Error(
    `PersistentVolume ${metadata.name} has to be replaced, but ${unknown.join(', ')} would keep it. ` +
      'Have the owner of that finalizer let go first.',
  );
}

/** Deletes a PV under its claim. Each write is refused if the PV has changed, so it goes as Retain or not at all. */
export async function removeRetained(client: Client, pv: PersistentVolume): Promise<void> {
  const retain = { spec: { persistentVolumeReclaimPolicy: 'Retain' } };
  const kept =
    pv.spec.persistentVolumeReclaimPolicy === 'Retain' ? pv : await client.patch(persistentVolumes, pv, retain);
  const deleting = isDeleting(kept) ? kept : await client.delete(persistentVolumes, kept);
  const { finalizers = [] } = deleting?.metadata ?? {};
  const others = finalizers.filter((finalizer) => !MOOT_FINALIZERS.includes(finalizer));
  if (deleting && others.length < finalizers.length) {
    await client.patch(persistentVolumes, deleting, { metadata: { finalizers: others } });
  }
}
