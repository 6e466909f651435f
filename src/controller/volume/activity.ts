import { isRunning } from '../../api/local-move.ts';
import { isLegacyCopy, type LocalVolume } from '../../api/local-volume.ts';
import type { VolumeMove } from '../../api/volume-move.ts';
import { keyOf } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { isPublishable } from '../publish/persistent-volume.ts';

/** What a volume is busy with. `reconcileVolume` and `reconcileDeletion` each open with a switch over this. */
export type Activity =
  | 'Idle'
  /** It only holds the copy of a move that version 0.2.0 began. */
  | 'LegacyCopy'
  /** A move or a restore is making other storage ready for it, while its pod goes on using it. */
  | 'Enlisted'
  /** A move or a restore is stopping its pod or switching it, or has ended and must hand it back. */
  | 'Switching'
  /** Its PV has been withdrawn to be replaced by one in another form, and that one can be published. */
  | 'Converting';

/** Returns the cached LocalMove or LocalRestore of the name that a volume's `status.move` gives. */
export function procedureOf({ view }: Context, { name, restore }: VolumeMove) {
  return restore ? view.restores.get(keyOf({ namespace: restore.namespace, name })) : view.moves.get(name);
}

export function activityOf(context: Context, volume: LocalVolume): Activity {
  const { move, savedMetadata } = volume.status ?? {};
  if (isLegacyCopy(volume)) return 'LegacyCopy';
  if (move) {
    const isCopying = move.stage === 'Copying' && isRunning(procedureOf(context, move), move.uid);
    return isCopying ? 'Enlisted' : 'Switching';
  }
  return savedMetadata !== undefined && isPublishable(context, volume) ? 'Converting' : 'Idle';
}
