// An LV is made of hidden parts, whose names LVM derives from its own and forbids for any other.
import type { Standing } from '../raid/judge-legs.ts';
import type { Layout } from '../space/layout.ts';
import { isMissingData, PARITY_LEGS, type RowsByName, type VolumeRow } from './rows.ts';

/** Describes a run of extents on one disk. */
export interface Segment {
  /** The UUID of the physical volume. */
  disk: string;
  /** The LV that has them, which may be a hidden part of another. */
  part: string;
  firstExtent: number;
  bytes: number;
}

/** Describes a RAID LV that can spare a leg: a volume, or the data or metadata of a thin pool. */
export type RaidArray = ReturnType<typeof toArray>;

const LEG = /_r(?:image|meta)_(\d+)(?:_imeta|_iorig)?$/;

/** Returns the LV that a part is a leg of, or else the part itself. That is what `pvmove` and `lvconvert` act on. */
export function unitOf(part: string): string {
  return part.replace(LEG, '').replace(/_mimage_\d+$|_mlog$/, '');
}

/** Returns the number of the leg that a part belongs to, if any. */
export function legOf(part: string): number | undefined {
  const digits = LEG.exec(part)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

/** Whether a part is the one of its leg that begins with the RAID superblock. */
export const isLegMetadata = (part: string) => /_rmeta_\d+$/.test(part);

/** Returns the visible LV that a part belongs to. */
export function topOf(part: string): string {
  return unitOf(part).replace(/_t(data|meta)$/, '');
}

export function findArrays(rows: RowsByName, segments: Segment[]): RaidArray[] {
  const found = [...rows].filter(
    ([, { lv_layout }]) => lv_layout.includes('raid') && !lv_layout.some((kind) => kind.startsWith('raid0')),
  );
  if (found.length === 0) return [];
  const byUnit = Map.groupBy(segments, ({ part }) => unitOf(part));
  return found.map(([name, row]) => toArray(name, row, rows, byUnit.get(name) ?? []));
}

/** Returns the arrays that an LV's data rests on: its own, or those of its thin pool. Without a listing, none is known. */
export function arraysUnder(listing: { arrays: RaidArray[] } | undefined, lv: { name: string; thinPool?: string }) {
  return listing?.arrays.filter(({ top }) => top === (lv.thinPool ?? lv.name)) ?? [];
}

function toArray(name: string, row: VolumeRow, rows: RowsByName, segments: Segment[]) {
  const legs: Segment[][] = [];
  while (rows.has(`${name}_rimage_${legs.length}`))
    legs.push(segments.filter(({ part }) => legOf(part) === legs.length));
  const level = row.lv_layout.find((kind) => /^raid\d+$/.test(kind)) ?? 'raid';
  const parity = Object.entries(PARITY_LEGS).find(([kind]) => kind === level)?.[1] ?? legs.length - 1;
  const dataLegs = level === 'raid10' ? legs.length / 2 : legs.length - parity;
  const layout: Layout = { level, legs: legs.length, dataLegs, integrity: rows.has(`${name}_rimage_0_imeta`) };
  return {
    name,
    top: topOf(name),
    uuid: row.lv_uuid,
    tags: row.lv_tags,
    sizeBytes: row.lv_size,
    createdAtMs: row.lv_time * 1000,
    layout,
    legs,
    active: row.lv_attr[4] === 'a',
    kernelName: `dm-${row.lv_kernel_minor}`,
    /** Under a classic snapshot, the array is a device beneath the LV's own, whose name has this ending. */
    layer: row.lv_attr.startsWith('o') ? '-real' : '',
    /** A leg is on a missing disk. */
    partial: row.lv_attr[8] === 'p',
    /** The kernel has thrown a leg out, although its disk is there. */
    failed: row.lv_attr[8] === 'r',
    failedLegs: legs.filter((_, leg) => rows.get(`${name}_rimage_${leg}`)?.lv_attr[8] === 'r'),
    missingData: isMissingData(rows, name),
    /** What its legs say, unless it is running whole. */
    standing: undefined as Standing | undefined,
    /** One of idle, resync, recover, check and a few more; see lvmraid(7). */
    action: row.raid_sync_action,
    syncPercent: row.sync_percent,
    mismatches: row.raid_mismatch_count,
  };
}

/** Says whether the legs are being brought into agreement, as opposed to being compared. */
export function isSyncing({ active, partial, failed, action, syncPercent = 100 }: RaidArray): boolean {
  // The kernel can go on saying "recover" of a leg that is dead.
  if (partial || failed) return false;
  return (
    active &&
    action !== 'check' &&
    action !== 'repair' &&
    (syncPercent < 100 || action === 'recover' || action === 'resync')
  );
}
