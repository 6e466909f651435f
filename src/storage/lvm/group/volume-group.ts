import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { batch } from '../../../concurrency/batch.ts';
import { StorageError, withFullStop } from '../../error.ts';
import { summarizeStderr, type Host } from '../../host/host.ts';
import { Upkeep } from '../disks/upkeep.ts';
import type { Exits } from './command-log.ts';
import { checkName, isTimeout, LvmCommands, type LvmOptions } from './command.ts';
import { CreationFailures } from './creation-failures.ts';
import { selecting } from './naming.ts';
import { classifyVolumes, heldProblem, type GroupListing, type OwnedVolume } from './ownership.ts';
import { GroupReader } from './reader.ts';
import type { LogicalVolume } from './report.ts';

const CONCURRENT_CHANGES = 4;
/** While changes are queued, a listing waits this long, so that it can confirm more of them. */
const GATHER_MS = 100;
/** A listing that was started ahead of a change is taken for its check only while it is this young. */
const FRESH_MS = 1000;
const BACKUP_FAILED = /Backup of volume group \S+ metadata failed/;

/** Holds space for a volume from the start of its `lvcreate` or `lvextend` until a listing shows it. */
export interface Reservation {
  sizeBytes: number;
  thinPool: string | undefined;
  /** What a thick volume takes from each disk, by its UUID. */
  shares?: ReadonlyMap<string, number>;
}

/** Says how a command for one or more volumes ended. */
export interface ChangeOutcome {
  volumes: OwnedVolume[];
  /** The listing that was taken after the command. */
  listing: GroupListing;
  failure?: StorageError;
}

interface ChangeOptions extends LvmOptions {
  /** The node whose mark this command replaces. No other command is run while another node holds the group. */
  takesOver?: string;
  /**
   * The command brings a new disk into the group. That loads no RAID array, so LVM need not be kept from the disks of
   * left-out legs. And it must see all devices, or its later listings would pass over the new one.
   */
  addsDisk?: boolean;
}

