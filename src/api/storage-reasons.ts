// The reasons that an agent gives. They are part of the API, like those of the controller in reasons.ts.

/** What an agent reports in StorageReady. The controller repeats it in Ready when nothing else is wrong. */
export type StorageReason =
  | 'Available'
  | 'Creating'
  /** The extents that a new or growing Block volume is to get are being wiped. A growing one works meanwhile. */
  | 'Wiping'
  | 'Destroying'
  /** The volume works, at less than the size asked for. */
  | 'GrowthFailed'
  /** The volume exists in LVM's metadata, and has no device. */
  | 'MetadataOnly'
  | 'NoRoom'
  | 'Unsupported'
  | 'NodeNotSelected'
  | 'PoolNotFound'
  | 'PoolDeleting'
  | 'PreviousDataFound'
  | 'SourceNotReady'
  | 'VolumeIDInUse'
  | 'WrongKind'
  | 'NotPrepared'
  | 'PartlyDestroyed'
  /** Device-mapper holds back the LV's reads and writes. */
  | 'Suspended'
  /** The LV's disk went and came back as another device, and the LV still maps to the dead one. */
  | 'StaleMapping'
  /** The LV maps to its disk again, but its filesystem has stayed mounted through the errors. */
  | 'RestartNeeded'
  /** The pool's group or directory is not there. */
  | 'PoolMissing'
  /** The pool's group or directory is there, with another identity. */
  | 'PoolReplaced'
  /** The pool knows the volume, but its disk is gone, unmounted or swapped. */
  | 'DiskUnavailable'
  /** A good listing of the right pool lacks the volume. */
  | 'VolumeMissing'
  /** A deleted object owns no storage, or no longer does. */
  | 'NoStorage'
  /** An import is being undone, and the LV is still ours. */
  | 'Withdrawn'
  /** An import has been undone: no LV bears this object's tags. */
  | 'Untagged'
  /** A copy across nodes is being filled or checked. */
  | 'Copying'
  /** It has met an error, and is tried again. */
  | 'CopyInterrupted'
  /** It has been given up. */
  | 'CopyFailed'
  /** A move's copy equals its fenced source. */
  | 'Copied'
  /** The storage is whole, but a move keeps pods from it. */
  | 'Fenced'
  /** A move has left this storage behind, so newer data is elsewhere. */
  | 'MovedAway'
  /** A snapshot could not be taken in time, or its claim's storage has changed hands. It is not tried again. */
  | 'NotTaken'
  /** The snapshots of a group are still arriving, which takes a moment. */
  | 'WaitingForGroup'
  /** A group of snapshots has waited longer than that for a member. */
  | 'GroupIncomplete'
  /** It cannot be taken at one instant, and is not tried again. */
  | 'GroupFailed'
  | 'InventoryFailed'
  | 'Unreadable'
  | 'PoolDegraded'
  | 'InUse'
  | 'NotFound'
  | 'NotOwner'
  | 'WrongState'
  | 'FormatFailed'
  | 'CommandFailed'
  | 'CommandTimedOut'
  | 'AgentError';

export type InUseReason = 'Open' | 'NestedMount' | 'Closed' | 'NotVisible';

export type DegradedReason =
  'LegDiverged' | 'LegMissing' | 'LegFailed' | 'Rebuilding' | 'IntegrityOff' | 'Synchronising' | 'Redundant';

export type FilesystemReason = 'FilesystemFull' | 'OutOfInodes' | 'FilesystemFailed' | 'Writable' | 'NotMounted';
