// The one interface between the agent and the disks. Sizes are bytes.
import type { Capabilities } from './capabilities.ts';
import type { FilesystemType, Inventory, Owner, StorageRef, VolumeMode } from './inventory.ts';

/**
 * Gives access to one pool on this host. Every method is idempotent, has a deadline, and may run beside any other for a
 * different key. Each one that changes storage first confirms the pool's identity and the owner on the disk itself.
 * Failures are StorageErrors. test/integration/contract-backend.test.ts holds every backend to this.
 */
export interface Backend {
  /** What it can do beyond the methods here. */
  readonly capabilities: Capabilities;
  /** Makes what the configuration asks for and is missing: a group from blank disks, a thin pool, a marker. */
  setUp(): Promise<void>;
  /**
   * Reads the disks and changes nothing. It throws rather than guess, so a volume that it leaves out is not there. With
   * `afterChange`, it may reuse the listing that confirmed the last change, or a later one. With `skipUsers`, it need
   * not search for what has the volumes open.
   */
  inspect(options?: { afterChange: boolean; skipUsers?: boolean }): Promise<Inventory>;
  /** Lists what this pool needs of the host and does not find. */
  failedChecks(): Promise<HostCheck[]>;
  /**
   * Allocates, prepares and marks ready. It resumes storage that was left preparing, and leaves ready storage as it is.
   * A kind of request that it cannot serve throws `Unsupported`. It may go by a listing of the disks that has begun
   * since `listedSince`, which is a `performance.now()` such as `listAhead` returns.
   */
  create(request: CreateRequest, listedSince?: number): Promise<void>;
  /** Makes the volume's path exist, as is needed after a boot. */
  activate(ref: StorageRef): Promise<void>;
  /** Enlarges the storage, and never shrinks it. The kubelet grows the filesystem. */
  grow(ref: StorageRef, ownerUID: string, sizeBytes: number): Promise<void>;
  /** Hands ready storage to the next owner, and to this pool, without touching the data. It is then no longer incoming. */
  changeOwner(ref: StorageRef, formerUID: string, owner: Owner): Promise<void>;
  /**
   * Takes one bounded step of marking, wiping and removing, and keeps its progress on the disk. Call it until it is
   * done. A step may first wait for other wipes, without a deadline; see `QueueHooks`.
   */
  destroyStep(ref: StorageRef, ownerUID: string, hooks?: QueueHooks): Promise<DestroyProgress>;
}

/** Describes the storage to make. */
export type CreateRequest = BlankRequest | CloneRequest | SnapshotRequest | TemporaryRequest | DiskRequest;

/** Names storage that is to be made, and its owner. */
export interface NewStorage extends StorageRef {
  owner: Owner;
}

interface NewVolume extends NewStorage {
  sizeBytes: number;
  volumeMode: VolumeMode;
}

interface AllocatedVolume extends NewVolume {
  fsType: FilesystemType;
  /** The claim to label the storage with, as NAMESPACE/NAME. */
  claim: string | undefined;
}

/** `Blank` storage is formatted. `Incoming` storage is left `preparing`, to be filled from another node or pool. */
export interface BlankRequest extends AllocatedVolume {
  kind: 'Blank' | 'Incoming';
  mkfsOptions: string[];
  /** It is to be a LUKS device. */
  encrypted: boolean;
}

/** Asks for a writable copy of ready storage in the same pool. It is encrypted if its source is. */
export interface CloneRequest extends AllocatedVolume {
  kind: 'Clone';
  source: StorageRef;
  /** It may have another volume mode than its source. */
  changeVolumeMode: boolean;
}

/** Asks for a read-only copy of ready storage in the same pool. Its owner must have a namespace. */
export interface SnapshotRequest extends NewStorage {
  kind: 'Snapshot';
  source: StorageRef;
  /** It is left `preparing`, as one of a group of which all or none must become ready. */
  provisional: boolean;
  /** When a provisional snapshot was taken anew with its group. */
  cutAt?: Date;
}

/**
 * Asks for a snapshot that a pod can mount for a while, of thin or thick storage. It is writable, as mounting replays a
 * journal. That of thick storage slows its source, and keeps that from being grown, fenced or destroyed.
 */
export interface TemporaryRequest extends Omit<SnapshotRequest, 'kind'> {
  kind: 'Temporary';
}

/** Asks for a whole disk that a discovery pool offers. */
export interface DiskRequest extends NewVolume {
  kind: 'Disk';
  /** The name of its entry in the pool's directory. */
  disk: string;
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

/** Names something that the host lacks, and says how to mend it. */
export interface HostCheck {
  name: string;
  message: string;
}
