export interface ReclaimFacts {
  reclaimPolicy?: string;
  persistentVolumePhase?: string;
  /** The UID in the PV's claimRef. */
  releasedClaimUID?: string;
  /** The claims that this very object was provisioned for or seen bound to. */
  knownClaimUIDs: string[];
  /** Some claim is bound to the PV or names it. */
  claimed: boolean;
  poolOpen: boolean;
}

/**
 * May the LocalVolume of this PV be deleted because its claim was? After a restore every PV looks released, since
 * its claim has a new UID, so Released alone proves nothing.
 */
export function mayReclaim(facts: ReclaimFacts): boolean {
  return (
    facts.reclaimPolicy === 'Delete' &&
    facts.persistentVolumePhase === 'Released' &&
    facts.knownClaimUIDs.some((uid) => uid === facts.releasedClaimUID) &&
    !facts.claimed &&
    facts.poolOpen
  );
}
