// A swap gives a claim's name to other data. What it has to do depends on what has that name now.
import { claimTemplate } from '../../api/leaked-volume.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { isDeleting, isReleased } from '../../api/owner.ts';
import { copyOfClaim } from '../../binding/claim-copy.ts';
import { sameClaimName } from '../../binding/claims.ts';
import { classNameOf } from '../../binding/request.ts';
import type { Draft } from '../../kube/client.ts';
import { keyOf, type Claim } from '../../kube/types.ts';
import type { ClaimName } from '../shared/claims.ts';
import { named } from '../shared/cluster.ts';
import { readJournal, SwapAnnotation, type Journal } from './journal.ts';
import { ownersOf } from './owners.ts';

export interface Swap {
  claimName: ClaimName;
  /** The data, as a message names it: "snapshot db/nightly". */
  source: string;
  /** The volume that is to serve the claim. It has a UID if it exists. */
  incoming: Draft<LocalVolume> & { metadata: { name: string } };
  journal: Journal;
  /** Whether an earlier run has written the journal. */
  resumed: boolean;
  /** The claim that has the name and other data. It has to go, because Kubernetes never binds a claim twice. */
  displaced?: Claim;
  /** The volumes whose data is replaced, and goes on record. */
  outgoing: LocalVolume[];
}

export type Wanted = Omit<Swap, 'displaced' | 'outgoing'>;

/** Works out what stands in the way of the incoming volume, and throws if that is nothing a swap may remove. */
export function swapFor(wanted: Wanted, claim: Claim | undefined, volumes: LocalVolume[]): Swap {
  const { name, uid } = wanted.incoming.metadata;
  refuseRival(wanted, volumes);
  const others = volumes.filter((volume) => volume.metadata.name !== name && !isReleased(volume));
  const own = claim && others.filter(({ spec }) => spec.claimRef?.uid === claim.metadata.uid);
  const earlier = others.filter(({ metadata }) => uid && metadata.annotations?.[SwapAnnotation.replacedBy] === uid);
  const outgoing = [...new Set([...(own ?? []), ...earlier])];
  if (!claim || (claim.spec.volumeName === name && !isDeleting(claim))) return { ...wanted, outgoing };

  refuseUnfit(wanted, claim, outgoing);
  // A claim that has no volume yet binds to the incoming one as it is.
  const free = !claim.spec.volumeName && own?.length === 0 && !isDeleting(claim);
  if (free) return { ...wanted, outgoing };
  const { omitted } = copyOfClaim(claim);
  if (omitted)
    throw new Error(
      `claim ${keyOf(wanted.claimName)} has more labels and annotations than its successor can be given. Shorten or remove: ${omitted}`,
    );
  const journal = wanted.resumed ? wanted.journal : { ...wanted.journal, owners: ownersOf(claim) };
  return { ...wanted, journal, outgoing, displaced: claim };
}

function refuseUnfit(wanted: Wanted, claim: Claim, outgoing: LocalVolume[]): void {
  const key = keyOf(wanted.claimName);
  const { volumeName, volumeMode = 'Filesystem' } = claim.spec;
  if (
    volumeName &&
    volumeName !== wanted.incoming.metadata.name &&
    !named(outgoing, volumeName) &&
    claim.status?.phase === 'Bound'
  ) {
    throw new Error(
      `claim ${key} is bound to ${volumeName}, which is no LocalVolume of its own, so that data could not be kept`,
    );
  }
  if (copyOfClaim(claim).genericEphemeral)
    throw new Error(`claim ${key} is an ephemeral volume, which goes with its pod`);
  const { volumeMode: wantedMode } = wanted.incoming.spec;
  if (volumeMode !== wantedMode)
    throw new Error(`claim ${key} has volumeMode ${volumeMode}, and ${wanted.source} has ${wantedMode}`);
}

/** Of two volumes that wait for one claim, Kubernetes may bind either. */
export function refuseRival({ claimName, incoming }: Wanted, volumes: LocalVolume[]): void {
  const rival = volumes.find((volume) => {
    const { metadata, spec } = volume;
    const waits = (!spec.claimRef?.uid && !isDeleting(volume)) || readJournal(volume);
    return waits && sameClaimName(spec.claimRef, claimName) && metadata.name !== incoming.metadata.name;
  });
  if (!rival) return;
  const command = readJournal(rival)?.command.join(' ');
  const advice = command ? `first finish kubectl localvolume ${command}` : 'change its claimRef, or delete it';
  throw new Error(`LocalVolume ${rival.metadata.name} is reserved for claim ${keyOf(claimName)} already: ${advice}`);
}

/** The swap that an earlier run began with this volume, if it is unfinished. */
export function resumeSwap(volume: LocalVolume, source: string): Wanted | undefined {
  const journal = readJournal(volume);
  const { claimRef } = volume.spec;
  if (!journal || !claimRef) return undefined;
  const claimName = { namespace: claimRef.namespace, name: claimRef.name };
  return { claimName, source, incoming: volume, journal, resumed: true };
}

/** What the incoming volume and the next claim take over from a claim that exists. */
export function takenFrom(claim: Claim) {
  const accessModes = (claim.spec.accessModes ?? []) as LocalVolume['spec']['accessModes'];
  return {
    spec: { accessModes, storageClassName: classNameOf(claim) },
    claim: claimTemplate.parse(copyOfClaim(claim)),
  };
}
