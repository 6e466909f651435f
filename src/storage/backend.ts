import type { Member, RaidLevel, RaidReport, Redundancy } from './disks.ts';

// The one interface between the agent and the disks. Sizes are bytes.

/** A volume is given to a pod as a mounted filesystem or as a raw device. */
export type VolumeMode = 'Filesystem' | 'Block';
/** These are the filesystems that can be made, cloned and imported. */
export type FilesystemType = 'ext4' | 'xfs';
/**
 * Says how a device's old data is made unreadable: by zeroing it, discarding it, or erasing only
 * its signatures.
 */
export type WipeMethod = 'Zero' | 'Discard' | 'Signatures';

/**
 * Storage passes through these states in order. It is formatted only while `preparing`, and never
 * attached once `destroying`.
 */
export type StorageState = 'preparing' | 'ready' | 'destroying';

/** Holds the settings of one pool. Exactly one of `lvm`, `directory` and `discovery` is set. */
export interface PoolConfig {
  name: string;
  reserveBytes: number;
  wipe: WipeMethod;
  /**
   * The identity last reported for this pool on this node. It is known even while the disks are
   * away.
   */
  knownIdentity?: string;
  /** The group's disks as last reported, so that one can be named although this process never saw it. */
  knownDisks?: Pick<Member, 'uuid' | 'name'>[];
  lvm?: {
    volumeGroup: string;
    thin?: { name: string; overcommitPercent: number; autoExtend?: boolean };
    stripes?: number;
    raid?: { level: RaidLevel; integrity?: boolean; scrubEveryMs?: number };
    devices?: string[];
    /** Blank disks that match `devices` join a group that exists. */
    extend?: boolean;
    /** Blank disks that join in any case. */
    add?: string[];
  };
  directory?: { path: string; shared: boolean };
  discovery?: { path: string };
}

/** Names a discovery pool that offers disks on this host, or has volumes on it. */
export interface DiscoveryPoolRef {
  name: string;
  path: string;
  /**
   * The pool is known to have volumes here, so a missing directory does not mean that it has none.
   */
  hasVolumes: boolean;
}

/** Tells every backend what it must leave to the discovery pools. */
export interface DiscoveryScope {
  pools: DiscoveryPoolRef[];
  /** The device paths that have been published for their Block volumes. */
  devices: { volumeName: string; path: string }[];
  /** The Block storage that a volume or a LeakedVolume stands for, also if the node has lost its records of it. */
  knownDevices?: (StorageRef & { holder: string; poolName: string; diskID?: string; path?: string })[];
  /** Kept Block storage whose pool has been deleted, so that nothing can say which disk it is on. */
  unlocated?: { recordName: string; poolName: string };
}

/** Names the volume or snapshot object that a piece of storage belongs to. */
export interface Owner {
  uid: string;
  name: string;
  /** This is set only for snapshots. */
  namespace?: string;
}

/** Names one piece of storage for good: the identity of the pool's disks, and a key among them. */
export interface StorageRef {
  poolIdentity: string;
  key: string;
}

/** Describes one piece of our storage as it was found on the disks. */
export interface StoredVolume extends StorageRef {
  poolName: string;
  owner: Owner;
  state: StorageState;
  sizeBytes: number;
  /** What the kubelet mounts: a device or a directory. */
  path: string;
  volumeMode: VolumeMode;
  fsType?: FilesystemType;
  /** It is a LUKS device, whose header takes a part of `sizeBytes`. */
  encrypted?: true;
  /** This is false when the volume cannot be opened until `activate` is called. */
  active: boolean;
  /** Whether a pod that writes past the size is stopped. */
  sizeEnforced: boolean;
  /**
   * The mount points, devices and processes that have it open, or undefined when that cannot be
   * seen.
   */
  holders: string[] | undefined;
  /** Foreign mounts inside the volume. */
  nestedMounts: string[];
  /**
   * This says why, when the record is here but the data cannot be reached: its disk is gone,
   * unmounted or swapped.
   */
  unavailable?: string;
  /** This gives the remedy while device-mapper holds back the volume's reads and writes. */
  suspended?: string;
  /** Its disk is back as another device, and it gives only errors until `activate` is called. */
  stale?: boolean;
  /** This is set for storage on RAID. */
  redundancy?: Redundancy;
  /** The claim that the storage is labelled with, as NAMESPACE/NAME. */
  claim?: string;
  /** This is set for snapshots, by the host's clock. */
  createdAt?: Date;
  /** The volume is `unavailable` only because an error hid its data, which may well be there. */
  unexamined?: boolean;
  /** The data is provably gone, or its disk was given up, and only what is left of it can be destroyed. */
  dataGone?: boolean;
  /** The name that imported storage came with. `path` tells whether it still has it. */
  importedName?: string;
  /** What tells a discovered device from any other. */
  diskID?: string;
  /** It was made to be filled from another node, and has not been handed over or finished yet. */
  incoming?: true;
  fence?: Fence;
}