/** Runs the commands for one volume group. Every pool and backend that names the group shares it. */
export class VolumeGroup {
  static readonly #byHost = new WeakMap<Host, Map<string, VolumeGroup>>();
  readonly host: Host;
  readonly name: string;
  /** The reservations, by the key of their volume. */
  readonly reservations = new Map<string, Reservation>();
  /** The group and its thin pools are built and grown through this queue, one at a time. */
  readonly building = pLimit(1);
  /** For each command line, the function that adds a volume to that command's next run. */
  readonly batches = new Map<string, (volume: OwnedVolume) => Promise<ChangeOutcome>>();
  /** The last listing, or undefined if it failed. It shows each change that has succeeded. */
  latest: GroupListing | undefined;
  /** This is set while the last change that should have written LVM's backup file could not. */
  backupProblem: string | undefined;
  readonly reader: GroupReader;
  readonly creationFailures = new CreationFailures();
  /** The UUIDs of the LVs that the last full scan found mapped to a device that is gone. */
  stale = new Set<string>();
  readonly upkeep = new Upkeep();
  /** When each volume that has a wiping space last asked for it, by the volume's key. */
  readonly spacesWantedAt = new Map<string, number>();
  /** By the UUID of each base that a fence has ended: the chunks that it listed, and the count of its origin's writes then. */
  readonly lastChanges = new Map<string, { chunks: number[]; writes: string }>();
  readonly #commands: LvmCommands;
  readonly #changes = pLimit(CONCURRENT_CHANGES);
  /** Each `lvcreate` waits here first, so that a burst of them does not fill the queue of changes. */
  readonly #creations = pLimit(CONCURRENT_CHANGES);
  readonly #list = batch(async (waiting: (Exits | undefined)[]): Promise<GroupListing | undefined> => {
    if (this.#changes.pendingCount + this.#creations.pendingCount > 0) await sleep(GATHER_MS);
    const exits: Exits = [];
    const result = this.reader.read(this.latest, waiting.every(Boolean) ? exits : undefined);
    this.#lastRun = { startedAt: performance.now(), result, exits };
    let listing;
    try {
      return (listing = await result);
    } finally {
      this.latest = listing;
      for (const each of waiting) each?.push(...exits);
    }
  });
  #lastRun: { startedAt: number; result: Promise<unknown>; exits: Exits } | undefined;
  #awaitedListings = 0;
  #timeouts = 0;

  private constructor(host: Host, name: string) {
    this.host = host;
    this.name = checkName('volume group', name);
    this.#commands = new LvmCommands(host);
    this.reader = new GroupReader(host, this.#commands, this.name);
  }

  /** Returns the host's one instance for this name. It throws if the name is not valid. */
  static named(host: Host, name: string): VolumeGroup {
    const groups = this.#byHost.get(host) ?? new Map<string, VolumeGroup>();
    const group = groups.get(name) ?? new VolumeGroup(host, name);
    this.#byHost.set(host, groups.set(name, group));
    return group;
  }

  /** This message tells users that LVM does not see the group. */
  get absence(): string {
    return `LVM sees no volume group ${this.name}: it was never made, was renamed, or its disks are gone, filtered out or not in the devices file (see vgimportdevices).`;
  }

  /** Returns a listing that starts after this call, or undefined when LVM sees no such group. */
  list(exits?: Exits): Promise<GroupListing | undefined> {
    this.#awaitedListings++;
    return this.#list(exits).finally(() => this.#awaitedListings--);
  }

  /** Does the same as `read`, but makes do with a listing that has started since that `performance.now()`. */
  async readSince(time = Infinity, exits?: Exits): Promise<GroupListing> {
    const last = this.#lastRun;
    if (!last || last.startedAt < Math.max(time, performance.now() - FRESH_MS)) return this.read(exits);
    await last.result;
    if (exits) exits.push(...last.exits);
    else await Promise.all(last.exits);
    return this.latest ?? this.read(exits);
  }

  /** Does the same as `read`, but makes do with a listing of the last second. It is for steps that keep a pod down. */
  readRecent(): Promise<GroupListing> {
    return this.readSince(0);
  }

  /**
   * Enters into the last listing a change that LVM has reported as made. It does not while another listing is awaited,
   * as that may have begun before the change, and would then hide it. Nor does it if that listing shows the LV open,
   * as it may have been taken during our own `mkfs`, unless `fields` tells of that anew.
   */
  amend(uuid: string, fields: Partial<LogicalVolume>): GroupListing | undefined {
    if (!this.latest || this.#awaitedListings > 0) return undefined;
    if (fields.open ?? this.latest.volumes.some((lv) => lv.uuid === uuid && lv.open)) return undefined;
    const volumes = this.latest.volumes.map((lv) => (lv.uuid === uuid ? { ...lv, ...fields } : lv));
    return (this.latest = classifyVolumes({ ...this.latest, volumes }, this.latest));
  }

  /** Does the same as `list`, but throws when LVM sees no such group. */
  async read(exits?: Exits): Promise<GroupListing> {
    const listing = await this.list(exits);
    if (!listing) throw new StorageError('PoolMissing', this.absence);
    return listing;
  }

  /** Returns the last listing, and takes a new one only if that has failed. */
  async readUnlessKnown(): Promise<GroupListing> {
    return this.latest ?? this.read();
  }

  /** Runs an LVM command that only reads, for what a listing does not show, and returns its output. */
  async query(args: string[]): Promise<string> {
    return (await this.#commands.run(args, { devices: this.reader.survey?.devices, skipBackup: true })).stdout;
  }

  /** Runs `change`, and returns a listing taken after it. */
  async changeAndRead(args: string[], options?: ChangeOptions): Promise<GroupListing> {
    await this.change(args, options);
    return this.read();
  }

  /** Does the same with a command that is to act on these very LVs. */
  changeLVs(command: string[], lvs: LogicalVolume[], options?: ChangeOptions): Promise<GroupListing> {
    return this.changeAndRead([...command, ...selecting(this, lvs)], options);
  }

  /** Queues an LVM command that changes the group, and returns its output if it exits with 0. */
  change(args: string[], options: ChangeOptions = {}): Promise<string> {
    const run = this.#prepare(args, options);
    return args[0] === 'lvcreate' ? this.#creations(() => this.#changes(run)) : this.#changes(run);
  }

  /** Runs two changes with no other beside or between them, so that the second can take the extents that the first frees. */
  async changeTogether(first: string[], second: string[], options: ChangeOptions): Promise<void> {
    const steps = [this.#prepare(first, { skipBackup: true }), this.#prepare(second, options)];
    await this.alone(async () => {
      for (const step of steps) await step();
    });
  }

  /** Runs `work` while no change of the group runs. It must not wait for one. */
  async alone<T>(work: () => Promise<T>): Promise<T> {
    const ended = Promise.withResolvers<undefined>();
    const occupyPlace = () =>
      new Promise<void>((taken) => {
        void this.#changes(() => {
          taken();
          return ended.promise;
        });
      });
    await Promise.all(Array.from({ length: CONCURRENT_CHANGES }, occupyPlace));
    try {
      return await work();
    } finally {
      ended.resolve(undefined);
    }
  }

  /** Returns the function that runs a change when it has its turn. */
  #prepare(args: string[], { takesOver, addsDisk, ...options }: ChangeOptions): () => Promise<string> {
    const timeoutsBefore = this.#timeouts;
    return async () => {
      // Otherwise a queue behind a hung group would take one whole deadline for each command in it.
      if (this.#timeouts > timeoutsBefore) {
        throw new StorageError('CommandTimedOut', `${args[0] ?? ''} waited behind a command on ${this.name} that hung`);
      }
      const { heldBy } = this.reader;
      const held = heldProblem({ name: this.name, heldBy });
      if (held && heldBy !== takesOver) throw new StorageError('PoolMissing', held);
      try {
        const { stdout, stderr } = await this.#commands.run(args, {
          ...options,
          devices: addsDisk ? this.reader.survey?.devices : this.reader.devicesFor(args),
        });
        if (!options.skipBackup) this.backupProblem = backupProblem(this.name, stderr);
        return stdout;
      } catch (error) {
        if (isTimeout(error)) this.#timeouts++;
        throw error;
      }
    };
  }
}

/** LVM can exit with 0 when it has made a change and then failed to write its backup file. */
function backupProblem(name: string, stderr: string): string | undefined {
  if (!BACKUP_FAILED.test(stderr)) return undefined;
  return withFullStop(`LVM could not back up the metadata of volume group ${name}: ${summarizeStderr(stderr)}`);
}
