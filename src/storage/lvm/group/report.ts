// Reads one volume group out of `lvm fullreport`.
import * as z from 'zod';
import { count, list, volumeRow, type VolumeRow } from './rows.ts';
import { StorageError } from '../../error.ts';
import { findArrays, topOf, type Segment } from './arrays.ts';
import { indexRows, isMissingData, type RowsByName, unbracketed } from './rows.ts';

const groupRow = z.object({
  vg_name: z.string(),
  vg_uuid: z.string().regex(/^[A-Za-z0-9!#-]+$/),
  vg_size: count,
  vg_free: count,
  vg_extent_size: count,
  vg_mda_size: count,
  vg_mda_free: count,
  vg_missing_pv_count: count,
  lv_count: count,
  max_lv: count,
  vg_seqno: count,
  vg_tags: list,
});
const diskRow = z.object({
  pv_name: z.string(),
  pv_uuid: z.string(),
  pv_size: count,
  pv_free: count,
  pv_attr: z.string(),
  dev_size: count,
  pe_start: count,
});
const segmentRow = z.object({ pv_uuid: z.string(), lv_name: z.string(), pvseg_start: count, pvseg_size: count });
const manyRows = z.custom<object[]>(Array.isArray);
const reportSchema = z.object({
  report: z.tuple([z.object({ vg: z.tuple([groupRow]), pv: z.array(diskRow), lv: manyRows, pvseg: manyRows })]),
});

const columns = (row: z.ZodObject) => ['--options', Object.keys(row.shape).join(',')];

/** These arguments make `lvm fullreport` print what `parseReport` reads. */
export const REPORT_ARGUMENTS = [
  // With --all, the report includes hidden LVs, such as the legs of a RAID LV.
  ...['--all', '--reportformat', 'json', '--units', 'b', '--nosuffix'],
  ...['--configreport', 'vg', ...columns(groupRow)],
  ...['--configreport', 'pv', ...columns(diskRow)],
  ...['--configreport', 'lv', ...columns(volumeRow)],
  ...['--configreport', 'pvseg', ...columns(segmentRow)],
  // This report cannot be switched off, only emptied.
  ...['--configreport', 'seg', '--options', 'seg_start', '--select', 'seg_size=0'],
];

/** Describes one visible LV, ours or not. */
export type LogicalVolume = ReturnType<typeof toLogicalVolume>;
/** Describes one disk of a group. */
export type PhysicalVolume = ReturnType<typeof toPhysicalVolume>;
/** Describes one volume group, with its physical and logical volumes. */
export type GroupReport = ReturnType<typeof parseReport>;

/** Returns a function that checks a report's rows. Few differ from the last report's, and only those are checked again. */
function rowReader<Row>(schema: z.ZodType<Row>): (rows: object[]) => Row[] {
  let known = new Map<string, Row>();
  return (rows) => {
    const before = known;
    known = new Map();
    return rows.map((raw) => {
      const text = JSON.stringify(raw);
      const row = before.get(text) ?? schema.parse(raw);
      known.set(text, row);
      return row;
    });
  };
}

export const newRowReaders = () => ({ volumes: rowReader(volumeRow), segments: rowReader(segmentRow) });

/** Reads a report, and throws unless it is complete: an LV that was left out would count as absent. */
export function parseReport(text: string, known = newRowReaders()) {
  const [{ vg, pv, ...rest }] = parseJson(text, reportSchema).report;
  const [reported, pvseg] = readable(() => [known.volumes(rest.lv), known.segments(rest.pvseg)] as const);
  const [group] = vg;
  const lv = reported.map((row) => withOwnHealth(row, pv, pvseg));
  const rows = indexRows(lv);
  const volumes = lv.filter((row) => !row.lv_name.startsWith('[')).map((row) => toLogicalVolume(row, rows));
  if (volumes.length !== group.lv_count) {
    throw new StorageError(
      'CommandFailed',
      `LVM listed ${volumes.length} of the ${group.lv_count} logical volumes in ${group.vg_name}`,
    );
  }
  const segments: Segment[] = pvseg
    .filter((row) => row.lv_name)
    .map((row) => ({
      disk: row.pv_uuid,
      part: unbracketed(row.lv_name),
      firstExtent: row.pvseg_start,
      bytes: row.pvseg_size * group.vg_extent_size,
    }));
  const pvmove = lv.find((row) => row.lv_attr.startsWith('p'));
  return {
    name: group.vg_name,
    uuid: group.vg_uuid,
    sizeBytes: group.vg_size,
    freeBytes: group.vg_free,
    extentBytes: group.vg_extent_size,
    metadata: { sizeBytes: group.vg_mda_size, freeBytes: group.vg_mda_free },
    missingDisks: group.vg_missing_pv_count,
    /** The most LVs that the group may have. */
    volumeLimit: group.max_lv || Infinity,
    /** This rises with each change of the group's metadata. */
    sequence: group.vg_seqno,
    tags: group.vg_tags,
    physicalVolumes: pv.map(toPhysicalVolume),
    volumes,
    segments,
    arrays: findArrays(rows, segments),
    stripedParts: [...rows]
      .filter(([, { lv_layout }]) => lv_layout.some((kind) => /^(striped|raid0|mirror)/.test(kind)))
      .map(([name]) => name),
    /** The LVs, hidden ones too, that a pvmove has locked. */
    movingParts: [...rows].filter(([, row]) => /^..[A-Z]/.test(row.lv_attr)).map(([name]) => name),
    pvmove: pvmove && {
      copiedBytes: (pvmove.lv_size * (pvmove.sync_percent ?? 0)) / 100,
      name: unbracketed(pvmove.lv_name),
    },
  };
}

/** LVM calls an origin partial also when only its classic snapshot lies on a missing disk. */
function withOwnHealth(row: VolumeRow, disks: z.infer<typeof diskRow>[], segments: z.infer<typeof segmentRow>[]) {
  if (!/^o.{7}p/.test(row.lv_attr)) return row;
  const missing = disks.map(toPhysicalVolume).flatMap((disk) => (disk.missing ? disk.uuid : []));
  const isPartial = segments.some(
    ({ pv_uuid, lv_name }) => missing.includes(pv_uuid) && topOf(unbracketed(lv_name)) === row.lv_name,
  );
  return isPartial ? row : { ...row, lv_attr: `${row.lv_attr.slice(0, 8)}-${row.lv_attr.slice(9)}` };
}

/** Reads the names out of the JSON report of `vgs`. */
export function parseGroupNames(text: string): string[] {
  const schema = z.object({
    report: z.tuple([z.object({ vg: z.array(z.object({ vg_name: z.string() })) })]),
  });
  return parseJson(text, schema).report[0].vg.map((row) => row.vg_name);
}

const deviceRow = z.object({ pv_name: z.string(), pv_uuid: z.string(), vg_name: z.string(), vg_uuid: z.string() });

/** These arguments make `lvm pvs` print what `parseDevices` reads. */
export const DEVICE_ARGUMENTS = ['--all', '--readonly', '--reportformat', 'json', ...columns(deviceRow)];

/** Reads the devices that LVM can see, with or without a label, out of the report of `pvs`. */
export function parseDevices(text: string) {
  const schema = z.object({ report: z.tuple([z.object({ pv: z.array(deviceRow) })]) });
  return parseJson(text, schema).report[0].pv.filter((row) => row.pv_name.startsWith('/'));
}

function toPhysicalVolume(row: z.infer<typeof diskRow>) {
  return {
    path: row.pv_name,
    uuid: row.pv_uuid,
    /** LVM goes on calling a disk missing after its return, if the group was changed meanwhile. */
    missing: row.pv_attr[2] === 'm',
    present: row.pv_name.startsWith('/'),
    retiring: false,
    /** Its free extents must be wiped before they are used. */
    vacated: false,
    sizeBytes: row.pv_size,
    usedBytes: row.pv_size - row.pv_free,
    allocatableBytes: /^a..$/.test(row.pv_attr) && row.pv_attr[2] !== 'm' ? row.pv_free : 0,
    /** Where its first extent begins. */
    startBytes: row.pe_start,
    /** What lies behind its last extent. */
    tailBytes: row.dev_size - row.pe_start - row.pv_size,
  };
}

function toLogicalVolume(row: VolumeRow, rows: RowsByName) {
  // lvs(8) explains each letter of lv_attr. X stands for a state that LVM could not ask the kernel about.
  const [type, permission, allocation = '-', , state, open, , zeroes, health = '-', skip] = row.lv_attr;
  const thin = row.lv_layout.includes('thin');
  return {
    name: row.lv_name,
    uuid: row.lv_uuid,
    sizeBytes: row.lv_size,
    tags: row.lv_tags,
    attributes: row.lv_attr,
    active: state !== '-' && state !== 'X',
    open: open === 'X' ? undefined : open === 'o',
    device: `${row.lv_kernel_major}:${row.lv_kernel_minor}`,
    health,
    readOnly: permission === 'r',
    skipsActivation: skip === 'k',
    createdAt: row.lv_time ? new Date(row.lv_time * 1000) : undefined,
    /** A pvmove is moving its extents. */
    moving: /[A-Z]/.test(allocation),
    redundant: ['raid', 'mirror'].some((kind) => row.lv_layout.includes(kind)) && !row.lv_layout.includes('raid0'),
    /** Some of its data is only on disks that are missing. */
    missingData: health === 'p' && isMissingData(rows, row.lv_name),
    /** Why its RAID is not known to have all of its writes, and what a person can do. */
    whyWaiting: undefined as string | undefined,
    /** Its RAID has lost more legs than it can spare, and gives only errors until it is activated anew. */
    raidHasStopped: false,
    /** Device-mapper holds back all of its IO. */
    suspended: isSuspended(row) || (thin && isSuspended(rows.get(row.pool_lv))),
    origin: row.origin || undefined,
    /** It is a snapshot of the kind that thick LVs have. Its size is that of its store, and not of its data. */
    isClassicSnapshot: type === 's',
    hasClassicSnapshot: type === 'o',
    hasOverflowed: type === 's' && (state === 'I' || state === 'S'),
    /** The thin pool that this LV is in. */
    thinPool: thin && row.pool_lv ? row.pool_lv : undefined,
    isThinPool: thin && row.lv_layout.includes('pool'),
    zeroesNewBlocks: zeroes === 'z',
    metadataBytes: row.lv_metadata_size,
    dataPercent: row.data_percent,
    metadataPercent: row.metadata_percent,
  };
}

function isSuspended(row: { lv_attr: string } | undefined): boolean {
  return /^....[sSMC]/.test(row?.lv_attr ?? '');
}

function parseJson<T>(text: string, schema: z.ZodType<T>): T {
  // LVM prints some remarks in the middle of a report, as when any disk in its view has damaged metadata.
  const json = text.replace(/^ *[A-Za-z].*$/gm, '');
  return readable(() => schema.parse(JSON.parse(json)));
}

function readable<T>(parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    const issue = error instanceof z.ZodError ? error.issues[0] : undefined;
    const detail = issue ? `${issue.path.join('.')}: ${issue.message}` : (error as Error).message;
    throw new StorageError('CommandFailed', `The agent cannot read LVM's report: ${detail}`, {
      cause: error,
    });
  }
}
