import { mountOptionsOf, type LeakedVolume } from '../../api/leaked-volume.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { isDeleting, type OwnerName } from '../../api/owner.ts';
import { toBytes } from '../../api/quantity.ts';
import { publishes } from '../../binding/annotation.ts';
import { canAttach } from '../../binding/records.ts';
import { claims, keyOf, persistentVolumes, type Claim } from '../../kube/types.ts';
import { mismatch, nameOfClaim, type BindingSpec, type ClaimName } from '../shared/claims.ts';
import type { Step } from '../shared/plan.ts';
import { patchShown } from '../shared/progress.ts';
import type { Session } from '../shared/session.ts';
import { awaitBinding, createClaim } from '../shared/steps.ts';

export interface RecoverFlags {
  name?: string;
  claim?: string;
  createClaim?: boolean;
  storageClass?: string;
}

export interface Recovery {
  owner: OwnerName;
  /** The steps that give the storage an owner, and those that can follow once it is attached. */
  attach: Step[];
  bind?: Step[];
  warnings?: string[];
  /** What is left for the user to do. */
  next?: string;
}

export async function volumeRecovery(session: Session, leak: LeakedVolume, flags: RecoverFlags): Promise<Recovery> {
  const { client, namespace } = session;
  const { nodeName, poolName, volumeID, formerOwner, formerClaim, restores } = leak.spec;
  // The volume that replaced data has left goes on under its name.
  const name = flags.name ?? (leak.spec.replacedBy ? undefined : formerOwner?.name) ?? leak.metadata.name;
  const owner = { kind: 'LocalVolume', name } as const;
  const existing = await existingVolume(session, name, leak, flags);
  const reserved = flags.claim ? { namespace, name: flags.claim } : (existing?.spec.claimRef ?? formerClaim);
  if (!reserved && existing && !flags.createClaim) return { owner, attach: [setVolumeID(session, existing, volumeID)] };
  if (!reserved) {
    throw new Error('the record names no claim, and used data is never offered to just any: name one with --claim');
  }

  const claimRef = { namespace: reserved.namespace, name: reserved.name };
  session.requireCovered(`claim ${keyOf(claimRef)}`, claimRef.namespace);
  const claim = await client.get(claims, claimRef);
  const bindingSpec = bindingSpecFor(leak, existing, claim, flags);
  const data = { nodeName, poolName, volumeID, restores, mountOptions: mountOptionsOf(leak), ...leak.spec.publishing };
  const spec = { ...bindingSpec, ...data, claimRef, deletionPolicy: 'Retain' as const };
  const create: Step = {
    description: `Create LocalVolume ${name} with the record's volumeID, reserved for claim ${keyOf(claimRef)}`,
    run: () => client.create(localVolumes, { metadata: { name }, spec }),
  };
  const attach = [existing ? setVolumeID(session, existing, volumeID, claimRef) : create];
  if (claim) return { owner, attach, ...forExistingClaim(session, claim, name, bindingSpec) };
  if (!flags.createClaim) return { owner, attach, next: `A new claim ${keyOf(claimRef)} will bind to it.` };
  attach.push(createClaim(session, claimRef, name, bindingSpec));
  return { owner, attach, ...bindsTo(session, claimRef, name) };
}

/** Returns the volume of that name, if there is one and it can take the data. */
async function existingVolume(
  { client }: Session,
  name: string,
  leak: LeakedVolume,
  { storageClass }: RecoverFlags,
): Promise<LocalVolume | undefined> {
  const [existing, pv] = await Promise.all([
    client.get(localVolumes, { name }),
    client.get(persistentVolumes, { name }),
  ]);
  if ((existing && !canAttach(existing, leak)) || (pv && !publishes(pv, leak.spec.volumeID))) {
    throw new Error(`the name ${name} is taken by another volume: choose one with --name`);
  }
  if (existing && storageClass && storageClass !== existing.spec.storageClassName)
    throw new Error(
      `LocalVolume ${name} exists, and its class cannot change: leave out --storage-class, or use --name`,
    );
  return existing;
}

function bindingSpecFor(
  { spec }: LeakedVolume,
  existing: LocalVolume | undefined,
  claim: Claim | undefined,
  flags: RecoverFlags,
): BindingSpec {
  if (existing) return existing.spec;
  return {
    // A record may lack the size. One byte is then enough, because the agent reports the real capacity.
    size: toBytes(spec.size) > 0 ? spec.size : 1,
    volumeMode: spec.volumeMode ?? 'Filesystem',
    accessModes: (claim?.spec.accessModes ?? ['ReadWriteOnce']) as BindingSpec['accessModes'],
    storageClassName: flags.storageClass ?? claim?.spec.storageClassName ?? spec.volumeTemplate?.storageClassName ?? '',
  };
}

function setVolumeID({ client }: Session, volume: LocalVolume, volumeID: string, claim?: ClaimName): Step {
  const reserved = claim ? `, reserved for claim ${keyOf(claim)}` : '';
  const claimRef = claim && { ...claim, uid: null };
  return {
    description: `Set the record's volumeID and deletionPolicy Retain on LocalVolume ${volume.metadata.name}${reserved}`,
    run: () => patchShown(client, localVolumes, volume, { spec: { volumeID, claimRef, deletionPolicy: 'Retain' } }),
  };
}

function forExistingClaim(session: Session, claim: Claim, volumeName: string, bindingSpec: BindingSpec) {
  const name = nameOfClaim(claim);
  const other = claim.spec.volumeName;
  if (isDeleting(claim) || (other && other !== volumeName)) {
    const state = isDeleting(claim) ? 'is being deleted' : `has another volume, ${other ?? ''}`;
    const warning = `Claim ${keyOf(name)} ${state}. To reach the data beside it, name a new claim with --claim.`;
    return { warnings: [warning], next: `The next claim named ${keyOf(name)} will bind to it.` };
  }
  const cause = mismatch(claim, bindingSpec);
  if (cause) throw new Error(`claim ${keyOf(name)} cannot bind: ${cause}; name another with --claim`);
  return bindsTo(session, name, volumeName);
}

function bindsTo(session: Session, name: ClaimName, volumeName: string) {
  return { bind: [awaitBinding(session, name, volumeName)], next: `Claim ${keyOf(name)} is bound to it.` };
}