/** Describes the mark by which a move keeps pods from storage. */
export interface Fence {
  /** This is new each time that the storage may have been written to. */
  id: string;
  /** Nothing can write to it. Until then, the fence is only half raised or half lifted. */
  raised: boolean;
  /** The move has switched to the copy, so the same owner must not use this storage again. */
  moved: boolean;
  /** It could not be renamed, and has its path still. `markMoved` can now take that away. */
  exposed?: true;
}

/**
 * Names storage that has our tags or record in a form that this release cannot read. It is reported
 * and never touched.
 */
export interface UnreadableVolume {
  name: string;
  key?: string;
  problem: string;
}

/** Says what became of a discovery entry, or of a disk that `lvm.devices` matches. */
export interface DiskReport {
  /** The discovery entry, or the stable device path. */
  name: string;
  state: 'Offered' | 'Taken' | 'Rejected';
  reason?: string;
  sizeBytes?: number;
  volumeMode?: VolumeMode;
  /** What tells an offered device from any other. */
  diskID?: string;
}

/** Describes the volume group of an LVM pool. */
export interface GroupFacts {
  members: Member[];
  /** This rises with each change of the group's metadata. */
  sequence: number;
  /** The node whose mark the group bears, which may be this one. */
  holder?: string;
  /** The UUIDs of other groups that have the same name, and are left alone. */
  namesakes: string[];
}

/** Describes a pool whose disks were found and read. */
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
  /** The only problem is that something has filled up. */
  full?: boolean;
  group?: GroupFacts;
  thin?: {
    dataBytes: number;
    dataUsedBytes: number;
    metadataBytes: number;
    metadataUsedBytes: number;
    /** It is meant to grow by itself and needs to, but cannot. */
    cannotGrow?: true;
  };
  raid?: RaidReport;
  groupMetadata?: { sizeBytes: number; freeBytes: number };
  /** All of our storage on these disks, also that of other pools which share them. */
  volumes: StoredVolume[];
  unreadable: UnreadableVolume[];
  /** The copies for which this node keeps a snapshot of their source. */
  basesFor?: string[];
  disks: DiskReport[];
}

/** Describes a pool whose volume group or directory is provably not there. */
export interface PoolAbsent {
  present: false;
  problem: string;
  disks: DiskReport[];
}

/** Holds the result of reading a pool's disks. */
export type Inventory = PoolPresent | PoolAbsent;

/** Describes the storage to make. */
export interface CreateRequest extends StorageRef {
  owner: Owner;
  sizeBytes: number;
  volumeMode: VolumeMode;
  fsType: FilesystemType;
  mkfsOptions: string[];
  /**
   * The ready storage in the same pool to start as a copy of. If the owner has a namespace, the
   * copy is a snapshot.
   */
  source?: StorageRef;
  /** The storage is to be filled from another node, so it is left blank and `preparing`. */
  incoming?: true;
  /** Blank storage is to be a LUKS device. A copy beside its source is one if that is. */
  encrypted?: true;
  /** The copy may have another volume mode than its source. */
  changeVolumeMode?: boolean;
  /** The snapshot is left `preparing`, as one of several of which all or none must become ready. */
  provisional?: boolean;
  /** The `performance.now()` just before `listAhead` was called for it. */
  listedSince?: number;
  /** The offered entry to take, in a discovery pool. */
  disk?: string;
  /** The claim to label the storage with, as NAMESPACE/NAME. */
  claim?: string;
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
  encrypted?: true;
  /** The filesystem that must be found. Either one will do when left out. */
  fsType?: FilesystemType;
}

