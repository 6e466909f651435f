import type { LocalVolume } from '../../api/local-volume.ts';
import { isDeleting } from '../../api/owner.ts';
import { readVolumeAnnotation } from '../../binding/annotation.ts';
import { provisionedClaimUID, seenClaimUID } from '../../binding/claims.ts';
import { keyOf, type Claim } from '../../kube/types.ts';
import type { Context } from '../context.ts';

/** A volume that was restored, attached or written for this claim's name must not be shadowed by a blank one. */
export function reservation({ view }: Context, claim: Claim): string | undefined {
  const key = keyOf(claim.metadata);
  const noBlank = 'already names this claim, so no blank volume is made.';
  const namesFormerClaim = ({ spec: { claimRef } }: LocalVolume) =>
    Boolean(claimRef?.uid) && claimRef?.uid !== claim.metadata.uid;
  const reserved = view.volumesForClaim(key).find((volume) => {
    const servedBefore = namesFormerClaim(volume) && (provisionedClaimUID(volume) ?? seenClaimUID(volume));
    return !servedBefore && !isDeleting(volume);
  });
  if (reserved) {
    const advice = namesFormerClaim(reserved)
      ? 'To bind it, remove the uid from its spec.claimRef'
      : "It binds once it is Ready, if it has the claim's class, size and modes";
    return `LocalVolume ${reserved.metadata.name} ${noBlank} ${advice}; for a blank volume, change that claimRef.`;
  }
  const restored = view
    .persistentVolumesForClaim(key)
    .find((pv) => !isDeleting(pv) && !view.volumes.get(pv.metadata.name) && readVolumeAnnotation(pv));
  return restored && `PersistentVolume ${restored.metadata.name} ${noBlank} Its LocalVolume is being rebuilt.`;
}
