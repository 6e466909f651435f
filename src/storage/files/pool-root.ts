import { randomBytes } from 'node:crypto';
import { posix } from 'node:path';
import type { StorageRef } from '../backend.ts';
import { StorageError } from '../error.ts';
import type { Host } from '../host.ts';
import { readMounts, type Mount } from '../mounts.ts';
import { FORMAT_VERSION, IDENTITY_PATTERN, markerSchema, parse, serialize, type Marker } from './format.ts';
import { HostFiles, type Location } from './host-files.ts';
import { CONTROL_DIRECTORY, depthOf, fstabMountPoints, whyNotMark } from './may-mark.ts';
import type { Fs } from './threads.ts';

export interface OpenPool {
  identity: string;
  /** Resolved. */
  path: string;
  /** Where the records are. Its name is the identity, so no other filesystem has this path. */
  home: string;
  mount: Mount;
  mounts: Mount[];
}

const lastIdentities = new Map<string, string>();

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
    const place = await this.files.locate(this.#path);
    if (this.#whyUnusable(place) || (await this.#readMarker(place)) !== undefined) return;
    const mount = mountOf(place, await readMounts(this.files.host));
    if (await this.#whyNotMark(place, mount)) return;
    const identity = `${randomBytes(10).toString('hex')}-m${depthOf(mount.mountPoint)}`;
    const marker = serialize({ version: FORMAT_VERSION, kind: this.#kind, identity });
    await this.files.run(placeMarker, this.files.host.file(place.path), CONTROL_DIRECTORY, identity, marker);
    await this.find();
  }

  async find(): Promise<OpenPool | { problem: string }> {
    const place = await this.files.locate(this.#path);
    const unusable = this.#whyUnusable(place);
    if (unusable) return { problem: unusable };
    const content = await this.#readMarker(place);
    const mounts = await readMounts(this.files.host);
    const mount = mountOf(place, mounts);
    if (content === undefined) {
      return { problem: (await this.#whyNotMark(place, mount)) ?? `${this.#path} has not been set up as a pool.` };
    }
    const marker = parse(markerSchema, content);
    // Unknown is not absent: the volumes may all be there.
    if ('problem' in marker) throw new StorageError('WrongState', `${markerFile(place.path)} ${marker.problem}`);
    const { identity, kind } = marker.value;
    if (kind !== this.#kind) return { problem: `${this.#path} is a ${kind} pool. Choose another path.` };
    lastIdentities.set(this.#path, identity);
    return { identity, path: place.path, home: posix.join(this.#homes(place), identity), mount, mounts };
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
    if ((await this.files.locate(pool.home)).mountID === pool.mount.id) return;
    throw new StorageError('PoolMissing', `${this.#path} was unmounted or covered while it was being read`);
  }

  async makeHome(pool: OpenPool): Promise<void> {
    await this.files.run(makeDirectory, this.files.host.file(pool.home), 0o700);
  }

  /** A discovery directory's own entries are disks, so its records go beside the marker. */
  #homes({ path }: Location): string {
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

  async #whyNotMark(place: Location, { mountPoint }: Mount): Promise<string | undefined> {
    const fstab = await this.files.readIfPresent((await this.files.locate('/etc/fstab')).path);
    // Resolving each of fstab's paths would wait for other people's dead mounts, so only our own are resolved.
    const ours = fstabMountPoints(fstab ?? '').map((path) => posix.resolve(path));
    const expectedMountPoints = await Promise.all(
      ours.map(async (path) => (`${this.#path}/`.startsWith(`${path}/`) ? (await this.files.locate(path)).path : path)),
    );
    const homes = this.#homes(place);
    return whyNotMark({
      path: place.path,
      mountPoint,
      expectedMountPoints,
      formerIdentities: [this.#knownIdentity, lastIdentities.get(this.#path)].filter((id) => id !== undefined),
      remains: (await this.files.list(homes))
        .filter((name) => IDENTITY_PATTERN.test(name))
        .map((name) => posix.join(homes, name)),
      invited: (await this.files.list(place.path)).includes(CONTROL_DIRECTORY),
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

// Renaming a directory fails if the target holds anything, so of several agents exactly one wins, on NFS too.
function placeMarker(fs: Fs, path: string, control: string, identity: string, marker: string): void {
  const draft = `${path}/${control}.${identity}`;
  const sync = (directory: string) => {
    const fd = fs.openSync(directory, 'r');
    try {
      fs.fsyncSync(fd);
    } finally {
      fs.closeSync(fd);
    }
  };
  try {
    fs.mkdirSync(draft, { recursive: true });
    fs.writeFileSync(`${draft}/pool.json`, marker, { flush: true });
    sync(draft);
    fs.renameSync(draft, `${path}/${control}`);
    sync(path);
  } catch (error) {
    if (!fs.existsSync(`${path}/${control}/pool.json`)) throw error;
  } finally {
    if (fs.existsSync(draft)) fs.rmSync(draft, { recursive: true });
  }
}

/** Durably, with exactly this mode, and never its parents: on a bare mount point they are not there. */
export function makeDirectory(fs: Fs, path: string, mode: number): void {
  const { O_DIRECTORY, O_NOFOLLOW } = fs.constants;
  if (!fs.lstatSync(path, { throwIfNoEntry: false })) fs.mkdirSync(path, mode);
  for (const directory of [path, `${path}/..`]) {
    const fd = fs.openSync(directory, O_DIRECTORY | O_NOFOLLOW);
    try {
      if (directory === path) fs.fchmodSync(fd, mode);
      fs.fsyncSync(fd);
    } finally {
      fs.closeSync(fd);
    }
  }
}
