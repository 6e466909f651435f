// What a backend reports of a pool's disks. Sizes are bytes.

export type VolumeMode = 'Filesystem' | 'Block';

/** The filesystems that can be made, cloned and imported. */
export type FilesystemType = 'ext4' | 'xfs';

/** Storage passes through these in order. It is formatted only while `preparing`, and never attached once `destroying`. */
export type StorageState = 'preparing' | 'ready' | 'destroying';

/** Names the object that a piece of storage belongs to. */
export interface Owner {
  kind: 'LocalVolume' | 'LocalSnapshot' | 'LocalReplica';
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
  /** The mount points, devices and processes that have it open, or undefined when that cannot be seen. */
  holders: string[] | undefined;
  /** Foreign mounts inside the volume. */
  nestedMounts: string[];
  /** What keeps a pod from its data, if anything. */
  fault?: Fault;
  /** This is set for storage on RAID. */
  redundancy?: Redundancy;
  /** The claim that the storage is labelled with, as NAMESPACE/NAME. */
  claim?: string;
  /** This is set for snapshots, by the host's clock. */
  createdAt?: Date;
  /** The name that imported storage came with. `path` tells whether it still has it. */
  importedName?: string;
  /** What tells a discovered device from any other. */
  diskID?: string;
  /** It was made to be filled from another node, and has not been handed over or finished yet. */
  incoming?: true;
  /** It is a temporary snapshot, and so holds nothing that its source has not had. */
  temporary?: true;
  fence?: Fence;
  /** For active thin storage: how much of the thin pool it maps, alone or with its snapshots. */
  thinBytes?: number;
  /** For read-only thin storage, once its blocks have been counted. */
  blocks?: BlockUse;
}

/** Says what a snapshot, or other read-only storage, takes of its thin pool. */
export interface BlockUse {
  /** What it keeps that the snapshot before it does not. */
  bookedBytes: number;
  /** What nothing else holds, and its removal would free. */
  exclusiveBytes: number;
}

/** Says why storage that the disks list cannot be used as it is. Messages are for users. */
export type Fault =
  /** Its disk is gone, unmounted or swapped, and may come back. */
  | { kind: 'Away'; message: string }
  /** An error hid its data, which may well be there. */
  | { kind: 'Unexamined'; message: string }
  /** Its data is provably gone, or its disk was given up. What is left of it can only be destroyed. */
  | { kind: 'Gone'; message: string }
  /** It is a temporary snapshot that has run out of room, and gives only errors. */
  | { kind: 'Overflowed'; message: string }
  /** Device-mapper holds back its reads and writes. */
  | { kind: 'Suspended'; message: string }
  /** Its disk is back as another device, so it gives only errors until `activate` is called. It may be suspended too. */
  | { kind: 'Stale'; suspension: string | undefined };

/** Says why the storage must not be opened, if so. A stale mapping alone is no obstacle, since `activate` mends it. */
export function whyUnreachable({ fault }: Pick<StoredVolume, 'fault'>): string | undefined {
  return fault?.kind === 'Stale' ? fault.suspension : fault?.message;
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

/** Names storage whose tags or meta file this version cannot read. It is reported and never touched. */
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
  sameNameGroups: string[];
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
  /** Names the setting that bounds `availableBytes`, where more disks alone would not raise that. */
  limit?: string;
  /** Says so if few more LVs can be made, however small they are. */
  nearLimit?: string;
  group?: GroupFacts;
  thin?: {
    dataBytes: number;
    dataUsedBytes: number;
    metadataBytes: number;
    metadataUsedBytes: number;
    /** The most that it can come to hold. */
    bookedBytes: number;
    /** That is more than its overcommit limit allows. */
    isOverLimit?: true;
    /** Writes are about to fail for lack of space, or do. */
    pressure?: 'NearlyFull' | 'Full';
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

/** Describes one disk of a volume group. */
export interface Member {
  /** Its stable name, or the one that it last had. */
  name: string;
  /** The UUID of its physical volume. */
  uuid: string;
  /** The kernel's name for it at present. */
  path?: string;
  state: 'Active' | 'Missing' | 'Retiring';
  sizeBytes: number;
  usedBytes: number;
  /** The owners of the storage that lies on it, as NAME or NAMESPACE/NAME. Left out in a group of one disk. */
  volumes?: string[];
  /** Those of them that wait, as this disk may have writes that their other legs lack. */
  awaitedBy?: string[];
  /** Those of them that have gone on without this disk, although it has writes that their other legs lack. */
  otherWritesOf?: string[];
  /** What the step of its retirement that is under way has already copied. */
  movedBytes?: number;
  /** How much of its free space has been wiped, while that is under way. */
  wipedPercent?: number;
  /** Why its retirement waits. */
  obstacle?: string;
  /** Data was moved off it, and it takes no volume until its free extents are wiped. */
  isBeingWiped?: true;
  /** By how much the disk is larger than what the group uses of it. */
  unusedBytes?: number;
}

export interface UnusedDisk {
  name: string;
  path: string;
  sizeBytes: number;
}

/** Says whether storage on RAID would survive the loss of a disk. */
export interface Redundancy {
  state: 'LegDiverged' | 'LegMissing' | 'LegFailed' | 'Rebuilding' | 'IntegrityOff' | 'Synchronising' | 'Redundant';
  message: string;
}

export function isDegraded(redundancy: Redundancy | undefined): boolean {
  return redundancy !== undefined && redundancy.state !== 'Redundant' && redundancy.state !== 'Synchronising';
}

/** Sums up the RAID of one pool. */
export interface RaidReport {
  degradedVolumes: number;
  /** How far the slowest rebuild or synchronisation is, while there is one. */
  syncPercent?: number;
  /** The sectors in which the last scrubs found the legs to differ. */
  scrubMismatches: number;
  /** The reads that failed their checksum since the volumes were activated. */
  integrityMismatches: number;
}

/** Names storage, and the owner that it must have. */
export interface OwnedRef extends StorageRef {
  ownerUID: string;
}

export function ownedRef({ poolIdentity, key, owner }: StoredVolume): OwnedRef {
  return { poolIdentity, key, ownerUID: owner.uid };
}
