import { StorageError } from '../../error.ts';
import { blockDeviceAt } from '../../host/devices.ts';
import { settingsOf, summarizeStderr, type CommandResult, type Host } from '../../host/host.ts';
import { examineLegs, trustedDisks } from '../raid/standing.ts';
import { BlockCounts } from '../thin/block-counts.ts';
import type { Exits } from './command-log.ts';
import type { LvmCommands } from './command.ts';
import { DiskNames } from './disk-names.ts';
import { classifyVolumes, type GroupListing } from './ownership.ts';
import { newRowReaders, parseReport, REPORT_ARGUMENTS, type GroupReport, type PhysicalVolume } from './report.ts';
import { NODE_TAG, retiredAsTag, VACATED_TAG, valuesOf } from './tags.ts';
import { surveyDevices, tenantDevicesAmong, type Survey } from './tenants.ts';

/** Lists the volume group of one name, and keeps LVM from taking another group for it. */
export class GroupReader {
  /** The UUID that the group was last known to have. */
  knownUUID: string | undefined;
  /** This is set while LVM must be kept from some devices. Changes of the group obey it too. */
  survey: Survey | undefined;
  /** The other node whose mark the last good listing showed. */
  heldBy: string | undefined;
  readonly diskNames: DiskNames;
  readonly blockCounts = new BlockCounts();
  /** This is set while a change must not find a RAID leg that the last good listing left out. */
  #trustedDisks: string[] | undefined;
  readonly #rowReaders = newRowReaders();
  readonly #host: Host;
  readonly #commands: LvmCommands;
  readonly #name: string;

  constructor(host: Host, commands: LvmCommands, name: string) {
    this.#host = host;
    this.#commands = commands;
    this.#name = name;
    this.diskNames = new DiskNames(host);
  }

  /** Returns undefined when LVM sees no such group. Calls must not overlap. */
  async read(previous: GroupListing | undefined, exits?: Exits): Promise<GroupListing | undefined> {
    if (this.survey) this.survey = await this.#surveyDevices();
    let { report, result } = await this.#runReport(exits);
    if (!this.survey && (await this.#mayBeDisturbed(report, result))) {
      this.survey = await this.#surveyDevices().catch((error: unknown) => {
        // When both fail, the listing's own error says more.
        if (report) throw error;
        return undefined;
      });
      if (this.survey) ({ report, result } = await this.#runReport());
    }
    if (report) return this.#describe(report, result, previous);
    if (!this.#isAbsent(result) || this.survey?.isComplete === false) throw this.#failure(result);
    this.heldBy = undefined;
    this.#trustedDisks = undefined;
    return undefined;
  }

  /** Returns the devices that a change with these arguments may see, or undefined if it may see all. */
  devicesFor(args: string[]): string[] | undefined {
    if (!this.#trustedDisks) return this.survey?.devices;
    return [...this.#trustedDisks, ...args.filter((argument) => argument.startsWith('/dev/'))];
  }

  /**
   * Returns the disks of the group that a UUID or a path stands for. A missing disk goes by its last name, which it
   * keeps ahead of whatever has taken its slot. A path that is being retired never passes on to another disk.
   */
  async disksNamed(device: string, { physicalVolumes, tags }: GroupReport): Promise<PhysicalVolume[]> {
    const [first] = valuesOf(tags, retiredAsTag(device));
    if (first) return physicalVolumes.filter(({ uuid }) => uuid === first);
    const known = physicalVolumes.filter(
      ({ uuid, present }) => uuid === device || (!present && this.diskNames.nameOf(uuid) === device),
    );
    const number = known.length === 0 && device.startsWith('/') && (await blockDeviceAt(this.#host.file(device)));
    if (!number) return known;
    const numbers = await Promise.all(physicalVolumes.map(({ path }) => blockDeviceAt(this.#host.file(path))));
    return physicalVolumes.filter((_, index) => numbers[index] === number);
  }

  async #runReport(exits?: Exits) {
    const options = { skipBackup: true, expectedCodes: [5], devices: this.survey?.devices, exits };
    const result = await this.#commands.run(['fullreport', ...REPORT_ARGUMENTS, this.#name], options);
    return { result, report: result.code === 0 ? parseReport(result.stdout, this.#rowReaders) : undefined };
  }

  /** Says whether a device that is not the pool's may have had a part in LVM's answer. */
  async #mayBeDisturbed(report: GroupReport | undefined, result: CommandResult): Promise<boolean> {
    if (!report) return !this.#isAbsent(result);
    const paths = report.physicalVolumes.map(({ path }) => path).filter((path) => path.startsWith('/'));
    return result.stderr.includes('/dev/') || (await tenantDevicesAmong(this.#host, paths)).length > 0;
  }

  #surveyDevices(): Promise<Survey | undefined> {
    return surveyDevices(this.#host, this.#commands, { name: this.#name, knownUUID: this.knownUUID });
  }

  async #describe(report: GroupReport, { stderr }: CommandResult, previous?: GroupListing): Promise<GroupListing> {
    await this.diskNames.learn(report);
    this.knownUUID = report.uuid;
    for (const disk of report.physicalVolumes) disk.vacated = report.tags.includes(VACATED_TAG + disk.uuid);
    const { retire } = settingsOf(this.#host, this.#name);
    for (const device of retire) for (const disk of await this.disksNamed(device, report)) disk.retiring = true;
    // Two nodes that mark the group at the same moment both yield to the first of their names.
    const [holder] = valuesOf(report.tags, NODE_TAG);
    this.heldBy = holder === this.#host.options.nodeName ? undefined : holder;
    const missing = report.physicalVolumes.filter((disk) => disk.missing);
    const missingNames = missing.map(({ uuid }) => this.diskNames.nameOf(uuid, stderr));
    await examineLegs(this.#host, report, (uuid) => this.diskNames.nameOf(uuid, stderr));
    this.#trustedDisks = trustedDisks(report);
    return { ...classifyVolumes(report, previous), heldBy: this.heldBy, missingNames, blockCounts: this.blockCounts };
  }

  #isAbsent({ stderr }: CommandResult): boolean {
    return stderr.includes(`Volume group "${this.#name}" not found`);
  }

  #failure({ stderr }: CommandResult): StorageError {
    // LVM's own advice is vgrename, which would write to a disk that may be somebody else's.
    const message = stderr.includes('Multiple VGs found')
      ? `Several volume groups are named ${this.#name}, and none is known to be the pool's. Find their disks with ` +
        `pvs -o +vg_uuid, and hide the others with global_filter in lvm.conf.`
      : `LVM cannot list volume group ${this.#name}: ${summarizeStderr(stderr)}`;
    return new StorageError('CommandFailed', message);
  }
}
