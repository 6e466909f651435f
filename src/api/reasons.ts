// The reasons of conditions. They are part of the API: programs act on a reason, and never on a message.
// The comment on each reason is its entry in docs/reference/reasons.md.
import type { DegradedReason, FilesystemReason, InUseReason, StorageReason } from './storage-reasons.ts';

type NodeReason =
  | 'NodeExists' // The Node exists.
  | 'NodeNotFound' // The spec names a Node that does not exist.
  | 'NodeNotReady' // The Node is not ready, and nobody reports on the storage.
  | 'NodeRemoved' // The Node is gone. A deletion waits for the node grace to end.
  | 'AgentSilent' // The node's agent sends no heartbeat.
  | 'WaitingForAgent' // The agent has yet to take it up. If none does, a deletion waits for the node grace to end.
  | 'BrakeTripped'; // So many nodes of its ephemeral pool are gone that no claim is deleted.

type PublicationReason =
  | 'Publishing' // Its PersistentVolume is being made.
  | 'PublishFailed' // The API server refused a write to the PersistentVolume or the claim. It is retried.
  | 'Importing' // An import is under way.
  | 'PersistentVolumeConflict' // A PersistentVolume of its name stands for other storage.
  | 'TopologyLabelMissing' // The Node lacks the label by which pods find it.
  | 'AffinityMismatch' // The PersistentVolume's node affinity no longer matches the Node's label.
  | 'PathChanged' // The storage is no longer at the path that its PersistentVolume names.
  | 'Released' // Its claim is gone, and the data is reserved until it is rebound.
  | 'RebindWaiting' // A new `claimRef` waits for the old claim to be deleted.
  | 'BoundElsewhere' // Its PersistentVolume was edited and bound by another claim, which is about to be noted in `spec.claimRef`.
  | 'SourceElsewhere' // The snapshot's source is on another node or pool, or no volume has that storage.
  | 'ConversionWaiting' // It works, and is converted once what the message names is out of the way.
  | 'RenameWaiting' // It works, but its former provisioner can destroy it until its LV is renamed. Stop its pod.
  | 'Renaming' // Its LV is being renamed, out of its former provisioner's reach.
  | 'CSIDisabled' // It is published through CSI, which its node's agent does not serve. Set `csi.enabled`.
  | 'EncryptionMismatch'; // `spec.encryption` is set and the storage is not encrypted, or the reverse.

type DeletionReason =
  | 'Approved' // Nothing in the cluster needs the data, so the agent may destroy it.
  | 'Retained' // The data is kept.
  | 'DeletionDelayed' // The data is kept until its delay is over.
  | 'CrdDeleted' // The CRD is being deleted, which never destroys data.
  | 'ClaimExists' // A claim is bound to the volume, or names it.
  | 'DeletionHeld' // The pool has `holdDeletion`.
  | 'PersistentVolumeRemains' // Its PersistentVolume has yet to go.
  | 'StorageMissing' // Its disk is not on the node, and the sweeper waits for the node grace to end.
  | 'ReleaseFailed'; // A request to the API server failed. It is retried.

type ReachableReason =
  | 'AgentAnswers' // The node's agent answers for the storage.
  | 'StorageAway'; // The node, its agent or its disk is away.

type PoolReason =
  | 'NoNodes' // Of a LocalPool: no selected node has the storage and a live agent.
  | 'Degraded' // Of a LocalPool: a node has a problem. The message names the node and the cause.
  | 'Healthy' // Of a LocalNode: every pool is healthy.
  | 'PoolProblem'; // Of a LocalNode: a pool has a problem, which the message gives.