/**
 * Says how far a destruction has got. `withdrawn` means that `isStillApproved` stopped the step.
 */
export type DestroyProgress = { done: true } | { done: false; wipedBytes: number; withdrawn?: true };

/** Lets the caller take part when a step of a destruction has to wait for other wipes. */
export interface QueueHooks {
  /** This is called when the step starts to wait. */
  onQueued(): void;
  /** This is asked after the wait, before anything is changed. The step is taken only on true. */
  isStillApproved(): Promise<boolean>;
}

/** Names something that the host lacks, and says how to mend it. */
export interface HostCheck {
  name: string;
  message: string;
}

/**
 * Gives access to one pool on this host. Every method is idempotent, has a deadline, and may run
 * beside any other for a different key. Each one that changes storage first confirms the pool's
 * identity and the owner on the disk itself. Failures are StorageErrors.
 */
export interface Backend {
  /**
   * Makes what the configuration asks for and is missing: a group from blank disks, a thin pool, a
   * marker.
   */
  setUp(): Promise<void>;
  /**
   * Reads the disks and changes nothing. It throws rather than guess, so a volume that it leaves
   * out is not there. With `afterChange`, it may reuse the listing that confirmed the last change,
   * or a later one. With `skipUsers`, it need not search for what has the volumes open.
   */
  inspect(options?: { afterChange: boolean; skipUsers?: boolean }): Promise<Inventory>;
  /** Lists what this pool needs of the host and does not find. */
  failedChecks(): Promise<HostCheck[]>;
  /**
   * Allocates, prepares and marks ready; resumes storage left preparing, and leaves ready storage
   * as it is.
   */
  create(request: CreateRequest): Promise<void>;
  /** Starts the reading with which `create` begins, so that the caller can do something else meanwhile. */
  listAhead?(): void;
  /** Makes the volume's path exist, as is needed after a boot. */
  activate(ref: StorageRef): Promise<void>;
  /** Enlarges the storage, and never shrinks it. The kubelet grows the filesystem. */
  grow(ref: StorageRef, ownerUID: string, sizeBytes: number): Promise<void>;
  /**
   * Hands ready storage from one owner to the next, and to this pool, without touching the data. It is then no
   * longer incoming.
   */
  changeOwner(ref: StorageRef, formerUID: string, owner: Owner): Promise<void>;
  /**
   * Takes one bounded step of marking, wiping and removing, and keeps its progress on the disk.
   * Call it until it is done. A step may first wait for other wipes, without a deadline; see
   * `QueueHooks`.
   */
  destroyStep(ref: StorageRef, ownerUID: string, hooks?: QueueHooks): Promise<DestroyProgress>;
}

/** Adds the means to take over storage made by others. No method writes to the data. */
export interface ImportingBackend extends Backend {
  /** Marks closed, foreign storage as ours and ready, in one step. */
  importVolume(request: ImportRequest): Promise<void>;
  /** Gives closed, imported storage the name that our own has, by which no other provisioner knows it. */
  renameImported(ref: StorageRef, ownerUID: string): Promise<void>;
  /** Gives the storage its name back and removes that mark, so that it is foreign again. */
  undoImport(ref: StorageRef, ownerUID: string): Promise<void>;
}

/** Adds the marks that are written on a volume group and its LVs. */
export interface MarkingBackend extends Backend {
  /** Marks the group as this node's, in place of any other, unless it has changed since it was `seen`. */
  markGroup(seen: { identity: string; sequence: number }): Promise<void>;
  /** Labels ready storage with a claim, or with none, for people who look at the host. */
  labelClaim(ref: StorageRef, claim: string | undefined): Promise<void>;
}

/** Says whether a backend writes those marks. */
export function canMark(backend: Backend): backend is MarkingBackend {
  return 'markGroup' in backend;
}

/** Says whether a backend can take over storage made by others. */
export function canImport(backend: Backend): backend is ImportingBackend {
  return 'importVolume' in backend;
}
