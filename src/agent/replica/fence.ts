// A fence keeps every kubelet from the storage that a volume is about to leave. So a move's last pass copies data which
// no longer changes, and no pod starts on the data that a restore replaces.
import { formatVolumeID } from '../../api/identity.ts';
import type { LeakedVolume } from '../../api/leaked-volume.ts';
import { hasSwitched, localVolumes, wantsFence, type LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import { isVolume, type StorageOwner } from '../../api/owner.ts';
import { HeldError } from '../../storage/error.ts';
import { ownedRef, type StoredVolume } from '../../storage/inventory.ts';
import type { Context } from '../context.ts';
import { locateVolume } from '../pool/locate.ts';
import type { Pool } from '../pool/pool.ts';
import { mayLiftFence } from './may-lift-fence.ts';

/** A stopped pod's volume is unmounted within moments. The next pod waits for the fence, so this is short. */
export const FENCE_RECHECK_MS = 500;

/**
 * Whether a restore is stopping the volume's pods, so that its fence can be begun meanwhile. A move's pods may run on, since
 * their eviction can be refused.
 */
function awaitsFence({ status }: LocalVolume): boolean {
  return status?.move?.stage === 'Stopping' && status.move.restore !== undefined;
}

/** Raises or lifts the fence on the owner's own, ready storage. It throws InUse while that cannot be fenced. */
export async function followFence(
  context: Context,
  owner: StorageOwner,
  pool: Pool,
  stored: StoredVolume,
): Promise<void> {
  const { moves } = pool.capabilities;
  if (!isVolume(owner) || !moves) return;
  // Only a restore takes a volume back to storage that it has left.
  if (stored.fence?.moved && !(hasSwitched(owner) && owner.status?.move?.restore)) return;
  if (wantsFence(owner)) {
    if (!stored.fence?.raised) await pool.change(() => moves.raiseFence(ownedRef(stored)));
  } else if (awaitsFence(owner)) {
    if (!stored.fence) await pool.change(() => moves.beginFence(ownedRef(stored)));
  } else if (stored.fence && mayLiftFence(await context.client.get(localVolumes, owner.metadata), stored)) {
    await pool.change(() => moves.liftFence(ownedRef(stored)));
  }
}

/**
 * A discovered disk can bear no fence. So when one is wanted, this looks that nothing has the disk open, and returns
 * the status that says so in its place. It throws InUse until then.
 */
export async function standInForFence(owner: StorageOwner, pool: Pool, stored: StoredVolume) {
  if (pool.capabilities.moves || !isVolume(owner) || !wantsFence(owner)) return undefined;
  const { holders = [] } = locateVolume(await pool.refresh(), formatVolumeID(stored)).stored ?? {};
  if (holders.length > 0) throw new HeldError(stored.path, holders);
  return { fence: owner.status?.move?.uid };
}

/** Adds the holders that kept the fence from being raised, so that the condition InUse names them. */
export function withHolders(stored: StoredVolume | undefined, fenceFailure: unknown): StoredVolume | undefined {
  return stored && fenceFailure instanceof HeldError ? { ...stored, holders: fenceFailure.holders } : stored;
}

/** Lifts the fence of storage that is about to get another owner, since the move was the former owner's. */
export async function liftFormerFence(pool: Pool, stored: StoredVolume): Promise<void> {
  const { moves } = pool.capabilities;
  if (stored.fence && moves) await pool.change(() => moves.liftFence(ownedRef(stored)));
}

/**
 * Notes on the storage that a switch has left behind that its volume's data is elsewhere. Returns false if it no longer
 * bears the fence of that switch, and so may have been written to since. Any other record needs no such proof.
 */
export async function confirmMoved(leak: LeakedVolume, pool: Pool, stored: StoredVolume): Promise<boolean> {
  const { moves } = pool.capabilities;
  const fence = leak.metadata.annotations?.[Annotation.fence];
  if (stored.state === 'destroying' || (leak.spec.reason !== 'Moved' && !(leak.spec.replacedBy && fence && moves)))
    return true;
  if (!stored.fence?.raised || stored.fence.id !== fence) return false;
  if ((!stored.fence.moved || stored.fence.exposed) && moves)
    await pool.change(() => moves.markMoved(ownedRef(stored)));
  return true;
}
