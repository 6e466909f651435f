import { constants, open } from 'node:fs/promises';
import type { Backend, BlankRequest, CreateRequest, DestroyProgress, HostCheck, QueueHooks } from '../backend.ts';
import type { Capabilities, OpenData } from '../capabilities.ts';
import type { PoolConfig } from '../config.ts';
import { StorageError } from '../error.ts';
import type { HostFiles } from '../host/files.ts';
import type { Host } from '../host/host.ts';
import { MountIndex, requireUnused } from '../host/mount-index.ts';
import type { Inventory, OwnedRef, Owner, StorageRef } from '../inventory.ts';
import { newMeta, type DirectoryMeta } from '../pool-root/format.ts';
import { requireOwner } from '../pool-root/meta-files.ts';
import { PoolRoot } from '../pool-root/root.ts';
import { dataPath, exists, liftFence, ownPath, raiseFence, type DirectoryPool, type OpenVolume } from './fence.ts';
import { availableBytes, describeVolumes, whyReadOnly } from './inventory.ts';
import { hasProjectQuota, missingTools, Quota } from './quota.ts';

/** Any user of a pod can write to it; the directory above keeps the host's users out. */
const VOLUME_MODE = 0o777;

/** Makes each volume a directory PATH/IDENTITY/KEY, with its meta file in PATH/IDENTITY/KEY.json. */
export class DirectoryBackend implements Backend {
  readonly #config: PoolConfig;
  readonly #root: PoolRoot<'directory'>;
  readonly #files: HostFiles;

