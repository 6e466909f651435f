// A base is a snapshot that a copy reads while the pod writes on, and that tells the next pass what has changed. It holds
// nothing that its origin did not, and is never owned by itself: it goes when its copy has ended.
import { StorageError } from '../../error.ts';
import type { GroupListing } from '../group/ownership.ts';
import type { LogicalVolume } from '../group/report.ts';
import { copyOfBase } from '../group/tags.ts';

/** Returns the bases of an LV, the oldest first: those of one copy, or else of all. */
export function basesOf({ volumes }: GroupListing, origin: LogicalVolume, copy?: string): LogicalVolume[] {
  return volumes
    .filter((lv) => lv.origin === origin.name && copyOfBase(lv) !== undefined && (!copy || copyOfBase(lv) === copy))
    .sort((first, second) => first.name.localeCompare(second.name));
}

/** Returns a base of this LV by its ID, and throws if it is gone. */
export function requireBase(listing: GroupListing, origin: LogicalVolume, id: string): LogicalVolume {
  const base = basesOf(listing, origin).find(({ uuid }) => uuid === id);
  if (!base) throw new StorageError('NotFound', 'The snapshot that was being copied is gone');
  return base;
}
