import type { MemberReport, PoolReport } from '../../api/local-node.ts';
import { locationOf, type LocalPool } from '../../api/local-pool.ts';
import { describeBytes, toBytes, toQuantity } from '../../api/quantity.ts';
import { batch } from '../../concurrency/batch.ts';
import { Turns } from '../../concurrency/slices.ts';
import { sameJSON } from '../../kube/changes.ts';
import { messageOf } from '../../kube/errors.ts';
import type { Backend, HostCheck } from '../../storage/backend.ts';
import type { Capabilities } from '../../storage/capabilities.ts';
import type { PoolConfig } from '../../storage/config.ts';
import { withFullStop } from '../../storage/error.ts';
import type { Host } from '../../storage/host/host.ts';
import type { FilesystemUsage } from '../../storage/host/tasks/directories.ts';
import { createBackend } from '../../storage/index.ts';
import type { Inventory, Member, PoolAbsent, PoolPresent, StoredVolume } from '../../storage/inventory.ts';
import { configOf } from './config.ts';

/** The outcome of reading the disks. After a failure the last good inventory is dropped, since it may be outdated. */
export type Reading = Inventory | { present: undefined; problem: string };

const MIB = 2 ** 20;
const TOLERATED_COUNT_FAILURES = 3;
const HOST_CHECK_INTERVAL_MS = 10 * 60_000;

const sentenceOf = (error: unknown) => withFullStop(messageOf(error));

/** Returns the storage that a reading shows. A failed reading shows none, which does not prove that there is none. */
export function volumesOf(reading: Reading): StoredVolume[] {
  return reading.present ? reading.volumes : [];
}

/** One LocalPool on this node: its backend, and what was last read from its disks. */
export class Pool {
  resource: LocalPool;
  reading: Reading = { present: undefined, problem: 'The disks have not been read yet.' };
  /** The identity last seen, which stays while the disks are away. */
  identity: string | undefined;
  /** The disks of its volume group as last seen. These too stay while the disks are away. */
  groupDisks: string[] | undefined;
  members: MemberReport[] | undefined;
  /** The group's sequence number at the last scan. Reporting each change would double the LocalNode's writes. */
  scanned: { identity: string; sequence: number } | undefined;
  /** The generation of its spec that the last scan went by, if that names disks of this node. */
  scannedGeneration: number | undefined;
  lastGoodReadingAt = Date.now();
  setUpProblem: string | undefined;
  /** What has failed in the last round of care for its disks. */
  upkeepProblem: string | undefined;
  /** How often in a row the blocks of its thin pool could not be counted, and why not. */
  countFailures: { times: number; message: string } | undefined;
  /** By the key of each mounted volume: how full it was when last measured. */
  readonly usage = new Map<string, FilesystemUsage & { hostMount?: string }>();
  /** By the key of each directory volume: what its last walk found, and when the next is due. */
  readonly treeSizes = new Map<string, { bytes: number | undefined; dueAt: number }>();

  readonly #host: Host;
  readonly #knownDisks: PoolConfig['knownDisks'];
  readonly #update: () => Promise<Reading>;
  #failedChecks: HostCheck[] = [];
  #mustRead = false;
  #configured?: { config: PoolConfig; backend: Backend };
  #checkedAt = 0;

  constructor(
    host: Host,
    resource: LocalPool,
    lastReport: PoolReport | undefined,
    onReading: (previous: Reading) => void,
  ) {
    this.#host = host;
    this.resource = resource;
    this.identity = lastReport?.location === locationOf(resource) ? lastReport.identity : undefined;
    this.groupDisks = this.identity ? lastReport?.group?.disks : undefined;
    this.members = this.identity ? lastReport?.group?.members : undefined;
    this.#knownDisks = this.members?.map(({ uuid, name }) => ({ uuid, name }));
    const read = batch(async () => {
      const previous = this.reading;
      this.reading = await this.#read();
      onReading(previous);
      return this.reading;
    });
    // Thousands of volumes may be waiting for one reading, and each then searches it.
    const turns = new Turns();
    this.#update = () => read().finally(() => turns.next());
  }

  get name(): string {
    return this.resource.metadata.name;
  }