type MoveReason =
  | 'WaitingUntilUnused' // The copy is kept up to date until someone stops the pod.
  | 'EvictionBlocked' // The pod may not be evicted yet. The move fails with it if another pod was already stopped.
  | 'StoppingPods' // The PersistentVolume is being withdrawn, and the pods evicted.
  | 'Fencing' // The source's agent fences it once nothing has it open. The message names any holder.
  | 'Verifying' // The last changes are being copied, read back and compared.
  | 'Moving' // The move is committed. On a volume: a move is switching it, so no pod can start with it.
  | 'Moved' // The move has succeeded.
  | 'CannotMove' // Refused: one of the volumes cannot move. Failed: another move has it, an earlier release began this one, or the CRD of LocalReplicas is missing.
  | 'NoTarget' // No node suits the volumes and their pod, or the target no longer does.
  | 'Cancelled' // Failed: the LocalMove was deleted.
  | 'VolumeDeleted' // Failed: one of its volumes was deleted.
  | 'SwitchTimedOut' // Failed: the switch got no further for `switchTimeout`, not counting the pod's grace period.
  | 'SourceLost' // Failed: the volume has turned Lost or Orphaned.
  | 'TargetLost'; // Failed: the target's Node, the replica or its storage is gone.

type RestoreReason =
  | 'Planned' // Under `planOnly`: the status has the plan.
  | 'WaitingForDeletion' // A claim or snapshot is still being deleted, so its data is not on record yet.
  | 'ClaimBusy' // A move, a conversion, an import, its provisioning or another restore has one of the claims.
  | 'Preparing' // The data is being made ready, and the pods go on running.
  | 'Restoring' // The restore is committed. On a volume: a restore is switching it, so no pod can start with it.
  | 'Restored' // The restore has succeeded.
  | 'AlreadyRestored' // Succeeded with no change: this name and source have run before, or all is back already.
  | 'CopyOfRestore' // Refused: it is a copy of an earlier LocalRestore, as from a backup.
  | 'SourceNotFound' // Refused: this namespace has no such snapshot, group or deleted data. Failed: that has gone since.
  | 'SourceAmbiguous' // Refused: several records have one name. Name one in `recordNames`.
  | 'DifferentTimes' // Refused: claims that are used together would get snapshots of two instants.
  | 'ReplaceNeeded' // Refused: a claim has data, and `replace` is not set.
  | 'PlanChanged' // Refused: it would no longer do what its plan had shown.
  | 'CannotRestore' // Refused: a claim cannot take the data.
  | 'ClaimRefused' // Failed: a quota or a policy has refused to make a claim, or to enlarge it.
  | 'ClaimChanged'; // Failed: a claim or its volume was deleted meanwhile, or has got other storage.

type BackupReason =
  | 'WaitingForTurn' // Other backups are at work on its node, or on a repository that may have yet to be made.
  | 'TakingSnapshots' // Its temporary snapshots are being taken.
  | 'ReadingRepository' // Of a LocalRestore: its Job lists the repository.
  | 'JobRunning' // Its Job is starting or at work. The Job's log says how far it is.
  | 'BackedUp' // The backup has succeeded.
  | 'BackupsDisabled' // Refused: the operator may create no Jobs. Set `backups.enabled`.
  | 'CannotBackUp' // Refused: the claims have no common instant, or are not ours.
  | 'GaveWay' // Failed: a thick volume is to grow, move or be restored, which its snapshot would hold up.
  | 'JobRefused' // Failed: a quota or a policy has refused its Job, the Job's pod, or a temporary claim.
  | 'JobNotStarted' // Failed: the Job's pod did not start within `backups.patience`, or its node has restarted. The message says what it waited for.
  | 'Pruned' // Of a schedule: its expired backups are forgotten.
  | 'BackupsFailing'; // Of a schedule: some claims get no backups. The message says which, and why.