  readonly capabilities = {
    moves: {
      dataKind: 'Tree',
      // A directory's fence runs no command, so there is no time to save.
      beginFence: () => Promise.resolve(),
      raiseFence: async (ref) => raiseFence(await this.#openVolume(ref, 'ready')),
      liftFence: async (ref) => liftFence(await this.#openVolume(ref, 'ready')),
      markMoved: async (ref) => updateMeta(await this.#openVolume(ref, 'ready'), { moved: true }),
      openOutgoing: async (ref) => openTop(await this.#openVolume(ref, 'ready')),
      openIncoming: async (ref) => openIncoming(await this.#openVolume(ref, 'incoming')),
      finishIncoming: async (ref) => updateMeta(await this.#openVolume(ref, 'incoming'), { state: 'ready' }),
    },
  } satisfies Capabilities;

  constructor(host: Host, config: PoolConfig) {
    this.#config = config;
    this.#root = new PoolRoot(host, 'directory', config.directory?.path ?? '', config.knownIdentity);
    this.#files = this.#root.files;
  }

  setUp(): Promise<void> {
    return this.#root.setUp();
  }

  async inspect(): Promise<Inventory> {
    const pool = await this.#root.find();
    if ('problem' in pool) return { present: false, problem: pool.problem, disks: [] };
    const listing = await pool.metaFiles.list();
    const found = await describeVolumes(pool, listing, this.#config.directory?.shared ?? false);
    if (!found) return this.inspect();
    const space = await this.#files.space(pool.path);
    await this.#root.confirm(pool);
    const problem = whyReadOnly(pool);
    const available = problem ? 0 : availableBytes(space, listing.metas, this.#config.reserveBytes);
    return {
      present: true,
      identity: pool.identity,
      sizeBytes: space.totalBytes,
      availableBytes: available,
      largestVolumeBytes: available,
      ...(problem && { problem }),
      ...found,
      disks: [],
    };
  }

  async failedChecks(): Promise<HostCheck[]> {
    const pool = await this.#root.find();
    if ('problem' in pool) return [];
    const missing = hasProjectQuota(pool.mount) ? await missingTools(this.#files.host) : [];
    const quotaChecks = missing.map((name) => ({
      name,
      message: `${pool.path} has project quotas, but sizes are not enforced without ${name}. Install xfsprogs.`,
    }));
    return [...quotaChecks, ...(await this.#root.kubeletCheck())];
  }

  async create(request: CreateRequest): Promise<void> {
    if (request.kind === 'Clone' || request.kind === 'Snapshot' || request.kind === 'Temporary')
      throw new StorageError('Unsupported', 'A directory pool cannot clone or snapshot. Use a thin LVM pool.');
    if (request.kind === 'Disk') throw new StorageError('Unsupported', 'Only a discovery pool gives out whole disks.');
    if (request.volumeMode === 'Block')
      throw new StorageError('Unsupported', 'A directory pool has no Block volumes. Use an LVM or discovery pool.');
    const pool = await this.#root.open(request);
    const existing = await pool.metaFiles.readForCreate(request);
    if (existing?.state === 'ready') return;
    const quota = await Quota.ifUsable(this.#files, pool.mount);
    const meta = existing ?? (await this.#allocate(pool, request, await quota?.unusedProjectID()));
    if (meta.incoming) return;
    await makeDirectory({ pool, meta }, quota);
    await pool.metaFiles.write({ ...meta, state: 'ready' });
  }

  async activate(ref: StorageRef): Promise<void> {
    const pool = await this.#root.open(ref);
    await pool.metaFiles.readReady(ref.key);
    await requireDirectory(pool, ownPath(pool, ref));
  }

  async grow(ref: StorageRef, ownerUID: string, sizeBytes: number): Promise<void> {
    const pool = await this.#root.open(ref);
    const meta = await pool.metaFiles.readReady(ref.key);
    requireOwner(meta, ownerUID);
    if (sizeBytes <= meta.sizeBytes) return;
    const path = ownPath(pool, ref);
    await requireDirectory(pool, path);
    await this.#withRoom(pool, sizeBytes - meta.sizeBytes, async () => {
      // The quota is raised first, because growth is not retried once the meta file has the new size.
      if (meta.projectID && hasProjectQuota(pool.mount)) {
        await new Quota(this.#files, pool.mount).limit(path, meta.projectID, sizeBytes);
      }
      await pool.metaFiles.write({ ...meta, sizeBytes });
    });
  }

  async changeOwner(ref: StorageRef, formerUID: string, owner: Owner): Promise<void> {
    await (await this.#root.open(ref)).metaFiles.changeOwner(ref, formerUID, owner, this.#config.name);
  }

  async destroyStep(ref: StorageRef, ownerUID: string, hooks?: QueueHooks): Promise<DestroyProgress> {
    const pool = await this.#root.open(ref);
    return this.#files.host.state.ioLimits.wipe(pool.mount.device, hooks, async (waited) =>
      this.#cleanStep(waited ? await this.#root.open(ref) : pool, ref, ownerUID),
    );
  }

  async #cleanStep(pool: DirectoryPool, ref: StorageRef, ownerUID: string): Promise<DestroyProgress> {
    const meta = await pool.metaFiles.read(ref.key);
    const path = meta ? await dataPath(pool, meta) : ownPath(pool, ref);
    const isThere = await exists(pool, path);
    await this.#root.confirm(pool);
    if (!meta && isThere) {
      throw new StorageError('NotOwner', `${path} has no meta file, so its owner is unknown`);
    }
    if (!meta) return { done: true };
    requireOwner(meta, ownerUID);
    requireUnused(path, (await MountIndex.withKubelet(this.#files.host, pool.mounts)).of(pool.mount, path));
    if (isThere) await requireDirectory(pool, path);
    if (meta.state !== 'destroying') await pool.metaFiles.markDestroying(meta);
    if (meta.projectID) {
      await (await Quota.ifUsable(this.#files, pool.mount))?.lift(meta.projectID);
    }
    if (isThere) {
      const { empty, removedBytes } = await this.#files.cleanStep(path, pool.mount.id);
      if (!empty) return { done: false, wipedBytes: removedBytes };
      await this.#files.run('removeEmptyDirectory', this.#files.host.file(path));
    }
    await pool.metaFiles.remove(ref.key);
    return { done: true };
  }

  async #openVolume(ref: OwnedRef, wanted: 'ready' | 'incoming'): Promise<OpenVolume> {
    const pool = await this.#root.open(ref);
    const meta = await (wanted === 'ready' ? pool.metaFiles.readReady(ref.key) : pool.metaFiles.read(ref.key));
    if (!meta || (wanted === 'incoming' && (!meta.incoming || meta.state === 'destroying')))
      throw new StorageError('WrongState', `${ref.key} is no unfinished copy, and is never written to`);
    requireOwner(meta, ref.ownerUID);
    return { pool, meta };
  }

  async #allocate(pool: DirectoryPool, request: BlankRequest, projectID: number | undefined): Promise<DirectoryMeta> {
    const { sizeBytes } = request;
    const path = ownPath(pool, request);
    if (await exists(pool, path)) throw new StorageError('WrongState', `${path} exists already, and has no meta file`);
    const meta: DirectoryMeta = {
      ...newMeta(request, this.#config.name),
      state: 'preparing',
      sizeBytes,
      projectID,
      incoming: request.kind === 'Incoming' || undefined,
    };
    await this.#withRoom(pool, sizeBytes, async () => {
      await this.#root.makeIdentityDirectory(pool);
      await pool.metaFiles.write(meta);
    });
    return meta;
  }

  #withRoom(pool: DirectoryPool, neededBytes: number, take: () => Promise<void>): Promise<void> {
    return this.#files.host.state.allocations.run(pool.identity, async () => {
      const readOnly = whyReadOnly(pool);
      if (readOnly) throw new StorageError('NoRoom', readOnly);
      const { metas } = await pool.metaFiles.list();
      const available = availableBytes(await this.#files.space(pool.path), metas, this.#config.reserveBytes);
      if (neededBytes > available) {
        throw new StorageError('NoRoom', `${pool.path} can give ${available} bytes, and ${neededBytes} are needed`);
      }
      await take();
    });
  }
}

async function makeDirectory({ pool, meta }: OpenVolume, quota: Quota | undefined): Promise<void> {
  const path = ownPath(pool, meta);
  await pool.files.run('makeDirectory', pool.files.host.file(path), VOLUME_MODE);
  if (quota && meta.projectID) {
    await quota.assign(path, meta.projectID);
    await quota.limit(path, meta.projectID, meta.sizeBytes);
  }
}

async function requireDirectory({ files }: DirectoryPool, path: string): Promise<void> {
  const found = await files.locate(path);
  if (found.kind === 'directory' && found.path === path) return;
  throw new StorageError('WrongState', `${path} is gone, or is no longer a directory`);
}

function updateMeta({ pool, meta }: OpenVolume, update: Partial<DirectoryMeta>): Promise<void> {
  return pool.metaFiles.write({ ...meta, ...update });
}

async function openIncoming(volume: OpenVolume): Promise<OpenData> {
  await makeDirectory(volume, await Quota.ifUsable(volume.pool.files, volume.pool.mount));
  return openTop(volume);
}

async function openTop({ pool, meta }: OpenVolume): Promise<OpenData> {
  const path = pool.files.host.file(await dataPath(pool, meta));
  const handle = await open(path, constants.O_DIRECTORY | constants.O_NOFOLLOW);
  return { kind: 'Tree', handle, sizeBytes: meta.sizeBytes };
}
