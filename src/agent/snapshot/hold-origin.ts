import { formatVolumeID } from '../../api/identity.ts';
import type { HoldOrigin } from '../../storage/capabilities.ts';
import type { Context } from '../context.ts';

/** A group of snapshots has the storage of its sources locked while it is cut. */
export function holdOrigin({ storageLock }: Context): HoldOrigin {
  return (origin, work) => storageLock.run(formatVolumeID(origin), work);
}
