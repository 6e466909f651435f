// What only some backends can do. The promises of `Backend` hold for these methods too.
import type { FileHandle } from 'node:fs/promises';
import type { FilesystemType, OwnedRef, Owner, StorageRef, UnusedDisk, VolumeMode } from './inventory.ts';

/** A backend leaves out what it cannot do. */
export interface Capabilities {
  moves?: Moves;
  trialMounts?: TrialMounts;
  bases?: Bases;
  groupSnapshots?: GroupSnapshots;
  temporarySnapshots?: TemporarySnapshots;
  imports?: Imports;
  marks?: Marks;
  maintenance?: Maintenance;
  thinPool?: ThinPool;
  discovery?: Discovery;
  readAhead?: ReadAhead;
}

/** Fences storage, reads it out and fills it, so that it can be copied to another node or pool. */
export interface Moves {
  /** The form in which its data is copied. */
  readonly dataKind: OpenData['kind'];
  /** Takes those steps of `raiseFence` that harm no pod which has the storage open, if that saves any time. */
  beginFence(ref: OwnedRef): Promise<void>;
  /** Keeps pods from writing to the storage, for good until `liftFence`. It throws `InUse` while anything has it open. */
  raiseFence(ref: OwnedRef): Promise<void>;
  liftFence(ref: OwnedRef): Promise<void>;
  /** Notes on the fence that newer data is elsewhere, and takes away the storage's path if it has that still. */
  markMoved(ref: OwnedRef): Promise<void>;
  /** Opens ready storage, or one of its bases, for reading. It is called often, and runs no command. */
  openOutgoing(ref: OwnedRef, base?: string): Promise<OpenData>;
  /** Opens incoming storage for writing. */
  openIncoming(ref: OwnedRef): Promise<OpenData>;
  /** Marks incoming storage as ready. A clone is also made mountable beside its source, and is then no longer incoming. */
  finishIncoming(ref: OwnedRef, as: 'Move' | 'Clone'): Promise<void>;
}

/** Holds a device that is open for direct IO, or the top of a directory tree. The caller closes it. */
export interface OpenData {
  kind: 'Device' | 'Tree';
  handle: FileHandle;
  sizeBytes: number;
}

/** Checks that this node can mount a copy that holds a filesystem of its own. */
export interface TrialMounts {
  /** Mounts incoming storage, which must be closed, without writing to it. It throws `Unsupported` if the kernel refuses. */
  tryMount(ref: OwnedRef, trial: MountTrial): Promise<void>;
}

/** A read-only mount replays no journal, and so also suits a copy that is torn. It needs fewer of the kernel's features. */
export type MountTrial = 'ReadOnly' | 'ReadWrite';

/** Keeps the snapshots, called bases, that give a copy data that holds still, and tell it what has changed. */
export interface Bases {
  /** Returns undefined if there is no room for one, or the copy would gain nothing by it. */
  takeBase(ref: OwnedRef, request: BaseRequest): Promise<string | undefined>;
  /** Reports at least the ranges in which the versions differ. Returns false if that cannot be told. */
  listChanges(ref: OwnedRef, versions: Versions, onRange: OnRange): Promise<boolean>;
  /** Gives up the bases of these copies, and all that would fill a thin pool or hold up the repair of a group. */
  dropBases(copies: string[], hold: HoldOrigin): Promise<void>;
}

/** Runs `work` while no group of snapshots is being cut of this storage. LVM would resume it in the middle of that. */
export type HoldOrigin = (origin: StorageRef, work: () => Promise<void>) => Promise<void>;

/** Asks for a snapshot for a copy to read. All are named by IDs that are never used again. */
export interface BaseRequest {
  /** The copy's name. */
  copy: string;
  /** The snapshot that the copy equals. It is kept, and a newer one is returned unless little has changed. */
  have?: string;
  /** The copy's first pass is over. */
  filled?: boolean;
}

/** Two bases. Without `base`, the newer is the storage itself, and without `since`, the older is empty. */
export interface Versions {
  base?: string;
  since?: string;
}

export type OnRange = (offset: number, length: number) => void;

