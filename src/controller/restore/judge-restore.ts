// The decisions that end a restore's preparation: to give up, or to commit.
import { currentCondition, fails, findCondition, type Finding } from '../../api/conditions.ts';
import { isAcknowledged, isKeptForGood, isWhole, type LeakedVolume } from '../../api/leaked-volume.ts';
import type { LocalReplica } from '../../api/local-replica.ts';
import type { RestoredClaim } from '../../api/local-restore.ts';
import type { LocalSnapshot } from '../../api/local-snapshot.ts';
import { isEnlisted, type LocalVolume } from '../../api/local-volume.ts';
import { describeOwner, isDeleting, preparedID, storageID, type StorageOwner } from '../../api/owner.ts';
import { hasReason, isStorageLost } from '../../api/reasons.ts';
import { describeProcedure } from '../../api/volume-move.ts';
import { isPartlyWiped } from '../../binding/records.ts';
import type { Claim } from '../../kube/types.ts';

/** One claim of a restore, with what the caches have of the objects that its entry names. */
export interface Member {
  entry: RestoredClaim;
  claim?: Claim;
  /** The volume of the entry's name: the claim's own, or one that waits to be filled. */
  volume?: LocalVolume;
  /** A volume that the provisioner has made for a claim that had none. */
  blank?: LocalVolume;
  record?: LeakedVolume;
  /** Another volume that asks for the record's data, as one that an administrator has attached it with. */
  rival?: StorageOwner;
  snapshot?: LocalSnapshot;
  replica?: LocalReplica;
}

export const volumeModeOf = ({ entry, record, snapshot }: Member) =>
  (entry.backup ?? record?.spec ?? snapshot?.status)?.volumeMode;

const REFUSALS = ['CopyFailed', 'NoRoom', 'Unsupported', 'NodeNotSelected', 'PoolDeleting', 'PoolNotFound'] as const;

/** Says why the restore cannot go on with this claim, if it cannot. */
export function judgeMember(restoreUID: string, member: Member): Finding | undefined {
  const { entry } = member;
  const change = entry.action === 'Replace' ? changeOfBound(restoreUID, member) : changeOfUnbound(member);
  if (change) return fails('ClaimChanged', `Claim ${entry.name} ${change}.`);
  if (member.rival)
    return fails('SourceNotFound', `${describeOwner(member.rival)} has taken the data of ${entry.source}.`);
  if (entry.recordName) return judgeRecord(entry.source, member.record);
  return entry.backup ? undefined : judgeReplica(member);
}

function changeOfBound(restoreUID: string, { entry, claim, volume }: Member): string | undefined {
  if (!claim || claim.metadata.uid !== entry.claimUID || isDeleting(claim)) return 'has been deleted';
  if (!volume || isDeleting(volume)) return 'has had its volume deleted';
  if (volume.spec.volumeID !== entry.fromVolumeID || volume.spec.claimRef?.uid !== entry.claimUID)
    return 'has got other storage';
  if (hasReason(findCondition(volume, 'StorageReady'), 'MovedAway')) return 'has newer data than its volume knows of';
  const move = volume.status?.move;
  if (!move) return undefined;
  const isTaken = move.uid === restoreUID ? move.stage === 'Returning' : isEnlisted(volume);
  return isTaken ? `has been taken by ${describeProcedure(move)}` : undefined;
}

function changeOfUnbound(member: Member): string | undefined {
  const { entry, claim, volume, blank } = member;
  if (volume && (storageID(volume) !== undefined || isDeleting(volume)))
    return `was to get the volume ${entry.volumeName}, whose name other data has taken`;
  if (!claim) return entry.action === 'Bind' ? 'has been deleted' : undefined;
  if (isDeleting(claim)) return 'has been deleted';
  if (blank || (claim.spec.volumeName ?? entry.volumeName) !== entry.volumeName) return 'has got another volume';
  const { volumeMode = 'Filesystem' } = claim.spec;
  const wanted = volumeModeOf(member) ?? volumeMode;
  return volumeMode === wanted ? undefined : `has been made with volumeMode ${volumeMode}, and the data has ${wanted}`;
}

export function judgeRecord(source: string, record: LeakedVolume | undefined): Finding | undefined {
  const tooLate = (state: string) => fails('SourceNotFound', `It is too late: the data of ${source} ${state}.`);
  if (!record || isDeleting(record)) return tooLate('was purged or recovered meanwhile');
  if (isPartlyWiped(record)) return tooLate('is partly wiped. What is left stays on record until it is purged');
  const storageReady = findCondition(record, 'StorageReady');
  if (storageReady?.reason !== 'NotPrepared') return undefined;
  return fails('CannotRestore', `The data of ${source} cannot be used. ${storageReady.message}`);
}

function judgeReplica({ entry, snapshot, replica }: Member): Finding | undefined {
  const copy = `The copy of ${entry.source}`;
  const storageReady = replica && findCondition(replica, 'StorageReady');
  if (replica && (isDeleting(replica) || isStorageLost(storageReady))) return fails('TargetLost', `${copy} has gone.`);
  if (replica && findCondition(replica, 'NodePresent')?.status === 'False')
    return fails('TargetLost', `Node ${entry.nodeName} is gone.`);
  const refusal = REFUSALS.find((reason) => hasReason(storageReady, reason));
  if (refusal) return fails(refusal, `${copy} cannot be made. ${storageReady?.message ?? ''}`);
  return isPlanned(entry, snapshot) || (replica && preparedID(replica))
    ? undefined
    : fails('SourceNotFound', `The ${entry.source} has been deleted.`);
}

/** Whether the snapshot is still the one that the plan has named. */
function isPlanned(entry: RestoredClaim, snapshot: LocalSnapshot | undefined): boolean {
  return snapshot !== undefined && snapshot.spec.volumeID === entry.snapshot?.volumeID && !isDeleting(snapshot);
}

/**
 * Whether the record's data is whole, and stays so. The agent must have said that after the purge was called off,
 * because a wipe may have begun just before.
 */
export function isSecured(record: LeakedVolume | undefined): boolean {
  return (
    record !== undefined &&
    isKeptForGood(record) &&
    currentCondition(record, 'StorageReady') !== undefined &&
    isWhole(record)
  );
}

/** Whether an administrator has given the volume up with its node, which is the word that the machine is off. */
export function isAbandoned(volume: LocalVolume, agentAlive: boolean): boolean {
  return isAcknowledged(volume) && !agentAlive;
}

/** Whether no pod can have the volume's present data even without a fence, which no agent could raise anyway. */
export function isOutOfReach(volume: LocalVolume, agentAlive: boolean): boolean {
  if (agentAlive) return isStorageLost(findCondition(volume, 'StorageReady'));
  return volume.status?.phase === 'Orphaned' || isAbandoned(volume, agentAlive);
}

/** Whether no pod has the volume's present data, and none can get it any more. */
export function mayReplace(volume: LocalVolume, agentAlive: boolean): boolean {
  const isFenced = volume.status?.fence !== undefined;
  return volume.status?.move?.stage === 'Fencing' && (isFenced || isOutOfReach(volume, agentAlive));
}
