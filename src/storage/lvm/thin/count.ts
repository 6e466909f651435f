// Counts the blocks of a thin pool with thin_ls, and divides those that read-only LVs keep among them.
import { StorageError } from '../../error.ts';
import { LONGEST_COMMAND_MS } from '../../host/host.ts';
import type { GroupListing } from '../group/ownership.ts';
import { isSnapshot } from '../group/tags.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import type { BlockCount } from './block-counts.ts';
import { thinLVs, type ThinLV } from './booking.ts';
import { canListChanges, readDelta } from './delta.ts';
import { readPoolStatus, thinIDs } from './device.ts';
import { dropLeftSnapshot, withMetadataSnapshot } from './metadata.ts';

/** No block is freed while the metadata is being read, so one count makes only this many comparisons. */
const COMPARISONS_PER_COUNT = 8;
/** Writes change what each snapshot holds alone. That is counted again once they have changed the pool's use this much. */
const DRIFT = { share: 0.02, afterMs: 10 * 60_000 };

/** One of our read-only LVs, and the one before it in the line of snapshots of the same origin. */
interface Link {
  key: string;
  version: string;
  previous: string | undefined;
}

const pairOf = ({ previous = '', version }: Link) => `${previous} > ${version}`;

/** Counts the blocks if the last count is outdated, and returns whether it was. */
export async function refreshCount(group: VolumeGroup, thinPool: string): Promise<boolean> {
  const listing = group.latest;
  const [member] = listing ? thinLVs(listing, thinPool) : [];
  if (!listing || !member) return false;
  // An agent that died while it counted has left its snapshot of the metadata, which keeps blocks from being freed.
  if (!isCountOutdated(listing, thinPool)) return dropLeftSnapshot(group, member.lv).then(() => false);
  await countBlocks(group, thinPool);
  return true;
}

/** Whether a new count could lower the booking, or change what a snapshot is said to hold. */
function isCountOutdated(listing: GroupListing, thinPool: string): boolean {
  const lvs = thinLVs(listing, thinPool);
  const readOnly = lvs.filter(({ isWritable }) => !isWritable);
  const { sizeBytes = 0, dataPercent } = listing.volumes.find(({ name }) => name === thinPool) ?? {};
  const count = listing.blockCounts?.of(thinPool);
  if (readOnly.length === 0 || dataPercent === undefined) return false;
  // A snapshot that was never finished may have no device in the pool, so that no count would ever show it.
  const unfinished = new Set(listing.owned.values().flatMap(({ lv, meta }) => (meta.state === 'ready' ? [] : [lv])));
  const isUncounted = ({ lv, version }: ThinLV) => !unfinished.has(lv) && !count?.lvs.has(version);
  if (!count || count.isPartial || readOnly.some(isUncounted)) return true;
  if (linksOf(listing, lvs).some(({ key }) => !count.shares.has(key))) return true;
  const isAnyGone = lvs.filter(({ version }) => count.lvs.has(version)).length < count.lvs.size;
  const hasDrifted = Math.abs(dataPercent / 100 - count.usedBytes / sizeBytes) > DRIFT.share;
  return isAnyGone || (hasDrifted && performance.now() - count.startedAt > DRIFT.afterMs);
}

/** With `totalsOnly` it compares no LVs, which is quicker, and leaves that to the next count. */
export async function countBlocks(group: VolumeGroup, thinPool: string, { totalsOnly = false } = {}): Promise<void> {
  const startedAt = performance.now();
  const listing = await group.read();
  const lvs = thinLVs(listing, thinPool);
  if (!lvs[0]) return;
  const ids = await thinIDs(
    group,
    lvs.map(({ lv }) => lv),
  );
  const idOf = new Map(lvs.map(({ version }, index) => [version, ids[index] ?? '']));
  const links = linksOf(listing, lvs);
  const mayCompare = links.some(({ previous }) => previous) && (await canListChanges(group.host));

  await withMetadataSnapshot(group, lvs[0].lv, async (device) => {
    // The snapshot keeps every block that it shows from being freed, so this is no less than it has in use.
    const usedBytes = await readUsedBytes(group, thinPool);
    const rows = await listDevices(group, device);
    const counted: BlockCount['lvs'] = new Map();
    let keptBytes = usedBytes;
    for (const { version, isWritable } of lvs) {
      const row = rows.get(idOf.get(version) ?? '');
      if (row) counted.set(version, row);
      if (row && isWritable) keptBytes -= row.exclusiveBytes;
    }

    const known = group.reader.blockCounts.of(thinPool)?.differences ?? new Map<string, number>();
    const pairs = mayCompare ? links.filter(({ previous }) => previous) : [];
    const differences = new Map([...known].filter(([pair]) => pairs.some((link) => pairOf(link) === pair)));
    const missing = pairs.filter((link) => !differences.has(pairOf(link)));
    for (const link of missing.slice(0, totalsOnly ? 0 : COMPARISONS_PER_COUNT)) {
      const [left = '', right = ''] = [link.previous, link.version].map((version) => idOf.get(version ?? ''));
      differences.set(pairOf(link), await addedBytes(group, device, left, right));
    }

    const shares = sharesOf(links, counted, mayCompare ? differences : undefined);
    const isPartial = differences.size < pairs.length;
    const totals = { startedAt, usedBytes, keptBytes: Math.max(keptBytes, 0) };
    group.reader.blockCounts.store(thinPool, { ...totals, lvs: counted, shares, differences, isPartial });
  });
}

