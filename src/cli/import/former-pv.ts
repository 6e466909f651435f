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
 * The policy with which an unfinished import or undo is to end. The plugin marks our PV for as long as it has left it
 * under Delete, so a Retain on a marked PV is the user's, and overrides the Delete that was saved.
 */
export function pendingReclaimPolicy(volume: LocalVolume, pv: PersistentVolume | undefined): string | undefined {
  const saved = savedReclaimPolicy(volume);
  const switched =
    pv?.metadata.annotations?.[Annotation.reclaimable] && pv.spec.persistentVolumeReclaimPolicy === 'Retain';
  return saved && switched ? 'Retain' : saved;
}

/** Sets the reclaim policy of our PV together with that mark. */
export function markedPolicy(policy: 'Delete' | 'Retain') {
  const annotations = { [Annotation.reclaimable]: policy === 'Delete' ? 'true' : null };
  return { metadata: { annotations }, spec: { persistentVolumeReclaimPolicy: policy } };
}
