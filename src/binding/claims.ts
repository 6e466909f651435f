import type { ClaimRef } from '../api/local-volume.ts';
import type { Client } from '../kube/client.ts';
import { claims, type Claim, type PersistentVolume } from '../kube/types.ts';

export function claimRefOf(pv: PersistentVolume | undefined): ClaimRef | undefined {
  const { namespace, name, uid } = pv?.spec.claimRef ?? {};
  return namespace && name ? { namespace, name, uid } : undefined;
}

export function sameClaimName(first?: ClaimRef, second?: ClaimRef): boolean {
  return first?.namespace === second?.namespace && first?.name === second?.name;
}

/** Whether the PV names this very claim by its UID, and the claim names that PV or none so far. */
export function isBound(pv: PersistentVolume | undefined, claim: Claim | undefined): claim is Claim {
  if (!pv || !claim || claim.metadata.uid !== pv.spec.claimRef?.uid) return false;
  return !claim.spec.volumeName || claim.spec.volumeName === pv.metadata.name;
}

/** The claim that is bound to the PV, read from the API server. Unlike a cache, this proves that there is none. */
export async function liveBoundClaim(client: Client, pv: PersistentVolume | undefined) {
  const ref = claimRefOf(pv);
  const claim = ref?.uid ? await client.get(claims, ref) : undefined;
  return isBound(pv, claim) ? claim : undefined;
}