/** Without `differences`, each LV is taken to book all that it maps. One whose difference is yet to come is left out. */
function sharesOf(links: Link[], counted: BlockCount['lvs'], differences?: Map<string, number>): BlockCount['shares'] {
  return new Map(
    links.flatMap((link) => {
      const row = counted.get(link.version);
      const bookedBytes = differences && link.previous ? differences.get(pairOf(link)) : row?.mappedBytes;
      return row && bookedBytes !== undefined ? [[link.key, { bookedBytes, exclusiveBytes: row.exclusiveBytes }]] : [];
    }),
  );
}

/**
 * A block that two snapshots of one origin have is in all those between them too. So what each adds to the one before
 * sums up to exactly what they keep together. In any other order the sum is only larger.
 */
function linksOf({ owned }: GroupListing, lvs: ThinLV[]): Link[] {
  const versions = new Map(lvs.filter(({ isWritable }) => !isWritable).map(({ lv, version }) => [lv.uuid, version]));
  const ours = [...owned.values()].filter(({ lv, meta }) => versions.has(lv.uuid) && meta.state === 'ready');
  const lines = Map.groupBy(ours, ({ lv, meta }) => (isSnapshot(meta) ? (lv.origin ?? meta.owner.namespace) : lv.name));
  // Data that a switch has left behind is the origin of its snapshots, and newer than all of them.
  const timeOf = ({ lv, meta }: (typeof ours)[number]) =>
    isSnapshot(meta) ? Number(lv.createdAt ?? 0) : Number.MAX_SAFE_INTEGER;
  return [...lines.values()].flatMap((line) =>
    line
      .sort((first, second) => timeOf(first) - timeOf(second))
      .map(({ lv, meta }, index) => ({
        key: meta.key,
        version: versions.get(lv.uuid) ?? '',
        previous: versions.get(line[index - 1]?.lv.uuid ?? ''),
      })),
  );
}

async function readUsedBytes(group: VolumeGroup, thinPool: string): Promise<number> {
  const { dataPercent } = await readPoolStatus(group, thinPool);
  const sizeBytes = (await group.read()).volumes.find(({ name }) => name === thinPool)?.sizeBytes;
  if (dataPercent === undefined || sizeBytes === undefined)
    throw new StorageError('CommandFailed', `The kernel does not tell how full thin pool ${thinPool} is`);
  return Math.round((sizeBytes * dataPercent) / 100);
}

/** Returns what each thin device holds, by its number. */
async function listDevices({ host }: VolumeGroup, device: string) {
  const command = [
    'thin_ls',
    '--metadata-snap',
    '--no-headers',
    '--format',
    'DEV,MAPPED_BYTES,EXCLUSIVE_BYTES',
    device,
  ];
  const { stdout } = await host.run(command, { timeoutMs: LONGEST_COMMAND_MS });
  return new Map(
    [...stdout.matchAll(/^ *(\d+) +(\d+) +(\d+) *$/gm)].map(([, id = '', mapped, exclusive]) => [
      id,
      { mappedBytes: Number(mapped), exclusiveBytes: Number(exclusive) },
    ]),
  );
}

async function addedBytes({ host }: VolumeGroup, device: string, left: string, right: string): Promise<number> {
  let bytes = 0;
  await readDelta(host, { device, left, right }, (kind, _, length) => {
    if (kind === 'different' || kind === 'right_only') bytes += length;
  });
  return bytes;
}
