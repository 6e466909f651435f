import type {
  Backend,
  CreateRequest,
  DestroyProgress,
  DiskReport,
  HostCheck,
  Inventory,
  Owner,
  PoolConfig,
  StorageRef,
  StoredVolume,
} from '../backend.ts';
import { StorageError } from '../error.ts';
import { discoveryRecordSchema, newRecord, type DiscoveryRecord } from '../files/format.ts';
import { requireUnused } from '../files/mount-index.ts';
import { PoolRoot, type OpenPool } from '../files/pool-root.ts';
import { Records, requireOwner } from '../files/records.ts';
import { missingTools } from '../files/tools.ts';
import type { Host } from '../host.ts';
import { eraseStep, ERASE_TOOLS } from './erase.ts';
import { reportEntry, modeOf, type DiscoveryRecords } from './offers.ts';
import { probe, type Disk } from './probe.ts';
import { isOwnLink, link, stableName, unlink } from './stable-name.ts';
import { EntryScan } from './scan.ts';

/** Each entry of a directory is one whole volume. Its record is PATH/.localvolume/IDENTITY/KEY.json. */
export class DiscoveryBackend implements Backend {
  readonly #host: Host;
  readonly #config: PoolConfig;
  readonly #root: PoolRoot;

  constructor(host: Host, config: PoolConfig) {
    this.#host = host;
    this.#config = config;
    this.#root = new PoolRoot(host, 'discovery', config.discovery?.path ?? '', config.knownIdentity);
  }

  /** Also drops links of ours that lead to another disk, as after a hot swap, before a pod follows one. */
  async setUp(): Promise<void> {
    await this.#root.setUp();
    const pool = await this.#root.find();
    if ('problem' in pool) return;
    const { records } = await this.#records(pool).list();
    for (const { path, diskID } of records.filter(({ path }) => isOwnLink(path))) {
      const found = await probe(this.#host, path, pool.mounts);
      if ('disk' in found && !found.disk.ids.includes(diskID)) await unlink(this.#root.files, path);
    }
  }

  async inspect(): Promise<Inventory> {
    const pool = await this.#root.find();
    if ('problem' in pool) return { present: false, problem: pool.problem, disks: [] };
    return this.#withScan(pool, async (scan, known) => {
      const disks: DiskReport[] = [];
      const volumes: StoredVolume[] = [];
      for (const entry of scan.entries) disks.push(await reportEntry(scan, entry, known));
      for (const record of known.records) volumes.push(await describe(scan, record));
      const offered = disks.filter(({ state }) => state === 'Offered').map(({ sizeBytes = 0 }) => sizeBytes);
      const availableBytes = offered.reduce((sum, size) => sum + size, 0);
      return {
        present: true,
        identity: pool.identity,
        sizeBytes: volumes.reduce((sum, { sizeBytes }) => sum + sizeBytes, availableBytes),
        availableBytes,
        largestVolumeBytes: Math.max(0, ...offered),
        volumes,
        unreadable: known.unreadable,
        disks,
      };
    });
  }

