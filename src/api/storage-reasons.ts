// The reasons that an agent gives. They are part of the API, like those of the controller in reasons.ts.

/** What an agent reports in StorageReady. The controller repeats it in Ready when nothing else is wrong. */
export type StorageReason = UsableReason | StepReason | RefusalReason | UnavailableReason | FailureReason;

type UsableReason =
  | 'Available' // All is well.
  | 'GrowthFailed' // The volume works, at less than the size asked for.
  | 'MetadataOnly'; // The LV exists, but its agent runs with `--metadata-only`, so it has no device.

type StepReason =
  | 'Creating' // The agent is making the storage.
  | 'Wiping' // A new or growing Block volume's extents are being wiped. A growing one works meanwhile.
  | 'Copying' // It is being filled from another node or pool, or that copy is being checked.
  | 'Copied' // It is a move's copy, equals its fenced source, and waits for the switch.
  | 'Fenced' // The storage is whole, but a move keeps pods from it.
  | 'WaitingForGroup' // The other snapshots of its group are still arriving.
  | 'Withdrawn' // Its import is being undone, and the LV is still ours.
  | 'Untagged' // Its import has been undone: no LV bears this object's tags.
  | 'Destroying' // The agent is wiping and removing it, or waits for other wipes on the same disks.
  | 'NoStorage'; // The deleted object owns no storage, or no longer does.

type RefusalReason =
  | 'NoRoom' // It does not fit, or the node is at its limit of volumes.
  | 'Unsupported' // The pool can never serve this request.
  | 'NodeNotSelected' // The pool does not select the node, or the node is being evacuated.
  | 'PoolNotFound' // Its LocalPool does not exist. That also holds up a deletion.
  | 'PoolDeleting' // Its LocalPool is being deleted.
  | 'PreviousDataFound' // The node keeps data of the same name. The message says how to attach or purge that.
  | 'SourceNotReady' // The volume or snapshot that it is to be a copy of is not there.
  | 'VolumeIDInUse' // Another object has the storage that `volumeID` names. That also holds up a deletion.
  | 'WrongKind' // The storage that `volumeID` names is not of the kind that the object asks for.
  | 'NotPrepared' // That storage was never finished, or is a copy that was never verified.
  | 'PartlyDestroyed' // The wiping of that storage has begun.
  | 'GroupIncomplete' // Its group of snapshots has waited for a member for more than 30 s.
  | 'GroupFailed' // Its group of snapshots cannot be taken at one instant. It is not tried again.
  | 'NotTaken' // The snapshot was not taken within ten minutes, or its volume changed hands. Take another.
  | 'CopyFailed'; // Filling it from another node or pool has been given up.

type UnavailableReason =
  | 'PoolMissing' // The pool's volume group or directory is not there.
  | 'PoolReplaced' // The pool's volume group or directory is there, with another identity.
  | 'DiskUnavailable' // The pool knows the volume, but its disk is gone, unmounted or swapped.
  | 'VolumeMissing' // A good listing of the right pool lacks the volume.
  | 'SnapshotOverflowed' // A thick LV's temporary snapshot has run out of room. Its source is not affected.
  | 'Suspended' // Device-mapper holds back the LV's reads and writes. `lvchange --refresh GROUP/LV` resumes it.
  | 'StaleMapping' // The LV's disk came back as another device, and the agent has yet to map the LV to that.
  | 'RestartNeeded' // The LV works again, but its filesystem stayed mounted through the errors. Restart its pods.
  | 'MovedAway' // A move or a restore has left this storage behind, so newer data is elsewhere, as after a restore of etcd.
  | 'InventoryFailed' // The agent could not read the pool's disks.
  | 'Unreadable'; // The agent could not read this storage's tags or record.

type FailureReason =
  | 'FormatFailed' // Making the filesystem failed. The message quotes the tool.
  | 'CommandFailed' // A tool on the host failed. The message quotes it.
  | 'CommandTimedOut' // A tool on the host did not end in time.
  | 'CopyInterrupted' // The source of its copy cannot be reached or read at present.
  | 'PoolDegraded' // The volume group lacks a disk, so nothing in it is changed.
  | 'InUse' // Something on the node holds it, so it is not destroyed.
  | 'NotFound' // Just before a change, the storage was not there, so nothing was changed.
  | 'NotOwner' // Just before a change, the storage did not name this owner, so nothing was changed.
  | 'WrongState' // Just before a change, the storage was in another state than expected, so nothing was changed.
  | 'AgentError'; // The agent met some other error, which the message gives.

export type InUseReason =
  | 'Open' // Something has it open. The message names the holder.
  | 'NestedMount' // Something is mounted inside it.
  | 'Closed' // Nothing has it open.
  | 'NotVisible'; // The agent cannot tell.

export type DegradedReason =
  | 'Redundant' // False. All legs agree.
  | 'Synchronising' // False. It is new, or the node has crashed, so it may not outlive a disk yet.
  | 'LegMissing' // A disk is gone.
  | 'LegFailed' // A disk is there, but has given errors. The agent offers it to RAID again every 10 minutes.
  | 'LegDiverged' // A disk is back with writes that the running legs lack. It is left untouched.
  | 'Rebuilding' // A leg is being filled.
  | 'IntegrityOff'; // Its checksums are yet to be computed anew.

export type FilesystemReason =
  | 'FilesystemFull' // The filesystem has next to no bytes left.
  | 'OutOfInodes' // It has next to no inodes left.
  | 'SizeExceeded' // A directory holds more than the volume's size.
  | 'FilesystemFailed' // It has met errors, and may refuse all writes.
  | 'Writable' // False. It has room, and has met no error.
  | 'NotMounted'; // Unknown. It is not mounted for writing.
