import { randomBytes } from 'node:crypto';
import { posix } from 'node:path';
import type { StorageRef } from '../backend.ts';
import { StorageError } from '../error.ts';
import type { Host } from '../host.ts';
import { readMounts, type Mount } from '../mounts.ts';
import { FORMAT_VERSION, IDENTITY_PATTERN, markerSchema, parse, serialize, type Marker } from './format.ts';
import { HostFiles } from './host-files.ts';
import { CONTROL_DIRECTORY, depthOf, fstabMountPoints, whyNotMark } from './may-mark.ts';
import type { Location } from './tasks/index.ts';

export interface OpenPool {
  identity: string;
  /** Resolved. */
  path: string;
  /** Where the records are. Its name is the identity, so no other filesystem has this path. */
  identityDirectory: string;
  mount: Mount;
  mounts: Mount[];
}

/** A pool's directory, and the marker in it that gives the pool its identity. */
export class PoolRoot {
  readonly files: HostFiles;
  readonly #path: string;
  readonly #kind: Marker['kind'];
  readonly #knownIdentity: string | undefined;

  constructor(host: Host, kind: Marker['kind'], path: string, knownIdentity: string | undefined) {
    if (!path.startsWith('/')) throw new StorageError('Unsupported', `a pool's path must be absolute: ${path}`);
    this.files = new HostFiles(host, path);
    this.#path = path;
    this.#kind = kind;
    this.#knownIdentity = knownIdentity;
  }

  /** Writes the marker on first use. Where it may not, `find` says why. */
  async setUp(): Promise<void> {
    const location = await this.files.locate(this.#path);
    if (this.#whyUnusable(location) || (await this.#readMarker(location)) !== undefined) return;
    const mount = mountOf(location, await readMounts(this.files.host));
    if (await this.#whyNotMark(location, mount)) return;
    const identity = `${randomBytes(10).toString('hex')}-m${depthOf(mount.mountPoint)}`;
    const marker = serialize({ version: FORMAT_VERSION, kind: this.#kind, identity });
    await this.files.run('placeMarker', this.files.host.file(location.path), CONTROL_DIRECTORY, identity, marker);
    await this.find();
  }

  async find(): Promise<OpenPool | { problem: string }> {
    const location = await this.files.locate(this.#path);
    const unusable = this.#whyUnusable(location);
    if (unusable) return { problem: unusable };
    const content = await this.#readMarker(location);
    const mounts = await readMounts(this.files.host);
    const mount = mountOf(location, mounts);
    if (content === undefined) {
      return { problem: (await this.#whyNotMark(location, mount)) ?? `${this.#path} has not been set up as a pool.` };
    }
    const marker = parse(markerSchema, content);
    // Unknown is not absent: the volumes may all be there.
    if ('problem' in marker) throw new StorageError('WrongState', `${markerFile(location.path)} ${marker.problem}`);
    const { identity, kind } = marker.value;
    if (kind !== this.#kind) return { problem: `${this.#path} is a ${kind} pool. Choose another path.` };
    this.files.host.state.poolIdentities.set(this.#path, identity);
    return {
      identity,
      path: location.path,
      identityDirectory: posix.join(this.#identityParent(location), identity),
      mount,
      mounts,
    };
  }

  /** The pool, if it is the one that the reference names. */
  async open({ poolIdentity }: Pick<StorageRef, 'poolIdentity'>): Promise<OpenPool> {
    const pool = await this.find();
    if ('problem' in pool) throw new StorageError('PoolMissing', pool.problem);
    if (pool.identity === poolIdentity) return pool;
    throw new StorageError('PoolMissing', `${this.#path} holds pool ${pool.identity}, not ${poolIdentity}`);
  }

  /** Call it before believing that something is not there: the filesystem may have gone since it was opened. */
  async confirm(pool: OpenPool): Promise<void> {
    if ((await this.files.locate(pool.identityDirectory)).mountID === pool.mount.id) return;
    throw new StorageError('PoolMissing', `${this.#path} was unmounted or covered while it was being read`);
  }

  async makeIdentityDirectory(pool: OpenPool): Promise<void> {
    await this.files.run('makeDirectory', this.files.host.file(pool.identityDirectory), 0o700);
  }

  /** A discovery directory's own entries are disks, so its records go beside the marker. */
  #identityParent({ path }: Location): string {
    return this.#kind === 'discovery' ? posix.join(path, CONTROL_DIRECTORY) : path;
  }

  #whyUnusable({ kind }: Location): string | undefined {
    if (kind === 'loop') return `${this.#path} is a loop of symbolic links.`;
    if (kind === 'missing') return this.#kind === 'discovery' ? `${this.#path} does not exist.` : undefined;
    return kind === 'directory' ? undefined : `${this.#path} is not a directory.`;
  }

  #readMarker({ path }: Location): Promise<string | undefined> {
    return this.files.readIfPresent(markerFile(path));
  }

  async #whyNotMark(location: Location, { mountPoint }: Mount): Promise<string | undefined> {
    const fstab = await this.files.readIfPresent((await this.files.locate('/etc/fstab')).path);
    // Resolving each of fstab's paths would wait for other people's dead mounts, so only our own are resolved.
    const ours = fstabMountPoints(fstab ?? '').map((path) => posix.resolve(path));
    const expectedMountPoints = await Promise.all(
      ours.map(async (path) => (`${this.#path}/`.startsWith(`${path}/`) ? (await this.files.locate(path)).path : path)),
    );
    const identityParent = this.#identityParent(location);
    const lastIdentity = this.files.host.state.poolIdentities.get(this.#path);
    return whyNotMark({
      path: location.path,
      mountPoint,
      expectedMountPoints,
      formerIdentities: [this.#knownIdentity, lastIdentity].filter((id) => id !== undefined),
      leftovers: (await this.files.list(identityParent))
        .filter((name) => IDENTITY_PATTERN.test(name))
        .map((name) => posix.join(identityParent, name)),
      newPoolRequested: (await this.files.list(location.path)).includes(CONTROL_DIRECTORY),
    });
  }
}

export function mountOf({ path, mountID }: Location, mounts: Mount[]): Mount {
  const mount = mounts.find(({ id }) => id === mountID);
  if (mount) return mount;
  throw new StorageError('CommandFailed', `the filesystem of ${path} is not in the mount table`);
}

function markerFile(path: string): string {
  return posix.join(path, CONTROL_DIRECTORY, 'pool.json');
}