type RepositoryReason =
  | 'InvalidSecret' // The Secret does not exist, lacks a key, or names no store outside the pod.
  | 'WrongPassword' // The password does not open the repository.
  | 'RepositoryNotFound' // There is no repository at that address. The next backup makes one.
  | 'RepositoryLocked' // Another program has kept the repository locked.
  | 'RepositoryDamaged' // restic has found errors in the repository.
  | 'StoreUnreachable' // The store has given no answer, or only errors, for `backups.patience`.
  | 'StoreRefused' // The store refuses the credentials, or its certificate is not trusted.
  | 'StoreFull' // The store has no room, or its quota is used up.
  | 'UnreadableFile' // A file could not be read, so the backup does not count.
  | 'JobFailed'; // The Job was stopped or killed, or restic has failed in another way.

/** The reasons that a Job can give. */
export const jobReasons = [
  'InvalidSecret',
  'WrongPassword',
  'RepositoryNotFound',
  'RepositoryLocked',
  'RepositoryDamaged',
  'StoreUnreachable',
  'StoreRefused',
  'StoreFull',
  'UnreadableFile',
  'JobFailed',
  'NoRoom',
  'SourceNotFound',
  'SourceAmbiguous',
  'DifferentTimes',
] as const satisfies Reason[];

type SpaceReason =
  | 'PoolNearlyFull' // On a claim: its thin pool is overbooked, and 80% full. Or its metadata is.
  | 'PoolFull' // On a claim: its thin pool is full, so writes wait for a minute and then fail.
  | 'AtCeiling' // On a claim: it is 80% full, and has grown to its ceiling.
  | 'GrowthRefused' // On a claim: it should grow by itself, but a quota or its class refuses, or its ceiling cannot be read.
  | 'KeptDataOverQuota'; // A snapshot waits, as its namespace keeps more than the pool's `keptDataPercent` of its quota.

type ScheduleReason =
  | 'Scheduled' // It serves every claim that it selects.
  | 'ScheduleSuspended' // It has `suspend`.
  | 'InvalidSchedule' // Its `schedule` or `timeZone` cannot be read, or it selects too many claims. It does nothing.
  | 'NoClaims' // Its selector matches no claim.
  | 'ClaimsNotServed'; // Some claims get no snapshots. The message says which, and why. It serves the others.

type SupersededReason =
  | 'NewerCopyWhole' // The newer data is whole, in the volume or in its record. This copy is destroyed on time.
  | 'NewerCopyDeleted' // The newer data has been destroyed, as a user asked. This copy is destroyed on time.
  | 'NewerCopyUnproven' // The agent of the newer data is silent, or cannot read it. This copy waits.
  | 'NewerCopyLost' // The newer data is lost. This copy turns `Retain` for good, and counts as a leak.
  | 'NewerCopyReturned'; // The newer data has come back after that. This copy stays until it is purged.

export type Reason =
  | SupersededReason
  | SpaceReason
  | ScheduleReason
  | BackupReason
  | RepositoryReason
  | MoveReason
  | RestoreReason
  | StorageReason
  | InUseReason
  | DegradedReason
  | FilesystemReason
  | NodeReason
  | PublicationReason
  | DeletionReason
  | ReachableReason
  | PoolReason;

type WithReason = { reason: Reason } | undefined;

export function hasReason(condition: WithReason, ...reasons: Reason[]): boolean {
  return condition !== undefined && reasons.includes(condition.reason);
}

/** Whether a Ready condition is a step on the way, which needs nobody unless it stays. */
export function isUnderWay(ready: WithReason): boolean {
  return hasReason(
    ready,
    'WaitingForAgent',
    'WaitingForGroup',
    'PersistentVolumeRemains',
    'Publishing',
    'Importing',
    'Creating',
    'Wiping',
    'Copying',
    'Copied',
    'Moving',
    'Restoring',
    'Fenced',
  );
}

/** Whether the disks are away, so that the data may still exist and come back. */
export function isStorageAway(storageReady: WithReason): boolean {
  return hasReason(storageReady, 'PoolMissing', 'PoolReplaced', 'DiskUnavailable');
}

export function isStorageLost(storageReady: WithReason): boolean {
  return isStorageAway(storageReady) || hasReason(storageReady, 'VolumeMissing');
}
