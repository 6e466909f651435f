// After the commit, makes the volume for a claim that had none.
import type { DeletionPolicy } from '../../api/fields.ts';
import { leakName } from '../../api/identity.ts';
import { leakedVolumes, mountOptionsOf, type LeakedVolume } from '../../api/leaked-volume.ts';
import { localReplicas } from '../../api/local-replica.ts';
import { noteOf, undeletedRecordOf, type LocalRestore } from '../../api/local-restore.ts';
import { localVolumes, withRestoreNotes, type LocalVolume, type LocalVolumeSpec } from '../../api/local-volume.ts';
import { Annotation, FINALIZER, PROVISIONER } from '../../api/names.ts';
import { isDeleting, storageID, wasVolumeNamed } from '../../api/owner.ts';
import { publishingOf } from '../../api/publishing.ts';
import { toBytes, toQuantity } from '../../api/quantity.ts';
import { followsPolicy, publishes } from '../../binding/annotation.ts';
import { seenClaimUID } from '../../binding/claims.ts';
import { reclaimPolicyOf, seenReclaimPolicy } from '../../binding/policy-facts.ts';
import { asPolicy, firstNotes, readNote } from '../../binding/policy-notes.ts';
import { markedPolicy } from '../../binding/replace.ts';
import { classNameOf, readRequest } from '../../binding/request.ts';
import { undeletedFrom } from '../../binding/restore/choose.ts';
import { claims, persistentVolumes, type Claim } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import type { Member } from './judge-restore.ts';
import { COMMITTED, waitingFor, type Outcome } from './outcome.ts';

interface Policies {
  deletionPolicy: DeletionPolicy;
  reclaimPolicy: DeletionPolicy;
  followsPolicy: boolean;
}

/**
 * Returns the policies that the new volume ends with. A copy of a snapshot or a backup gets those of its class. Only a Deleted record
 * was under Delete for certain. The data of any other was being kept, and still is.
 */
export function policyFor({ view }: Context, { entry, record, claim }: Member): Policies {
  const template = record?.spec.reason === 'Deleted' ? record.spec.volumeTemplate : undefined;
  if (template) return { ...template, deletionPolicy: 'Delete' };
  const storageClass = claim && !undeletedRecordOf(entry) ? view.classes.get(classNameOf(claim)) : undefined;
  const policy = storageClass?.provisioner === PROVISIONER ? asPolicy(storageClass.reclaimPolicy) : 'Retain';
  return { deletionPolicy: policy, reclaimPolicy: policy, followsPolicy: true };
}

/**
 * Whether someone has deleted the volume that the restore had made for this claim, while that was still under Retain. The
 * volume is then made again, and must stay so. The caches may show neither that record nor that the replica has gone.
 */
export async function wasKeptMeanwhile({ client }: Context, { entry, volume, replica }: Member): Promise<boolean> {
  if (volume || entry.reclaimPolicy !== 'Delete') return false;
  const name = entry.recordName ?? leakName(entry.nodeName, entry.volumeID ?? '');
  const record = await client.get(leakedVolumes, { name });
  if (record?.spec.reason === 'Retained' && (!entry.backup || wasVolumeNamed(record, entry.volumeName))) return true;
  if (!replica) return false;
  const live = await client.get(localReplicas, replica.metadata);
  return !live || isDeleting(live);
}

export async function serveClaim(context: Context, restore: LocalRestore, member: Member): Promise<Outcome> {
  const { client } = context;
  const { entry, volume } = member;
  const isServable = (claim?: Claim): claim is Claim =>
    claim !== undefined &&
    claim.metadata.uid === entry.claimUID &&
    !isDeleting(claim) &&
    (claim.spec.volumeName ?? entry.volumeName) === entry.volumeName;
  // Only a live read may show that the claim has gone.
  const claim = isServable(member.claim)
    ? member.claim
    : await client.get(claims, { ...restore.metadata, name: entry.name });
  if (!isServable(claim) || !hasData(member)) return 'Gone';
  // Otherwise Kubernetes could bind the claim to any free volume of its class.
  if (!claim.spec.volumeName) await client.patch(claims, claim, { spec: { volumeName: entry.volumeName } });
  if (!volume?.spec.volumeID) return createVolume(context, restore, { ...member, claim }).then(() => COMMITTED);
  return settle(context, member, volume, claim);
}

async function settle(context: Context, { entry }: Member, volume: LocalVolume, claim: Claim): Promise<Outcome> {
  if (claim.status?.phase !== 'Bound' || seenClaimUID(volume) !== claim.metadata.uid)
    return waitingFor(entry.name, volume);
  // A volume that was removed by force has been rebuilt from its PV, as Retain, and stays so.
  const isRebuilt = undeletedRecordOf(entry) !== undefined && !undeletedFrom(volume);
  return entry.reclaimPolicy === 'Delete' && !isRebuilt ? makeReclaimable(context, volume) : 'Done';
}

