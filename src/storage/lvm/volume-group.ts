import pLimit from 'p-limit';
import { StorageError } from '../error.ts';
import type { Host } from '../host.ts';
import { batch } from '../../concurrency/batch.ts';
import { checkName, isTimeout, LvmCommands, type LvmOptions } from './command.ts';
import { classifyVolumes, type GroupListing, type OwnedVolume } from './ownership.ts';
import { parseReport, REPORT_ARGUMENTS } from './report.ts';

const CONCURRENT_CHANGES = 4;
const END_OF_REPORT = '\n  }\n';

/** Space promised to a volume whose `lvcreate` or `lvextend` no listing has shown yet. */
export interface Reservation {
  sizeBytes: number;
  thinPool: string | undefined;
}

/** The way to one volume group, shared by every pool and backend that names it. */
export class VolumeGroup {
  readonly host: Host;
  readonly name: string;
  /** By key. */
  readonly reservations = new Map<string, Reservation>();
  /** Runs the building of the group and of its thin pools one at a time. */
  readonly building = pLimit(1);
  /** The last listing, unless it failed. Each change that succeeds ends with one. */
  latest: GroupListing | undefined;
  /** By command: the function that adds a volume to that command's next run. */
  readonly batches = new Map<string, (volume: OwnedVolume) => Promise<unknown>>();
  readonly #commands: LvmCommands;
  readonly #changes = pLimit(CONCURRENT_CHANGES);
  /** New volumes queue apart, so that those already begun, and deletions, need not wait for a whole burst. */
  readonly #creations = pLimit(CONCURRENT_CHANGES);
  readonly #list = batch(async (): Promise<GroupListing | undefined> => {
    let listing;
    try {
      return (listing = await this.#runListing());
    } finally {
      this.latest = listing;
    }
  });
  #timeouts = 0;

  private constructor(host: Host, name: string) {
    this.host = host;
    this.name = checkName('volume group', name);
    this.#commands = new LvmCommands(host);
  }

  static named(host: Host, name: string): VolumeGroup {
    const group = host.state.volumeGroups.get(name) ?? new VolumeGroup(host, name);
    host.state.volumeGroups.set(name, group);
    return group;
  }

  get absence(): string {
    return `LVM sees no volume group ${this.name}: it was never made, was renamed, or its disks are gone or filtered out`;
  }

  /** A listing that starts after this call, or undefined when LVM sees no such group. */
  list(): Promise<GroupListing | undefined> {
    return this.#list();
  }

  async read(): Promise<GroupListing> {
    const listing = await this.list();
    if (!listing) throw new StorageError('PoolMissing', this.absence);
    return listing;
  }

  change(args: string[], options?: LvmOptions): Promise<unknown> {
    const timeoutsBefore = this.#timeouts;
    const run = async () => {
      // Otherwise a queue behind a hung group would take one whole deadline for each command in it.
      if (this.#timeouts > timeoutsBefore) {
        throw new StorageError('CommandTimedOut', `${args[0] ?? ''} waited behind a command on ${this.name} that hung`);
      }
      try {
        return await this.#commands.run(args, options);
      } catch (error) {
        if (isTimeout(error)) this.#timeouts++;
        throw error;
      }
    };
    return args[0] === 'lvcreate' ? this.#creations(() => this.#changes(run)) : this.#changes(run);
  }

  async #runListing(): Promise<GroupListing | undefined> {
    const early: { listing?: GroupListing } = {};
    // LVM idles for tens of milliseconds after its last line. A report that adds up needs no exit code.
    const isComplete = (stdout: string, latest: string) => {
      try {
        // Looking at all of a long report for each piece would copy it each time.
        if (latest.endsWith(END_OF_REPORT)) early.listing = classifyVolumes(parseReport(stdout), this.latest);
      } catch {
        // The exit code will tell more.
      }
      return early.listing !== undefined;
    };
    const args = ['fullreport', ...REPORT_ARGUMENTS, this.name];
    const { code, stdout, stderr } = await this.#commands.run(args, {
      isComplete,
      skipBackup: true,
      expectedCodes: [5],
    });
    if (code === 0) return early.listing ?? classifyVolumes(parseReport(stdout), this.latest);
    if (stderr.includes(`Volume group "${this.name}" not found`)) return undefined;
    const detail = stderr.trim().replace(/\s+/g, ' ').slice(-1000);
    throw new StorageError('CommandFailed', `cannot list volume group ${this.name}: ${detail}`);
  }
}
