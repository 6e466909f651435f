import { isTemporary, type LocalVolume } from '../../api/local-volume.ts';
import { isDeleting } from '../../api/owner.ts';
import { keyOf, type Claim } from '../../kube/types.ts';
import { mismatch, bindingSpecOf, type ClaimName } from '../shared/claims.ts';

export interface RebindFacts {
  volume: LocalVolume;
  claimName: ClaimName;
  claim?: Claim;
  /** The claim that the volume's PV is bound to. */
  boundClaim?: Claim;
}

/** Says why the volume may not be given to this claim, or returns undefined if it may. */
export function rebindRefusal({ volume, claimName, claim, boundClaim }: RebindFacts): string | undefined {
  const { name } = volume.metadata;
  const wanted = `claim ${keyOf(claimName)}`;
  if (isDeleting(volume)) return `LocalVolume ${name} is being deleted`;
  if (isTemporary(volume)) return `LocalVolume ${name} only serves a backup or a restore, and goes when that ends`;
  if (boundClaim && boundClaim.metadata.uid !== claim?.metadata.uid) {
    const caution = 'make sure that the reclaim policy of its PersistentVolume is Retain, then delete that claim';
    return `LocalVolume ${name} is bound to claim ${keyOf(boundClaim.metadata)}: ${caution}`;
  }
  if (!claim) return undefined;
  if (isDeleting(claim)) return `${wanted} is being deleted`;
  const other = claim.spec.volumeName;
  if (other && other !== name) return `${wanted} has another volume, ${other}, and Kubernetes never changes that`;
  const cause = boundClaim ? undefined : mismatch(claim, bindingSpecOf(volume));
  return cause && `${wanted} cannot bind: ${cause}`;
}
