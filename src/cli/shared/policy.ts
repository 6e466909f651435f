// What the plugin tells users about their data. Where the controller has yet to decide, it assumes the worst.
import type { LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import { isDeleting } from '../../api/owner.ts';
import type { PersistentVolume } from '../../kube/types.ts';

/** Whether the claim is being evicted because its disk is gone. The data is then kept under any policy. */
export function isEvicted({ metadata }: LocalVolume): boolean {
  return metadata.annotations?.[Annotation.evictedClaim] !== undefined;
}

export function mayBeDestroyedWithClaim(volume: LocalVolume | undefined, pv: PersistentVolume | undefined): boolean {
  const reclaimed = pv?.spec.persistentVolumeReclaimPolicy === 'Delete';
  if (!volume) return reclaimed;
  if (isEvicted(volume)) return false;
  if (volume.spec.deletionPolicy === 'Delete') return reclaimed || isDeleting(volume);
  // The controller may be about to carry the PV's switch to Delete over to the volume.
  return reclaimed && volume.metadata.annotations?.[Annotation.reclaimPolicySeen] === 'Retain';
}
