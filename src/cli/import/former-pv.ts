// The PV that an import replaces. A PV's source is immutable, so it has to be deleted and made anew.
import type { LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import { blockingFinalizers } from '../../binding/replace.ts';
import type { Draft } from '../../kube/client.ts';
import type { PersistentVolume } from '../../kube/types.ts';

type FormerPV = Draft<PersistentVolume>;

export function isOurs(pv: PersistentVolume | undefined): boolean {
  return pv?.metadata.annotations?.[Annotation.volume] !== undefined;
}

/** Returns the reclaim policy that an unfinished import or undo saved when it set the object to Retain. */
export function savedReclaimPolicy(object: PersistentVolume | LocalVolume | undefined): string | undefined {
  return object?.metadata.annotations?.[Annotation.importing];
}

/** Returns the reclaim policy that the PV had before any import set it to Retain. */
export function policyToRestore(pv: PersistentVolume): string {
  return savedReclaimPolicy(pv) ?? pv.spec.persistentVolumeReclaimPolicy ?? 'Retain';
}

export function formatFormerPV(pv: PersistentVolume): string {
  const { name, labels } = pv.metadata;
  const annotations = { ...pv.metadata.annotations, [Annotation.importing]: undefined };
  const spec = { ...pv.spec, persistentVolumeReclaimPolicy: policyToRestore(pv) };
  return JSON.stringify({ apiVersion: pv.apiVersion, kind: pv.kind, metadata: { name, labels, annotations }, spec });
}

export function formerPVOf({ spec }: Pick<LocalVolume, 'spec'>): FormerPV | undefined {
  return spec.import?.formerPV === undefined ? undefined : (JSON.parse(spec.import.formerPV) as FormerPV);
}

export function refuseUnknownFinalizers(pv: PersistentVolume): void {
  const unknown = blockingFinalizers(pv);
  if (unknown.length === 0) return;
  throw new Error(
    `PersistentVolume ${pv.metadata.name} has to be replaced, but ${unknown.join(', ')} would keep it. ` +
      'Have the owner of that finalizer let go first.',
  );
}

/**
 * Returns the policy with which an unfinished import or undo is to end. Whenever the plugin sets our PV to Delete, it
 * also annotates it as `reclaimable`. So a Retain on an annotated PV was set by the user, and overrides a saved Delete.
 */
export function pendingReclaimPolicy(volume: LocalVolume, pv: PersistentVolume | undefined): string | undefined {
  const saved = savedReclaimPolicy(volume);
  const switched =
    pv?.metadata.annotations?.[Annotation.reclaimable] && pv.spec.persistentVolumeReclaimPolicy === 'Retain';
  return saved && switched ? 'Retain' : saved;
}
