// Reads and writes of directories.
import * as fs from 'node:fs';
import { entriesOf, fsync, mountIDOf, withOpen } from './descriptors.ts';

/** Holds a directory's permission bits and its owner. */
export interface Permissions {
  mode: number;
  uid: number;
  gid: number;
}

/** Says what was found where a volume's directory should be. */
export interface DirectoryState {
  /** Why the directory cannot be used. The cause is worded to follow its path. */
  fault?: { kind: 'Gone' | 'Away' | 'Unexamined'; cause: string };
  /** The filesystem's size as seen from the directory, which under a project quota is the limit. */
  limitBytes?: number;
}

/** Returns the sorted names in a directory, or none if it does not exist. */
export function listDirectory(path: string): string[] {
  return fs.statSync(path, { throwIfNoEntry: false }) ? fs.readdirSync(path).sort() : [];
}

/** Says how full a filesystem is, or a directory under a project quota. */
export interface FilesystemUsage {
  /** This includes the blocks that are kept for root, which `freeBytes` does not. */
  totalBytes: number;
  usedBytes: number;
  freeBytes: number;
  /** This is zero on a filesystem that makes inodes as it needs them. */
  totalInodes: number;
  freeInodes: number;
}

/** Measures the filesystem that holds a path. */
export function measureFilesystem(path: string): FilesystemUsage {
  const { bsize, blocks, bfree, bavail, files, ffree } = fs.statfsSync(path);
  const bytes = { totalBytes: blocks * bsize, usedBytes: (blocks - bfree) * bsize, freeBytes: bavail * bsize };
  return { ...bytes, totalInodes: files, freeInodes: ffree };
}

/** Also returns the device that the path is on afterwards, which shows whether it was unmounted meanwhile. */
export function measureMount(path: string): { usage: FilesystemUsage; dev: bigint } {
  return { usage: measureFilesystem(path), dev: fs.statSync(path, { bigint: true }).dev };
}

/** Checks that each path is a directory and not a link. With `quota`, it also reads each limit. */
export function statVolumes(paths: string[], quota: boolean): DirectoryState[] {
  return paths.map((path): DirectoryState => {
    try {
      const stat = fs.lstatSync(path, { throwIfNoEntry: false });
      if (!stat) return { fault: { kind: 'Gone', cause: 'is gone' } };
      if (!stat.isDirectory()) return { fault: { kind: 'Away', cause: 'is no longer a directory' } };
      return { limitBytes: quota ? measureFilesystem(path).totalBytes : undefined };
    } catch (error) {
      return { fault: { kind: 'Unexamined', cause: `cannot be read: ${(error as Error).message}` } };
    }
  });
}

/**
 * Durably makes a directory with exactly this mode. It never makes the parents, because they are
 * missing when the pool's filesystem is not mounted.
 */
export function makeDirectory(path: string, mode: number): void {
  const flags = fs.constants.O_DIRECTORY | fs.constants.O_NOFOLLOW;
  if (!fs.lstatSync(path, { throwIfNoEntry: false })) fs.mkdirSync(path, mode);
  withOpen(path, flags, (fd) => {
    fs.fchmodSync(fd, mode);
    fs.fsyncSync(fd);
  });
  withOpen(`${path}/..`, flags, fs.fsyncSync);
}

/** Describes the subdirectory to make at the top of a mounted filesystem. */
export interface NewSubdirectory extends Permissions {
  name: string;
  /** The mount that must be at the mount point. */
  mountID: number;
  /** Other directories whose names start with this are removed. Each must be empty. */
  replaces: string;
}

/** Durably makes a subdirectory on one mount, and never in the directory that the mount covers. */
export function makeSubdirectory(mountPoint: string, wanted: NewSubdirectory): void {
  withOpen(mountPoint, fs.constants.O_DIRECTORY, (fd) => {
    if (mountIDOf(fd) !== wanted.mountID) throw new Error(`${mountPoint} was unmounted or covered`);
    const top = `/proc/self/fd/${fd}`;
    const others = fs.readdirSync(top).filter((name) => name.startsWith(wanted.replaces) && name !== wanted.name);
    for (const name of others) fs.rmdirSync(`${top}/${name}`);
    makeDirectory(`${top}/${wanted.name}`, wanted.mode);
    restoreAndSync(`${top}/${wanted.name}`, wanted);
  });
}

/** Durably renames a directory within its parent. */
export function renameDirectory(from: string, to: string): void {
  fs.renameSync(from, to);
  fsync(`${to}/..`);
}

/** Removes a directory, and fails unless it is empty. */
export function removeEmptyDirectory(path: string): void {
  fs.rmdirSync(path);
}

/** Sets the permissions, if any are given, and writes the directory or device to the disk. */
export function restoreAndSync(path: string, permissions: Permissions | undefined): void {
  withOpen(path, 'r', (fd) => {
    if (permissions) {
      fs.fchownSync(fd, permissions.uid, permissions.gid);
      fs.fchmodSync(fd, permissions.mode);
    }
    fs.fsyncSync(fd);
  });
}

/** Names something in a directory, not counting empty subdirectories whose names match `ignored`. */
export function firstFile(top: string, ignored: RegExp): string | undefined {
  for (const entry of entriesOf(top)) {
    if (!entry.isDirectory() || !ignored.test(entry.name)) return entry.name;
    const [inner] = entriesOf(`${top}/${entry.name}`);
    if (inner) return `${entry.name}/${inner.name}`;
  }
  return undefined;
}
