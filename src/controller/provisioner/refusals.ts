// Reasons to make no volume for a claim, although its class and its pool would allow one.
import { isKeyBackedUp, KEY_IS_BACKED_UP, whatOutlivesKey } from '../../api/data-key.ts';
import type { LocalPool } from '../../api/local-pool.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { isDeleting } from '../../api/owner.ts';
import { readVolumeAnnotation } from '../../binding/annotation.ts';
import { provisionedClaimUID, seenClaimUID } from '../../binding/claims.ts';
import type { Request } from '../../binding/request.ts';
import { keyOf, type Claim, type StorageClass } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { keptDataRefusal } from '../space/kept-data.ts';
import type { Provisioning } from './placement.ts';

export function claimRefusal(context: Context, { claim, storageClass, pool }: Provisioning, request: Request) {
  return (
    keyRefusal(request, storageClass, pool) ??
    reservationRefusal(context, claim) ??
    keptDataRefusal(context, claim.metadata.namespace ?? '', pool)
  );
}

/** Refuses a blank volume for a claim that a restore, or an attached or hand-written volume, already names. */
function reservationRefusal({ view }: Context, claim: Claim): string | undefined {
  const key = keyOf(claim.metadata);
  const noBlank = 'already names this claim, so no blank volume is made.';
  const [surveying] = view
    .surveyingRestoresIn(claim.metadata.namespace ?? '')
    .filter(({ spec }) => spec.backup?.claimNames?.includes(claim.metadata.name) ?? true);
  if (surveying)
    return `LocalRestore ${surveying.metadata.name} may have data for this claim, so no blank volume is made until it has read its repository.`;
  const [restore] = view.restoresOfClaim(key);
  if (restore) return `LocalRestore ${restore.metadata.name} ${noBlank} It binds once that has its data ready.`;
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

/** Refuses a volume whose data would be kept after its only key has gone. */
export function keyRefusal(request: Request, storageClass: StorageClass, pool: LocalPool): string | undefined {
  const setting = whatOutlivesKey(request, pool);
  if (!setting || isKeyBackedUp(storageClass)) return undefined;
  const { name } = storageClass.metadata;
  return (
    `StorageClass ${name} has its key in the claim's namespace. If that is deleted, ${setting} keeps data that nothing ` +
    'can open. Make the class anew with a Secret in another namespace. Or, if the Secret is backed up: ' +
    `kubectl annotate storageclass ${name} ${KEY_IS_BACKED_UP}=true`
  );
}
