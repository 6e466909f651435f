import { KeyedLock } from '../concurrency/keyed-lock.ts';
import { DiskOwners } from './discovery/disk-owners.ts';
import { FileThreads } from './files/threads.ts';
import type { VolumeGroup } from './lvm/volume-group.ts';

/**
 * Holds what all backends on one host share in memory. A backend is replaced whenever its pool is
 * edited, and several pools can lead to the same disks, so a backend cannot keep these itself.
 */
export class HostState {
  /** The volume groups that have been used, by name. */
  readonly volumeGroups = new Map<string, VolumeGroup>();
  /** The volumes of all discovery pools, by the disks that they have. */
  readonly diskOwners = new DiskOwners();
  /** The identity last read from each directory or discovery pool, by its configured path. */
  readonly poolIdentities = new Map<string, string>();
  /** This is held, by pool identity, from checking that a pool has room to recording its use. */
  readonly allocations = new KeyedLock();
  /** This is held, by the path of a pool or disk, for each call that `HostFiles` makes. */
  readonly fileCalls = new KeyedLock();
  /** The threads that make those calls, by IO priority. */
  readonly fileThreads = { normal: new FileThreads('normal'), idle: new FileThreads('idle') };
  /** The paths of pools and disks on which a file call has passed its deadline and not returned. */
  readonly hungPaths = new Set<string>();
  /** The devices on which a `wipefs` has passed its deadline and not exited. */
  readonly hungDevices = new Set<string>();
}
