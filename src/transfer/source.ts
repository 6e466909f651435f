import type { FileHandle } from 'node:fs/promises';
import type { ChunkSet } from './chunk-set.ts';
import type { Version } from './wire.ts';

export interface TargetState {
  /** The version that the target is equal to. */
  have?: string;
  /** This is set once its first pass is over. */
  filled?: 'true';
}

/** The data that one copy may read. Each method throws if the version is no longer on offer. */
export interface Source {
  /** Chooses the version to copy next. */
  open(target: TargetState): Promise<Version>;
  /** Throws unless the version is still on offer. Unlike `confirm`, it does not read the disks. */
  check(version: string): void;
  /** Opens the device for direct IO, or the top of the tree. */
  data(version: string): Promise<{ handle: FileHandle; sizeBytes: number }>;
  /** Returns the chunks that differ from version `since`, or without it those that hold data. Undefined if unknown. */
  changes(version: string, since?: string): Promise<ChunkSet | undefined>;
  /** Throws unless the disks show that the version is still what it was. */
  confirm(version: string): Promise<void>;
  /** The copy is done, and needs nothing more. */
  close(): Promise<void>;
}

/** Returns the source of this copy if the holder of this key is its target, and else undefined. */
export type Authorize = (copy: string, publicKey: string) => Promise<Source | undefined>;
