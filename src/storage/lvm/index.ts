import type {
  CreateRequest,
  DestroyProgress,
  HostCheck,
  ImportingBackend,
  ImportRequest,
  Inventory,
  Owner,
  PoolConfig,
  QueueHooks,
  StorageRef,
  StoredVolume,
} from '../backend.ts';
import { StorageError } from '../error.ts';
import type { Host } from '../host.ts';
import { nestedMountsByDevice, readMounts } from '../mounts.ts';
import { extend } from './allocate.ts';
import { capacity, type LvmPool } from './capacity.ts';
import { activate, retag } from './changes.ts';
import { checkName } from './command.ts';
import { create } from './create.ts';
import { destroyStep } from './destroy.ts';
import { describeHolders, devicePath } from './device.ts';
import { buildGroup, reportDisks } from './build-group.ts';
import { VolumeGroup } from './volume-group.ts';
import { failedChecks } from './host-checks.ts';
import { importVolume, undoImport } from './import.ts';
import {
  requireVolume,
  requireOwner,
  requireState,
  requireNoMissingDisks,
  suspendedProblem,
  type OwnedVolume,
} from './ownership.ts';
import { isSnapshot } from './tags.ts';
import { setUpThinPool } from './thin-pool.ts';

export { activateOwnedVolumes } from './activate-all.ts';
export { toolVersions } from './host-checks.ts';

const MOST_NAMES = 5;

/**
 * Makes each volume a logical volume of one volume group, and keeps its record in the LV's tags.
 */
export class LvmBackend implements ImportingBackend {
  readonly #host: Host;
  readonly #pool: LvmPool;

  constructor(host: Host, config: PoolConfig) {
    if (!config.lvm) {
      throw new StorageError('Unsupported', `pool ${config.name} is not an LVM pool`);
    }
    this.#host = host;
    this.#pool = { ...config, lvm: config.lvm };
  }

  /**
   * A bad name fails each call rather than the constructor, so that it is reported like any other
   * pool problem.
   */
  get #group(): VolumeGroup {
    const { volumeGroup, thin } = this.#pool.lvm;
    if (thin) checkName('thin pool', thin.name);
    return VolumeGroup.named(this.#host, volumeGroup);
  }

  async setUp(): Promise<void> {
    const group = this.#group;
    const { devices, thin } = this.#pool.lvm;
    await group.building(async () => {
      if (devices && !(await group.list())) await buildGroup(group, devices);
      const listing = thin && (await group.list());
      if (listing) await setUpThinPool(this.#pool, group, listing, thin.name);
    });
  }

  async inspect({ afterChange } = { afterChange: false }): Promise<Inventory> {
    const group = this.#group;
    const listing = (afterChange ? group.latest : undefined) ?? (await group.list());
    const disksOf = () => reportDisks(this.#host, this.#pool.lvm.devices ?? [], listing);
    if (!listing) return { present: false, problem: group.absence, disks: await disksOf() };
    const space = capacity(this.#pool, listing, group.reservations);
    const owned = [...listing.owned.values()];
    const holdersOf = await describeHolders(
      this.#host,
      owned.map(({ lv }) => lv),
    );
    const nested = nestedMountsByDevice(owned.some(({ lv }) => lv.open) ? await readMounts(this.#host) : []);
    const problem = [space.problem, group.backupProblem, ...volumeProblems(group.name, owned)]
      .filter(Boolean)
      .join('; ');
    return {
      present: true,
      identity: listing.uuid,
      ...space,
      ...(problem && { problem }),
      largestVolumeBytes: space.availableBytes,
      groupMetadata: listing.metadata,
      volumes: owned.map((volume) => this.#describe(volume, holdersOf(volume.lv), nested)),
      unreadable: listing.unreadable,
      disks: await disksOf(),
    };
  }

  async failedChecks(): Promise<HostCheck[]> {
    checkName('volume group', this.#pool.lvm.volumeGroup);
    return failedChecks(this.#host, this.#pool);
  }

  async create(request: CreateRequest): Promise<void> {
    await create(this.#pool, this.#group, request);
  }

  async importVolume(request: ImportRequest): Promise<void> {
    await importVolume(this.#pool, this.#group, request);
  }

  async undoImport(ref: StorageRef, ownerUID: string): Promise<void> {
    await undoImport(this.#group, ref, ownerUID);
  }

  async activate(ref: StorageRef): Promise<void> {
    const volume = requireVolume(await this.#group.read(), ref);
    if (!isSnapshot(volume.record)) await activate(this.#group, volume);
  }

  async grow(ref: StorageRef, ownerUID: string, sizeBytes: number): Promise<void> {
    const listing = await this.#group.read();
    const volume = requireVolume(listing, ref);
    requireOwner(volume, ownerUID);
    requireState(volume, 'ready');
    if (isSnapshot(volume.record)) throw new StorageError('Unsupported', 'a snapshot cannot grow');
    await extend({ pool: this.#pool, group: this.#group, listing }, volume, sizeBytes);
  }

  async changeOwner(ref: StorageRef, formerUID: string, owner: Owner): Promise<void> {
    const listing = await this.#group.read();
    const volume = requireVolume(listing, ref);
    if (volume.record.owner.uid !== owner.uid) requireOwner(volume, formerUID);
    requireState(volume, 'ready');
    requireNoMissingDisks(listing);
    if (isSnapshot(volume.record) !== isSnapshot({ owner })) {
      throw new StorageError('Unsupported', 'a snapshot cannot be attached as a volume, nor a volume as a snapshot');
    }
    await retag(this.#group, volume, { owner, poolName: this.#pool.name });
  }

  async destroyStep(ref: StorageRef, ownerUID: string, hooks?: QueueHooks): Promise<DestroyProgress> {
    return destroyStep(this.#group, { ref, ownerUID, method: this.#pool.wipe }, hooks);
  }

  #describe({ lv, record }: OwnedVolume, holders: string[], nested: Map<string, string[]>): StoredVolume {
    const { poolIdentity, key, poolName, owner, state, volumeMode, fsType, importedName } = record;
    const { metadataOnly } = this.#host.options;
    return {
      ...{ poolIdentity, key, poolName, owner, state, volumeMode, ...(fsType && { fsType }) },
      ...(importedName && { importedName }),
      sizeBytes: lv.sizeBytes,
      path: devicePath(this.#group, lv),
      active: lv.active || metadataOnly || isSnapshot(record),
      sizeEnforced: true,
      holders: metadataOnly || lv.open === undefined ? undefined : holders,
      nestedMounts: nested.get(lv.device) ?? [],
      ...(lv.missingData && { unavailable: `A disk that holds part of ${lv.name} is missing.` }),
      ...(lv.suspended && { suspended: suspendedProblem(this.#group.name, lv) }),
    };
  }
}

/** Names the volumes that need an administrator although their data is all there. */
function volumeProblems(groupName: string, volumes: OwnedVolume[]): string[] {
  const naming = (state: string, found: OwnedVolume[]) => {
    const names = found.slice(0, MOST_NAMES).map(({ lv }) => `${groupName}/${lv.name}`);
    const more = found.length > MOST_NAMES ? ` and ${found.length - MOST_NAMES} more` : '';
    return found.length > 0 ? [`${state}: ${names.join(', ')}${more}`] : [];
  };
  const degraded = volumes.filter(({ lv }) => lv.health === 'p' && !lv.missingData);
  const suspended = volumes.filter(({ lv }) => lv.suspended);
  return [...naming('working with a RAID leg missing', degraded), ...naming('suspended', suspended)];
}