/** Makes several `provisional` snapshots show one instant. */
export interface GroupSnapshots {
  /** Empties such a snapshot, to take it anew. Returns undefined if nothing can write to its source. */
  planRetake(ref: OwnedRef, source: StorageRef): Promise<Retake | undefined>;
  /**
   * Runs the retakes while the writes to all of their sources are held, and returns when that was. They may be of several
   * pools on this host.
   */
  retakeTogether(retakes: Retake[]): Promise<Date>;
}

/** Gives a snapshot the present data of its source, whose writes must be held meanwhile. */
export interface Retake {
  /** The devices through which the source is written, from the top down. No path has a space. */
  sourcePaths: string[];
  /** The arguments with which dmsetup takes the snapshot. None has a space. */
  cut: string[];
}

/** Looks after the temporary snapshots and the bases of thick storage, which fill as their sources are written to. */
export interface TemporarySnapshots {
  /** Grows those that need it. Call it every few seconds while there are any. Returns whether the inventory is outdated. */
  tendSnapshots(hold: HoldOrigin): Promise<boolean>;
}

/** Takes over storage that others have made. No method writes to the data. */
export interface Imports {
  /** Marks closed, foreign storage as ours and ready, in one step. */
  importVolume(request: ImportRequest): Promise<void>;
  /** Gives closed, imported storage the name that our own has, by which no other provisioner knows it. */
  renameImported(ref: StorageRef, ownerUID: string): Promise<void>;
  /** Gives the storage its name back and removes that mark, so that it is foreign again. */
  undoImport(ref: StorageRef, ownerUID: string): Promise<void>;
}

/** Describes existing storage to take over. */
export interface ImportRequest extends StorageRef {
  owner: Owner;
  /** The name of the existing storage in the pool. */
  name: string;
  /** Smaller storage is refused, not grown. */
  leastBytes: number;
  volumeMode: VolumeMode;
  /** A LUKS header must be found, and `fsType` is taken on trust. */
  encrypted: boolean;
  /** The filesystem that must be found. Either one will do when left out. */
  fsType?: FilesystemType;
}

/** Writes marks on a volume group and its LVs. */
export interface Marks {
  /** Marks the group as this node's, in place of any other, unless it has changed since it was `seen`. */
  markGroup(seen: { identity: string; sequence: number }): Promise<void>;
  /** Labels ready storage with a claim, or with none, for people who look at the host. */
  labelClaim(ref: StorageRef, claim: string | undefined): Promise<void>;
}

/** Cares for the disks of a volume group. LVM does the work in the background, so each call only starts the next step. */
export interface Maintenance {
  /** Call it after `inspect`. */
  maintain(): Promise<MaintenanceOutcome>;
  /** Lists the host's disks that someone might add. */
  findUnusedDisks(): Promise<UnusedDisk[]>;
}

/** Watches the space of a thin pool. */
export interface ThinPool {
  /** Asks the kernel alone. It returns undefined if the thin pool can neither grow nor be filled. */
  pollThinPool(): Promise<ThinPoll | undefined>;
  growThinPool(): Promise<void>;
  /** Counts the blocks, unless the last count still holds, and returns whether it did. That may lower the booking. */
  countBlocks(): Promise<boolean>;
}

export interface ThinPoll {
  dataPercent: number | undefined;
  mustGrow: boolean;
}

export interface MaintenanceOutcome {
  /** The last inventory is outdated. */
  changed: boolean;
  /** Work is under way that is worth looking at sooner than usual. */
  busy: boolean;
  problems: string[];
}

/** Looks after whole disks that an administrator has supplied. */
export interface Discovery {
  /** Sees to it that the published paths give a pod nothing but its own disk. `setUp` does this too. */
  guardPaths(): Promise<void>;
  /** Makes a volume of a device that is known to hold data, if an entry leads to it. Returns whether that volume exists. */
  adoptDevice(known: StorageRef & { owner: Owner; diskID: string }): Promise<boolean>;
}

export interface ReadAhead {
  /** Starts the listing with which `create` begins, so that the caller can work meanwhile. Returns its `listedSince`. */
  listAhead(): number;
}
