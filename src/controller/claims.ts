import type { ClaimRef } from '../api/local-volume.ts';
import { claims, keyOf, type Claim, type PersistentVolume } from '../kube/types.ts';
import type { Context } from './context.ts';

export function claimRefOf(pv: PersistentVolume | undefined): ClaimRef | undefined {
  const { namespace, name, uid } = pv?.spec.claimRef ?? {};
  return namespace && name ? { namespace, name, uid } : undefined;
}

/** The PV points at this very claim, and the claim points back or has yet to. */
export function isBound(pv: PersistentVolume | undefined, claim: Claim | undefined): claim is Claim {
  if (!pv || !claim || claim.metadata.uid !== pv.spec.claimRef?.uid) return false;
  return !claim.spec.volumeName || claim.spec.volumeName === pv.metadata.name;
}

export function cachedBoundClaim({ view }: Context, pv: PersistentVolume | undefined): Claim | undefined {
  const ref = claimRefOf(pv);
  const claim = ref && view.claims.get(keyOf(ref));
  return isBound(pv, claim) ? claim : undefined;
}

export async function liveBoundClaim({ client }: Pick<Context, 'client'>, pv: PersistentVolume | undefined) {
  const ref = claimRefOf(pv);
  const claim = ref?.uid ? await client.get(claims, ref) : undefined;
  return isBound(pv, claim) ? claim : undefined;
}