  get backend(): Backend {
    const knownIdentity = this.resource.status?.identity ?? this.identity;
    const config = {
      ...configOf(this.resource, this.#host.options.nodeName),
      knownIdentity,
      knownDisks: this.#knownDisks,
    };
    if (!this.#configured || !sameJSON(config, this.#configured.config)) {
      this.#configured = { config, backend: createBackend(this.#host, config) };
    }
    return this.#configured.backend;
  }

  get failedChecks(): HostCheck[] {
    const { times = 0, message = '' } = this.countFailures ?? {};
    if (times < TOLERATED_COUNT_FAILURES) return this.#failedChecks;
    const effect = 'The blocks of the thin pool cannot be counted, so snapshots book more than they keep.';
    return [...this.#failedChecks, { name: 'thin_ls', message: `${effect} ${withFullStop(message)}` }];
  }

  get capabilities(): Capabilities {
    return this.backend.capabilities;
  }

  /** Returns a reading that begins after the call. */
  refresh(): Promise<Reading> {
    this.#mustRead = true;
    return this.#update();
  }

  /** Changes the disks, and brings the reading up to date whether or not that worked. */
  async change<T>(work: (backend: Backend) => Promise<T>): Promise<T> {
    try {
      return await work(this.backend);
    } catch (error) {
      this.#mustRead = true;
      throw error;
    } finally {
      await this.#update();
    }
  }

  async setUp(): Promise<void> {
    this.setUpProblem = await this.backend.setUp().then(() => undefined, sentenceOf);
  }

  /** Takes the next steps in the care of its disks, and says whether work is under way there. */
  async maintain(): Promise<boolean> {
    const { maintenance } = this.capabilities;
    if (!maintenance) return false;
    const { changed, busy, problems } = await maintenance.maintain();
    this.upkeepProblem = problems.join(' ') || undefined;
    if (changed) await this.refresh();
    return busy;
  }

  /** Counts the blocks of its thin pool if that may lower the booking, and returns whether it did. */
  async countBlocks(): Promise<boolean> {
    const hasCounted = (await this.capabilities.thinPool?.countBlocks()) ?? false;
    if (hasCounted) await this.#update();
    return hasCounted;
  }

  async checkHost(): Promise<void> {
    if (this.#failedChecks.length === 0 && Date.now() - this.#checkedAt < HOST_CHECK_INTERVAL_MS) return;
    this.#checkedAt = Date.now();
    this.#failedChecks = await this.backend
      .failedChecks()
      .catch((error: unknown) => [{ name: 'Checks', message: sentenceOf(error) }]);
  }

  async #read(): Promise<Reading> {
    const afterChange = !this.#mustRead;
    this.#mustRead = false;
    try {
      const inventory = await this.backend.inspect({ afterChange });
      this.lastGoodReadingAt = Date.now();
      if (!inventory.present) return this.#withLastDisks(inventory);
      this.identity = inventory.identity;
      this.members = inventory.group?.members.map(describeMember);
      this.groupDisks = this.members?.map(({ name }) => name);
      return this.#withReserveProblem(inventory);
    } catch (error) {
      return { present: undefined, problem: `The disks could not be read. ${sentenceOf(error)}` };
    }
  }

  #withLastDisks(absent: PoolAbsent): PoolAbsent {
    if (!this.groupDisks) return absent;
    return { ...absent, problem: `${absent.problem} It was last seen on ${this.groupDisks.join(', ')}.` };
  }

  #withReserveProblem(inventory: PoolPresent): PoolPresent {
    const { reserve, discovery } = this.resource.spec;
    if (discovery || inventory.problem || toBytes(reserve) < inventory.sizeBytes) return inventory;
    const problem = `The reserve of ${reserve} takes all of the pool's ${describeBytes(inventory.sizeBytes)}. Lower it.`;
    return { ...inventory, problem, full: true };
  }
}

function describeMember(member: Member): MemberReport {
  const { sizeBytes, usedBytes, movedBytes, unusedBytes, obstacle, isBeingWiped, ...rest } = member;
  const optional = (bytes = 0) => (bytes >= MIB ? toQuantity(bytes - (bytes % MIB)) : undefined);
  return {
    ...rest,
    size: toQuantity(sizeBytes),
    used: toQuantity(usedBytes),
    moved: optional(movedBytes),
    unused: optional(unusedBytes),
    message: isBeingWiped
      ? 'Data was moved off it, so it takes no volume until its free space has been zeroed.'
      : obstacle,
  };
}
