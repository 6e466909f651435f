import { posix } from 'node:path';
import { StorageError } from '../error.ts';
import type { Mount } from '../mounts.ts';

export interface Usage {
  holders: string[];
  nestedMounts: string[];
}

/**
 * Which mounts show a directory, and which are attached inside it. It compares places within filesystems rather
 * than paths, so it also finds what was mounted beneath a pod's bind mount and did not propagate.
 */
export class MountIndex {
  readonly #showing = new Map<string, Mount[]>();
  readonly #attached = new Map<string, Mount[]>();

  constructor(mounts: Mount[]) {
    const byID = new Map(mounts.map((mount) => [mount.id, mount]));
    for (const mount of mounts) {
      index(this.#showing, mount.device, mount.root, mount);
      const parent = byID.get(mount.parentID);
      if (parent && parent !== mount) index(this.#attached, parent.device, inside(parent, mount.mountPoint), mount);
    }
  }

  /** `path` is resolved and lies on `mount`. Mounts on the `ownMountPoints` do not count as holders. */
  of(mount: Mount, path: string, ownMountPoints: string[] = []): Usage {
    const location = mount.device + inside(mount, path);
    const mountPoints = (found: Mount[] = []) => [...new Set(found.map(({ mountPoint }) => mountPoint))];
    return {
      holders: mountPoints(this.#showing.get(location))
        .filter((mountPoint) => !ownMountPoints.includes(mountPoint))
        .map((mountPoint) => `mounted at ${mountPoint}`),
      nestedMounts: mountPoints(this.#attached.get(location)),
    };
  }
}

export function describeUsage({ holders, nestedMounts }: Usage): string | undefined {
  return [...holders, ...nestedMounts.map((path) => `${path} is mounted inside it`)].join('; ') || undefined;
}

export function requireUnused(path: string, use: Usage): void {
  const described = describeUsage(use);
  if (described) throw new StorageError('InUse', `${path} is in use: ${described}`);
}

/** A path, counted from the top of the filesystem that `mount` shows a part of. */
function inside(mount: Mount, path: string): string {
  return posix.join(mount.root, posix.relative(mount.mountPoint, path));
}

/** Files the mount under the place and under each directory above it. */
function index(places: Map<string, Mount[]>, device: string, path: string, mount: Mount): void {
  for (let at = path, last = ''; at !== last; last = at, at = posix.dirname(at)) {
    const list = places.get(device + at);
    if (list) list.push(mount);
    else places.set(device + at, [mount]);
  }
}