/** Whether the data is still to be had: by its volume, or before that exists by its record or replica. */
function hasData({ entry, volume, record, replica }: Member): boolean {
  if (!volume) return (record ?? replica) !== undefined;
  return !isDeleting(volume) && (storageID(volume) ?? entry.volumeID) === entry.volumeID;
}

async function createVolume(context: Context, restore: LocalRestore, member: Member & { claim: Claim }): Promise<void> {
  const { entry, claim, volume, record } = member;
  const { nodeName, poolName, volumeID, volumeName: name } = entry;
  const recordName = undeletedRecordOf(entry);
  const claimRef = { namespace: claim.metadata.namespace ?? '', name: entry.name, uid: claim.metadata.uid };
  const restores = withRestoreNotes(volume?.spec.restores, record?.spec.restores, [noteOf(restore)]);
  const origin = recordName ? { [Annotation.undeletedFrom]: recordName } : undefined;
  if (volume) {
    await context.client.patch(localVolumes, volume, {
      metadata: { annotations: origin },
      spec: { volumeID, claimRef, restores },
    });
    return;
  }
  const policy = policyFor(context, member);
  const notes = firstNotes({ reclaimPolicySeen: policy.followsPolicy ? 'Retain' : null });
  // A volume that follows its PV turns Delete together with that, which is once the claim has the data.
  const deletionPolicy = policy.followsPolicy && policy.reclaimPolicy === 'Delete' ? 'Retain' : policy.deletionPolicy;
  await context.client.create(localVolumes, {
    metadata: { name, finalizers: [FINALIZER], annotations: { ...notes, ...origin } },
    spec: { ...shapeOf(context, member), nodeName, poolName, volumeID, claimRef, restores, deletionPolicy },
  });
}

/** The claim may come from newer manifests than the data, and so sets the class, the access modes and the least size. */
function shapeOf(context: Context, member: Member & { claim: Claim }) {
  const { entry, claim, record, replica } = member;
  const { size = 1, volumeMode = 'Filesystem' } = (record ?? replica)?.spec ?? {};
  const { fsType, mountOptions, disk, publishing } =
    record && !entry.backup ? settingsOnRecord(record) : settingsOfClass(context, member);
  const encryption = entry.key && { secretRef: entry.key.secretRef };
  return {
    ...{ volumeMode, disk, storageClassName: classNameOf(claim) },
    accessModes: claim.spec.accessModes as LocalVolumeSpec['accessModes'],
    size: toQuantity(Math.max(toBytes(size), toBytes(claim.spec.resources?.requests?.storage ?? 1))),
    ...(volumeMode === 'Filesystem' && { fsType, mountOptions }),
    ...publishing,
    ...(encryption ? { publish: 'CSI' as const, encryption } : { encryption }),
  };
}

function settingsOnRecord(record: LeakedVolume) {
  const { volumeTemplate, publishing } = record.spec;
  const { fsType, disk } = volumeTemplate ?? {};
  return { fsType, disk, publishing, mountOptions: mountOptionsOf(record) };
}

/** A copy of a snapshot or a backup is published as a new volume of the claim's class would be. */
function settingsOfClass({ view }: Context, { claim, replica }: Member & { claim: Claim }) {
  const storageClass = view.classes.get(classNameOf(claim));
  const request = storageClass?.provisioner === PROVISIONER ? readRequest(claim, storageClass) : undefined;
  const ofClass = typeof request === 'object' ? request : undefined;
  const { fsType } = replica?.spec ?? ofClass ?? {};
  return { fsType, disk: undefined, publishing: publishingOf(ofClass), mountOptions: ofClass?.mountOptions };
}

/** Switches the PV to Delete, once. The mark that this leaves tells a user's later Retain from the first one. */
async function makeReclaimable({ client, view }: Context, volume: LocalVolume): Promise<Outcome> {
  const pv = view.persistentVolumes.get(volume.metadata.name);
  if (!pv || !publishes(pv, volume.spec.volumeID)) return COMMITTED;
  if (pv.metadata.annotations?.[Annotation.reclaimable] ?? reclaimPolicyOf(pv) === 'Delete')
    return seenReclaimPolicy(volume) === reclaimPolicyOf(pv) ? 'Done' : COMMITTED;
  // Someone has edited the volume since it was made, and may have meant its Retain.
  if (volume.metadata.generation !== 1) return 'Done';
  // Until the controller has noted that both say Retain, it would take the switch for older than an edit of the volume.
  const isUnconfirmed = readNote(volume, 'retainConfirmed') !== volume.metadata.generation;
  if (!(followsPolicy(volume) && volume.spec.deletionPolicy === 'Retain' && isUnconfirmed))
    await client.patch(persistentVolumes, pv, markedPolicy('Delete'));
  return COMMITTED;
}
