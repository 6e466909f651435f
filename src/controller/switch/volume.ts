// The volume's side of a switch. It carries out the stage that steps.ts has set in `status.move`: it withdraws the PV,
// points the spec at the new storage, publishes the volume again and records the storage that it has left.
import { currentCondition, fails, findCondition } from '../../api/conditions.ts';
import { isRunning, localMoves } from '../../api/local-move.ts';
import { localRestores } from '../../api/local-restore.ts';
import { hasSwitched, isWithheld, localVolumes, withRestoreNotes, type LocalVolume } from '../../api/local-volume.ts';
import { Annotation, FINALIZER } from '../../api/names.ts';
import { isDeleting, preparedID } from '../../api/owner.ts';
import { describeProcedure, type VolumeMove } from '../../api/volume-move.ts';
import { publishes } from '../../binding/annotation.ts';
import { blockingFinalizers, replacePersistentVolume } from '../../binding/replace.ts';
import { addFinalizer } from '../../kube/changes.ts';
import type { Patch } from '../../kube/client.ts';
import { ignoreMissingKind } from '../../kube/errors.ts';
import type { Requeue } from '../../kube/queue.ts';
import type { PersistentVolume } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import {
  beginPublishing,
  createPersistentVolume,
  isPublishable,
  placementObstacle,
} from '../publish/persistent-volume.ts';
import { wakeLostClaim, withdraw } from '../publish/replace.ts';
import { handOver } from '../replica/reconcile.ts';
import { procedureOf } from '../volume/activity.ts';
import { followPolicy, livePolicySources } from '../volume/policy.ts';
import { reportHealth } from '../volume/status.ts';
import { keepFormerStorage } from './record.ts';
import { setStage } from './steps.ts';

const CACHE_CATCH_UP_MS = 1000;

/** This also runs for a deleted volume, whose deletion goes on only once its move has ended. */
export async function reconcileSwitching(context: Context, cached: LocalVolume): Promise<Requeue> {
  // No agent works on a volume that has lost its finalizer, so the move would wait for ever.
  const held = isDeleting(cached) ? cached : await addFinalizer(context.client, localVolumes, cached, FINALIZER);
  const returned = await returnIfEnded(context, held);
  if (returned.status?.move?.stage === 'Copying') return CACHE_CATCH_UP_MS;
  const { volume, sameNamePV } = await followPolicy(context, returned, await livePolicySources(context, returned));
  const move = volume.status?.move;
  if (!move) return undefined;
  if (!isWithheld(volume)) return finishSwitch(context, volume, sameNamePV);

  if (sameNamePV && publishes(sameNamePV, move.from.volumeID)) {
    const obstacle = await withdraw(context, { volume, pv: sameNamePV });
    if (obstacle)
      context.events.warn(
        volume,
        'PersistentVolumeRemains',
        `${describeProcedure(move)} cannot switch it. ${obstacle}`,
      );
    if (!obstacle || !move.to) return undefined;
  }
  if (move.stage !== 'Switching' || !move.to) return reportMoving(context, volume);
  // The switch. The CRD allows this one change of the three fields, to the place that the status has announced.
  await context.client.patch(localVolumes, volume, move.restore ? restoredTo(volume, move) : { spec: move.to });
  return 0;
}

/** The same write notes the restore, so that no crash can leave its data in place and let it run again. */
function restoredTo({ spec }: LocalVolume, { to, restore }: VolumeMove): Patch<LocalVolume> {
  const { disk, mountOptions, secretRef, recordName, retain, restores } = restore?.incoming ?? {};
  return {
    metadata: { annotations: recordName ? { [Annotation.undeletedFrom]: recordName } : undefined },
    spec: {
      ...{ ...to, disk, mountOptions: mountOptions?.length === 0 ? null : mountOptions },
      encryption: secretRef && { secretRef },
      deletionPolicy: retain ? 'Retain' : undefined,
      restores: withRestoreNotes(restores, spec.restores, restore && [restore.note]),
    },
  };
}

/** Sets the stage Returning if the move or restore has failed or gone before it switched the volume. */
async function returnIfEnded(context: Context, volume: LocalVolume): Promise<LocalVolume> {
  const move = volume.status?.move;
  if (!move || move.stage === 'Switching' || move.stage === 'Returning') return volume;
  if (isRunning(procedureOf(context, move), move.uid)) return volume;
  const { name, restore } = move;
  const reading = restore
    ? context.client.get(localRestores, { namespace: restore.namespace, name })
    : context.client.get(localMoves, { name });
  const live = await reading.catch(ignoreMissingKind);
  return isRunning(live, move.uid) ? volume : setStage(context, volume, 'Returning');
}

/** Publishes the volume, on the target or back on the source, and then clears its `status.move`. */
async function finishSwitch(context: Context, stale: LocalVolume, sameNamePV?: PersistentVolume): Promise<Requeue> {
  const { client } = context;
  const switched = hasSwitched(stale);
  if (switched) await handOver(context, stale);
  if (sameNamePV && (await removeFormerPV(context, stale, sameNamePV))) return 0;

  const publishing = !sameNamePV && isPublishable(context, stale);
  const volume = publishing ? await beginPublishing(context, stale) : stale;
  const pv = publishing ? await createPersistentVolume(context, volume, volume !== stale) : sameNamePV;
  if (!pv && !(isDeleting(volume) && cannotBePublished(context, volume))) return reportMoving(context, volume);
  if (pv) await wakeLostClaim(context, pv);
  const kept =
    switched && !(await context.live.isCrdDeleted(volume)) ? await keepFormerStorage(context, volume) : volume;
  // The CRD lets the status name the former storage only during a move.
  await client.patchStatus(localVolumes, kept, { move: null, volumeID: volume.spec.volumeID });
  return 0;
}

/** Removes a PV whose withdrawal had begun, or that leads to the storage that was left. Returns whether it did. */
async function removeFormerPV(context: Context, volume: LocalVolume, pv: PersistentVolume): Promise<boolean> {
  const move = volume.status?.move;
  if (!publishes(pv, move?.from.volumeID) || blockingFinalizers(pv).length > 0) return false;
  if (hasSwitched(volume)) return replacePersistentVolume(context.client, pv);
  return isDeleting(pv) && move?.savedMetadata !== undefined && !(await withdraw(context, { volume, pv }));
}

/** Whether a deleted volume should stop waiting for a PV, because the target's agent is silent or has had its say. */
function cannotBePublished({ heartbeats }: Context, volume: LocalVolume): boolean {
  if (!hasSwitched(volume) || !heartbeats.isAlive(volume.spec.nodeName) || preparedID(volume)) return true;
  return currentCondition(volume, 'StorageReady') !== undefined;
}

async function reportMoving(context: Context, volume: LocalVolume): Promise<undefined> {
  if (isDeleting(volume)) return undefined;
  const isSound =
    context.view.nodes.get(volume.spec.nodeName) && findCondition(volume, 'StorageReady')?.status === 'True';
  const move = volume.status?.move;
  const message = `${move ? describeProcedure(move) : ''} is switching it, so no pod can start with it.`;
  const moving = fails(move?.restore ? 'Restoring' : 'Moving', message);
  await reportHealth(context, volume, isSound ? (placementObstacle(context, volume) ?? moving) : undefined);
  return undefined;
}
