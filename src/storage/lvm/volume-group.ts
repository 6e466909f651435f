import pLimit from 'p-limit';
import { StorageError } from '../error.ts';
import { summarizeStderr, type Host } from '../host.ts';
import { batch } from '../../concurrency/batch.ts';
import type { ChangeOutcome } from './changes.ts';
import { checkName, isTimeout, LvmCommands, type LvmOptions } from './command.ts';
import { classifyVolumes, type GroupListing, type OwnedVolume } from './ownership.ts';
import { parseReport, REPORT_ARGUMENTS } from './report.ts';

const CONCURRENT_CHANGES = 4;
const BACKUP_FAILED = /Backup of volume group \S+ metadata failed/;

/**
 * Holds space for a volume from the start of its `lvcreate` or `lvextend` until a listing shows it.
 */
export interface Reservation {
  sizeBytes: number;
  thinPool: string | undefined;
}

/**
 * Runs the commands for one volume group. Every pool and backend that names the group shares it.
 */
export class VolumeGroup {
  readonly host: Host;
  readonly name: string;
  /** The reservations, by the key of their volume. */
  readonly reservations = new Map<string, Reservation>();
  /** The group and its thin pools are built through this queue, one at a time. */
  readonly building = pLimit(1);
  /** For each command line, the function that adds a volume to that command's next run. */
  readonly batches = new Map<string, (volume: OwnedVolume) => Promise<ChangeOutcome>>();
  /** The last listing, or undefined if it failed. Each change that succeeds ends with a listing. */
  latest: GroupListing | undefined;
  /** This is set while the last change that should have written LVM's backup file could not. */
  backupProblem: string | undefined;
  readonly #commands: LvmCommands;
  readonly #changes = pLimit(CONCURRENT_CHANGES);
  /**
   * Each `lvcreate` waits here first, so that a burst of them does not fill the queue of changes.
   */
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

  /** Returns the host's one instance for this name. It throws if the name is not valid. */
  static named(host: Host, name: string): VolumeGroup {
    const group = host.state.volumeGroups.get(name) ?? new VolumeGroup(host, name);
    host.state.volumeGroups.set(name, group);
    return group;
  }

  /** This message tells users that LVM does not see the group. */
  get absence(): string {
    return `LVM sees no volume group ${this.name}: it was never made, was renamed, or its disks are gone or filtered out`;
  }

  /** Returns a listing that starts after this call, or undefined when LVM sees no such group. */
  list(): Promise<GroupListing | undefined> {
    return this.#list();
  }

  /** Does the same as `list`, but throws when LVM sees no such group. */
  async read(): Promise<GroupListing> {
    const listing = await this.list();
    if (!listing) throw new StorageError('PoolMissing', this.absence);
    return listing;
  }

  /** Queues an LVM command that changes the group, and throws unless it exits with 0. */
  change(args: string[], options?: LvmOptions): Promise<void> {
    const timeoutsBefore = this.#timeouts;
    const run = async () => {
      // Otherwise a queue behind a hung group would take one whole deadline for each command in it.
      if (this.#timeouts > timeoutsBefore) {
        throw new StorageError('CommandTimedOut', `${args[0] ?? ''} waited behind a command on ${this.name} that hung`);
      }
      try {
        const { stderr } = await this.#commands.run(args, options);
        if (!options?.skipBackup) this.backupProblem = backupProblem(this.name, stderr);
      } catch (error) {
        if (isTimeout(error)) this.#timeouts++;
        throw error;
      }
    };
    return args[0] === 'lvcreate' ? this.#creations(() => this.#changes(run)) : this.#changes(run);
  }

  async #runListing(): Promise<GroupListing | undefined> {
    const args = ['fullreport', ...REPORT_ARGUMENTS, this.name];
    const options = { skipBackup: true, expectedCodes: [5] };
    const { code, stdout, stderr } = await this.#commands.run(args, options);
    if (code === 0) return classifyVolumes(parseReport(stdout), this.latest);
    if (stderr.includes(`Volume group "${this.name}" not found`)) return undefined;
    const detail = summarizeStderr(stderr);
    throw new StorageError('CommandFailed', `cannot list volume group ${this.name}: ${detail}`);
  }
}

/** LVM can exit with 0 when it has made a change and then failed to write its backup file. */
function backupProblem(name: string, stderr: string): string | undefined {
  if (!BACKUP_FAILED.test(stderr)) return undefined;
  return `LVM could not back up the metadata of volume group ${name}: ${summarizeStderr(stderr)}`;
}
