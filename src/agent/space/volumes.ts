import { formatVolumeID } from '../../api/identity.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { isVolume } from '../../api/owner.ts';
import type { StoredVolume } from '../../storage/inventory.ts';
import type { Context } from '../context.ts';
import { volumesOf, type Pool } from '../pool/pool.ts';

/** Returns the LocalVolume that has this storage in this pool, if there is one. */
export function volumeOf({ view }: Context, pool: Pool, stored: StoredVolume): LocalVolume | undefined {
  return view
    .ownersOfStorage(formatVolumeID(stored))
    .filter(isVolume)
    .find(({ metadata, spec }) => metadata.uid === stored.owner.uid && spec.poolName === pool.name);
}

/** Pairs each LocalVolume of the pool with its storage, once that is ready. */
export function volumesIn(context: Context, pool: Pool): { volume: LocalVolume; stored: StoredVolume }[] {
  return volumesOf(pool.reading).flatMap((stored) => {
    const volume = stored.state === 'ready' && volumeOf(context, pool, stored);
    return volume ? { volume, stored } : [];
  });
}