  async failedChecks(): Promise<HostCheck[]> {
    return (await missingTools(this.#host, ERASE_TOOLS)).map((name) => ({
      name,
      message: `Discovery pools need ${name} to examine and wipe disks. Install util-linux.`,
    }));
  }

  async create(request: CreateRequest): Promise<void> {
    if (request.source) throw new StorageError('Unsupported', 'A discovery pool cannot clone or snapshot.');
    const pool = await this.#root.open(request);
    await this.#withScan(pool, async (scan, known) => {
      if (await this.#records(pool).readForCreate(request)) return;
      const { name, disk } = await offeredDisk(scan, known, request);
      const { path, mode, uid, gid } = disk.location;
      const record: DiscoveryRecord = {
        ...newRecord(request, this.#config.name),
        state: 'ready',
        sizeBytes: disk.sizeBytes,
        entry: name,
        diskID: disk.ids[0],
        volumeMode: modeOf(disk),
        ...(disk.mount ? { path, top: { mode, uid, gid } } : { path: await stableName(disk, request) }),
      };
      // Nothing is awaited between this check and the claim, so another pool cannot come between them.
      if (this.#host.state.diskOwners.find([...disk.ids, ...disk.device.ids]))
        throw new StorageError('NoRoom', `Another pool has just taken ${name}.`);
      this.#host.state.diskOwners.update(pool.path, [...known.records, record]);
      await this.#root.makeIdentityDirectory(pool);
      await this.#records(pool).write(record);
      if (isOwnLink(record.path)) await link(disk, record.path);
    });
  }

  async activate(ref: StorageRef): Promise<void> {
    const pool = await this.#root.open(ref);
    const record = await this.#records(pool).readReady(ref.key);
    const { disk, active } = await this.#requireDisk(pool, record);
    if (!active) await link(disk, record.path);
  }

  /** Only takes up what the disk itself has gained. */
  async grow(ref: StorageRef, ownerUID: string, sizeBytes: number): Promise<void> {
    const pool = await this.#root.open(ref);
    const record = await this.#records(pool).readReady(ref.key);
    requireOwner(record, ownerUID);
    if (sizeBytes <= record.sizeBytes) return;
    const { disk } = await this.#requireDisk(pool, record);
    if (sizeBytes > disk.sizeBytes) {
      throw new StorageError('NoRoom', `${record.path} is a whole disk of ${disk.sizeBytes} bytes. Enlarge it first.`);
    }
    await this.#records(pool).write({ ...record, sizeBytes: disk.sizeBytes });
  }

  async changeOwner(ref: StorageRef, formerUID: string, owner: Owner): Promise<void> {
    await this.#records(await this.#root.open(ref)).changeOwner(ref, formerUID, owner, this.#config.name);
  }

  async destroyStep(ref: StorageRef, ownerUID: string): Promise<DestroyProgress> {
    const pool = await this.#root.open(ref);
    const records = this.#records(pool);
    const record = await records.read(ref.key);
    await this.#root.confirm(pool);
    if (!record) return { done: true };
    requireOwner(record, ownerUID);
    const { disk, scan } = await this.#requireDisk(pool, record);
    requireUnused(record.path, await scan.usageOf(disk));
    if (record.state !== 'destroying') {
      // Whoever took the disk out of the pool may have put it to another use since.
      if (scan.entriesFor(record.diskID).length === 0) {
        const advice = 'Put the entry back to have it erased, or set deletionPolicy to Retain.';
        throw new StorageError('InUse', `No entry of the pool leads to ${record.path} any more. ${advice}`);
      }
      await records.markDestroying(record);
    }
    const { progress, wipe } = await eraseStep(disk, record, this.#config.wipe);
    if (!progress.done) {
      if (wipe) await records.write({ ...record, state: 'destroying', wipe });
      return progress;
    }
    if (isOwnLink(record.path)) await unlink(this.#root.files, record.path);
    await records.remove(ref.key);
    return progress;
  }

  /** No disk of this pool is taken while `work` runs. */
  #withScan<Result>(
    pool: OpenPool,
    work: (scan: EntryScan, known: DiscoveryRecords) => Promise<Result>,
  ): Promise<Result> {
    return this.#host.state.allocations.run(pool.identity, async () => {
      const known = await this.#records(pool).list();
      await this.#root.confirm(pool);
      this.#host.state.diskOwners.update(pool.path, known.records);
      return work(await EntryScan.take(this.#root.files, pool), known);
    });
  }

  async #requireDisk(pool: OpenPool, record: DiscoveryRecord) {
    const scan = await EntryScan.take(this.#root.files, pool);
    const found = await scan.find(record);
    if ('problem' in found) throw new StorageError('PoolMissing', found.problem);
    return { ...found, scan };
  }

  #records({ identityDirectory, identity }: OpenPool): Records<DiscoveryRecord> {
    return new Records<DiscoveryRecord>(this.#root.files, discoveryRecordSchema, identityDirectory, identity);
  }
}

async function offeredDisk(
  scan: EntryScan,
  known: DiscoveryRecords,
  request: CreateRequest,
): Promise<{ name: string; disk: Disk }> {
  if (!request.disk) {
    throw new StorageError('Unsupported', 'A discovery pool makes no volumes on request. Claim one that it offers.');
  }
  const entry = scan.entries.find(({ name }) => name === request.disk);
  if (!entry) throw new StorageError('NotFound', `The pool's directory has no entry ${request.disk}.`);
  const { name, state, reason = '' } = await reportEntry(scan, entry, known);
  if (state !== 'Offered' || 'problem' in entry.probe)
    throw new StorageError('NoRoom', `${name} is not offered: ${reason}`);
  const { disk } = entry.probe;
  if (modeOf(disk) !== request.volumeMode) {
    throw new StorageError('Unsupported', `${name} can only be a ${modeOf(disk)} volume.`);
  }
  if (request.sizeBytes > disk.sizeBytes) throw new StorageError('NoRoom', `${name} has only ${disk.sizeBytes} bytes.`);
  return { name, disk };
}

async function describe(scan: EntryScan, record: DiscoveryRecord): Promise<StoredVolume> {
  const { poolIdentity, key, poolName, owner, state, sizeBytes, path, volumeMode } = record;
  const volume = { poolIdentity, key, poolName, owner, state, sizeBytes, path, volumeMode, sizeEnforced: true };
  const unseen = { holders: undefined, nestedMounts: [] };
  const found = await scan.find(record);
  if ('problem' in found)
    return { ...volume, ...unseen, active: true, unavailable: found.problem, unexamined: found.unexamined };
  const use = await scan.usageOf(found.disk).catch((error: unknown) => {
    if (error instanceof StorageError) return unseen;
    throw error;
  });
  return { ...volume, ...use, active: found.active };
}
