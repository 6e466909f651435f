// Lookups between pods, claims and volumes.
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { isDeleting, isReleased } from '../../api/owner.ts';
import { toBytes } from '../../api/quantity.ts';
import { isGenericEphemeral } from '../../binding/claim-copy.ts';
import { sameClaimName } from '../../binding/claims.ts';
import type { Client } from '../../kube/client.ts';
import { claimKeysOf, claimNamesOf } from '../../kube/objects.ts';
import { claims, keyOf, pods, type Claim, type ObjectName, type Pod } from '../../kube/types.ts';
import type { Session } from './session.ts';
import type { Target } from './target.ts';

export type ClaimName = Required<ObjectName>;

export const nameOfClaim = ({ metadata }: Claim): ClaimName => ({
  namespace: metadata.namespace ?? '',
  name: metadata.name,
});

export async function requirePod(client: Client, { namespace, name }: Required<ObjectName>): Promise<Pod> {
  const pod = await client.get(pods, { namespace, name });
  if (!pod) throw new Error(`there is no pod ${name} in namespace ${namespace}`);
  return pod;
}

export async function requireClaim(client: Client, { namespace, name }: ClaimName): Promise<Claim> {
  const claim = await client.get(claims, { namespace, name });
  if (!claim) throw new Error(`there is no claim ${name} in namespace ${namespace}`);
  return claim;
}

export async function podsUsing(client: Client, claim: ObjectName): Promise<Pod[]> {
  return (await client.list(pods, { namespace: claim.namespace })).filter((pod) =>
    claimKeysOf(pod).includes(keyOf(claim)),
  );
}

/** Finds a claim's volume: the one that it names, else the one reserved for its UID, else one reserved for its name. */
export async function volumeNameFor(client: Client, name: ClaimName, claim?: Claim): Promise<string | undefined> {
  if (claim?.spec.volumeName) return claim.spec.volumeName;
  return reservedVolume(await client.list(localVolumes), name, claim)?.metadata.name;
}

export function reservedVolume(volumes: LocalVolume[], name: ClaimName, claim?: Claim): LocalVolume | undefined {
  const reserved = volumes.filter(({ spec }) => sameClaimName(spec.claimRef, name));
  const own = claim && reserved.find(({ spec }) => spec.claimRef?.uid === claim.metadata.uid);
  const unused = reserved.find(({ spec }) => !spec.claimRef?.uid);
  const newest = reserved.toSorted((a, b) => b.metadata.creationTimestamp.localeCompare(a.metadata.creationTimestamp));
  return own ?? unused ?? newest[0];
}

/**
 * Returns the other volumes on the volume's node that its pods use, or that its last pod did. They must be given up
 * together, or a database would start on data and a log of different times.
 */
export function companionsOf(volume: LocalVolume, pods: Pod[], volumes: LocalVolume[]): LocalVolume[] {
  const { nodeName, claimRef } = volume.spec;
  const names = new Set([...pods.flatMap(claimNamesOf), ...(volume.status?.usedWith ?? [])]);
  return volumes.filter((other) => {
    const { metadata, spec, status } = other;
    const isUsed = spec.claimRef?.namespace === claimRef?.namespace && names.has(spec.claimRef?.name ?? '');
    const isBeside = spec.nodeName === nodeName && !status?.servedBy && metadata.name !== volume.metadata.name;
    return isUsed && isBeside && !isDeleting(other) && !isReleased(other);
  });
}

/** Refuses to act on a volume that only serves a backup or a restore. */
export function refuseTemporary({ metadata, spec: { temporaryFor } }: LocalVolume): void {
  if (!temporaryFor) return;
  const owner = `${temporaryFor.kind} ${keyOf(temporaryFor)}`;
  throw new Error(`nothing changed: LocalVolume ${metadata.name} only serves ${owner}, and goes when that ends`);
}

/** The properties of a volume that decide whether a claim can bind to it. */
export type BindingSpec = Pick<LocalVolume['spec'], 'size' | 'volumeMode' | 'accessModes' | 'storageClassName'>;

export const bindingSpecOf = ({ spec, status }: LocalVolume): BindingSpec => ({
  ...spec,
  size: status?.capacity ?? spec.size,
});

/** Says why Kubernetes would not bind the claim even to a volume that is reserved for it, or returns undefined. */
export function mismatch({ spec }: Claim, bindingSpec: BindingSpec): string | undefined {
  const { volumeMode = 'Filesystem', accessModes = [], resources } = spec;
  const size = resources?.requests?.storage ?? 0;
  const lacking = accessModes.find((mode) => !(bindingSpec.accessModes as string[]).includes(mode));
  if (volumeMode !== bindingSpec.volumeMode)
    return `it asks for a ${volumeMode} volume, and this one is ${bindingSpec.volumeMode}`;
  if (lacking) return `it asks for ${lacking}, and the volume offers ${bindingSpec.accessModes.join(', ')}`;
  if (toBytes(size) > toBytes(bindingSpec.size)) return `it asks for ${size}, and the volume has ${bindingSpec.size}`;
  return undefined;
}

/** Returns the LocalVolumes that a target names. For a pod, it leaves out shared and generic ephemeral volumes. */
export async function volumesOf(session: Session, { kind, name }: Target): Promise<LocalVolume[]> {
  const { client, namespace } = session;
  const ofClaim = async (claimName: string) => {
    const claim = await requireClaim(client, { namespace, name: claimName });
    const volume = claim.spec.volumeName ? await client.get(localVolumes, { name: claim.spec.volumeName }) : undefined;
    return volume?.spec.claimRef?.uid === claim.metadata.uid ? [{ volume, claim }] : [];
  };
  if (kind === 'volume') {
    const volume = await client.get(localVolumes, { name });
    if (!volume) throw new Error(`there is no LocalVolume ${name}; write pvc/${name} or pod/${name} for one of those`);
    session.requireCovered(`LocalVolume ${name}`, volume.spec.claimRef?.namespace);
    return [volume];
  }
  const pod = kind === 'pod' ? await requirePod(client, { namespace, name }) : undefined;
  const claimNames = pod ? claimNamesOf(pod) : [name];
  const found = (await Promise.all(claimNames.map(ofClaim))).flat();
  const lasting = found.filter(({ volume, claim }) => !pod || !(isGenericEphemeral(claim) || volume.status?.servedBy));
  if (lasting.length === 0) throw new Error(`${kind} ${name} has no LocalVolume of its own`);
  return lasting.map(({ volume }) => volume);
}
