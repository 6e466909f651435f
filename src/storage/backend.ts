// The one interface between the agent and the disks. Sizes are bytes.

export type VolumeMode = 'Filesystem' | 'Block';
export type FilesystemType = 'ext4' | 'xfs';
export type WipeMethod = 'Zero' | 'Discard' | 'Signatures';

/** Only preparing storage is ever formatted, and destroying storage is never attached. */
export type StorageState = 'preparing' | 'ready' | 'destroying';

export interface PoolConfig {
  name: string;
  reserveBytes: number;
  wipe: WipeMethod;
  /** The identity last reported for this pool on this node, which outlives the node's own disks. */
  knownIdentity?: string;
  lvm?: {
    volumeGroup: string;
    thin?: { name: string; overcommitPercent: number };
    stripes?: number;
    devices?: string[];
  };
  directory?: { path: string; shared: boolean };
  discovery?: { path: string };
}

/** Names a discovery pool that offers disks on this host, or has volumes on it. */
export interface DiscoveryPoolRef {
  name: string;
  path: string;
  /** The pool is known to have volumes here, so a missing directory does not mean that it has none. */
  hasVolumes: boolean;
}

/** Tells every backend what it must leave to the discovery pools. */
export interface DiscoveryScope {
  pools: DiscoveryPoolRef[];
  /** The device paths that have been published for their Block volumes. */
  devices: { volumeName: string; path: string }[];
}

export interface Owner {
  uid: string;
  name: string;
  /** Set for snapshots alone. */
  namespace?: string;
}

/** Names one piece of storage for good: the identity of the pool's disks, and a key among them. */
export interface StorageRef {
  poolIdentity: string;
  key: string;
}

export interface StoredVolume extends StorageRef {
  poolName: string;
  owner: Owner;
  state: StorageState;
  sizeBytes: number;
  /** What the kubelet mounts: a device or a directory. */
  path: string;
  volumeMode: VolumeMode;
  fsType?: FilesystemType;
  /** False when `activate` has work to do. */
  active: boolean;
  /** Whether a pod that writes past the size is stopped. */
  sizeEnforced: boolean;
  /** What has it open, in words that name a mount point, device or process. Undefined when that cannot be seen. */
  holders: string[] | undefined;
  /** Foreign mounts inside the volume. */
  nestedMounts: string[];
  /** Set when the record is here but the data cannot be reached: a disk is gone, unmounted or swapped. */
  unavailable?: string;
  /** Set, with the remedy, while device-mapper holds back the volume's reads and writes. */
  suspended?: string;
  /** With `unavailable`: an error hid the data, so it may well be there. */
  unexamined?: boolean;
  /** The data is provably gone, and only its record is left to destroy. */
  dataGone?: boolean;
  /** Set for storage that we took over: the name that it came with and keeps. */
  importedName?: string;
}

/** Storage that bears our mark in a form that this release cannot read. It is reported and never touched. */
export interface UnreadableVolume {
  name: string;
  key?: string;
  problem: string;
}

export interface DiskReport {
  /** The discovery entry, or the stable device path. */
  name: string;
  state: 'Offered' | 'Taken' | 'Rejected';
  reason?: string;
  sizeBytes?: number;
  volumeMode?: VolumeMode;
}

export interface PoolPresent {
  present: true;
  /** The VG UUID, or a directory's marker. Letters, digits and dashes. */
  identity: string;
  sizeBytes: number;
  /** What new volumes can still get, after the reserve and the overcommit limit. */
  availableBytes: number;
  /** The largest one volume that fits now. */
  largestVolumeBytes: number;
  /** Why no new volume can be made or the pool needs care, if so. */
  problem?: string;
  thin?: { dataBytes: number; dataUsedBytes: number; metadataBytes: number; metadataUsedBytes: number };
  groupMetadata?: { sizeBytes: number; freeBytes: number };
  /** All of our storage on these disks, also that of other pools which share them. */
  volumes: StoredVolume[];
  unreadable: UnreadableVolume[];
  disks: DiskReport[];
}

export interface PoolAbsent {
  present: false;
  problem: string;
  disks: DiskReport[];
}

export type Inventory = PoolPresent | PoolAbsent;

export interface CreateRequest extends StorageRef {
  owner: Owner;
  sizeBytes: number;
  volumeMode: VolumeMode;
  fsType: FilesystemType;
  mkfsOptions: string[];
  /** Start as a copy of this ready storage in the same pool. An owner with a namespace gets a snapshot. */
  source?: StorageRef;
  /** Discovery pools: the offered entry to take. */
  disk?: string;
}

export interface ImportRequest extends StorageRef {
  owner: Owner;
  /** Of the existing storage in the pool. */
  name: string;
  /** Smaller storage is refused, not grown. */
  leastBytes: number;
  volumeMode: VolumeMode;
  /** The filesystem that must be found. Either one will do when left out. */
  fsType?: FilesystemType;
}

/** Says how far a destruction has got. `withdrawn` means that `isStillApproved` stopped the step. */
export type DestroyProgress = { done: true } | { done: false; wipedBytes: number; withdrawn?: true };

/** Lets the caller take part when a step of a destruction has to wait for other wipes. */
export interface QueueHooks {
  /** This is called when the step starts to wait. */
  onQueued(): void;
  /** This is asked after the wait, before anything is changed. The step is taken only on true. */
  isStillApproved(): Promise<boolean>;
}

export interface HostCheck {
  name: string;
  message: string;
}

/**
 * Every method is idempotent, has a deadline, and may run beside any other for a different key. Each one that
 * changes storage first confirms the pool's identity and the owner on the disk itself. Failures are StorageErrors.
 */
export interface Backend {
  /** Makes what the configuration asks for and is missing: a group from blank disks, a thin pool, a marker. */
  setUp(): Promise<void>;
  /**
   * Reads the disks and changes nothing. It throws rather than guess: a volume that it leaves out is not there.
   * Right after a change that succeeded, the reading that confirmed it, or a later one, may serve again.
   */
  inspect(options?: { afterChange: boolean }): Promise<Inventory>;
  /** What this pool needs of the host and does not find. */
  failedChecks(): Promise<HostCheck[]>;
  /** Allocates, prepares and marks ready; resumes storage left preparing, and leaves ready storage as it is. */
  create(request: CreateRequest): Promise<void>;
  activate(ref: StorageRef): Promise<void>;
  /** Never shrinks. The kubelet grows the filesystem. */
  grow(ref: StorageRef, ownerUID: string, sizeBytes: number): Promise<void>;
  /** Hands ready storage from one owner to the next, and to this pool, without touching the data. */
  changeOwner(ref: StorageRef, formerUID: string, owner: Owner): Promise<void>;
  /** One bounded step of marking, wiping and removing; progress is kept on the disk. Call it until it is done. */
  destroyStep(ref: StorageRef, ownerUID: string, hooks?: QueueHooks): Promise<DestroyProgress>;
}

/** A backend that can take over storage made by others. Neither method writes to the data. */
export interface ImportingBackend extends Backend {
  /** Marks closed, foreign storage as ours and ready, in one step. */
  importVolume(request: ImportRequest): Promise<void>;
  /** Removes that mark, so that the storage is foreign again. */
  undoImport(ref: StorageRef, ownerUID: string): Promise<void>;
}

export function canImport(backend: Backend): backend is ImportingBackend {
  return 'importVolume' in backend;
}
