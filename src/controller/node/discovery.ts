// Makes a LocalVolume of each disk that a node offers in a discovery pool.
import { currentCondition, findCondition } from '../../api/conditions.ts';
import type { DeletionPolicy } from '../../api/fields.ts';
import { derivedName } from '../../api/identity.ts';
import type { LeakedVolume } from '../../api/leaked-volume.ts';
import { poolReport, type PoolReport } from '../../api/local-node.ts';
import type { LocalPool } from '../../api/local-pool.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { FINALIZER } from '../../api/names.ts';
import { isDeleting } from '../../api/owner.ts';
import { hasReason } from '../../api/reasons.ts';
import { classReasonToKeep } from '../../binding/policy.ts';
import { firstNotes } from '../../binding/policy-notes.ts';
import type { Context } from '../context.ts';
import { discard } from '../deletion/reclaim.ts';
import { liveClassPolicy } from '../volume/policy.ts';

type Disks = NonNullable<PoolReport['disks']>;

/**
 * Returns whether a disk is held back because it has another node's data. No event tells when that ends, so the caller
 * polls.
 */
export async function syncDisks(context: Context, pool: LocalPool, nodeName: string): Promise<boolean> {
  const { client, view } = context;
  const poolName = pool.metadata.name;
  const { disks = [], identity = '' } = poolReport(view.localNodes.get(nodeName), poolName) ?? {};
  const offered = disks.filter((disk) => disk.state === 'Offered');
  let isHeldBack = false;

  for (const { name: disk, size = '1', volumeMode = 'Filesystem', diskID } of offered) {
    const name = nameForDisk(context, { nodeName, poolName, disk }, identity);
    if (view.volumes.get(name)) continue;
    const holder = diskID && holderElsewhere(context, nodeName, diskID);
    if (holder) {
      const message = `Disk ${disk} of node ${nodeName} becomes no volume, since it holds the data of ${holder}.`;
      context.events.warn(pool, 'DiskHoldsData', message);
      isHeldBack = true;
      continue;
    }
    const storageClassName = pool.spec.discovery?.storageClassName ?? '';
    const { deletionPolicy, annotations } = await initialPolicy(context, storageClassName);
    const accessModes = pool.spec.discovery?.accessModes ?? ['ReadWriteOnce'];
    await client.create(localVolumes, {
      metadata: { name, finalizers: [FINALIZER], annotations },
      spec: { nodeName, poolName, disk, size, volumeMode, storageClassName, accessModes, deletionPolicy },
    });
  }

  await discardLapsed(context, poolName, nodeName, offered);
  return isHeldBack;
}

/**
 * With the identity in its name, a reinstalled node's disk need not wait for the Lost volumes to be deleted. A restore may
 * have switched the volume of that name to another disk, and the next name is then derived from that one.
 */
function nameForDisk({ view }: Context, place: { nodeName: string; poolName: string; disk: string }, identity: string) {
  const { nodeName, poolName, disk } = place;
  const isElsewhere = ({ spec }: LocalVolume) =>
    spec.restores && (spec.nodeName !== nodeName || spec.poolName !== poolName || spec.disk !== disk);
  let name = derivedName(`disk-${nodeName}`, nodeName, poolName, identity, disk);
  for (let volume = view.volumes.get(name); volume && isElsewhere(volume); volume = view.volumes.get(name))
    name = derivedName(`disk-${nodeName}`, name);
  return name;
}

/** Serial numbers, and the WWIDs that Linux makes of them, repeat from one virtual machine to the next. */
const WORLDWIDE_ID = /^(wwid:(naa|eui|uuid)\.|dm:|md:|loop:)/;

/**
 * Names the volume or record of another node whose data is on this disk, as after the disk was moved or its machine
 * renamed. If that other node still reaches its data, the two are different disks that share an ID.
 */
function holderElsewhere({ view }: Context, nodeName: string, diskID: string): string | undefined {
  if (!WORLDWIDE_ID.test(diskID)) return undefined;
  const isAway = (object: LocalVolume | LeakedVolume, atHand: 'Ready' | 'Reachable') =>
    object.spec.nodeName !== nodeName && findCondition(object, atHand)?.status !== 'True';
  const volume = view.volumes.list().find((it) => it.status?.diskID === diskID && isAway(it, 'Ready'));
  const record = view.records.list().find((it) => it.spec.diskID === diskID && isAway(it, 'Reachable'));
  const holder = volume ?? record;
  return holder && `${holder.kind} ${holder.metadata.name} of node ${holder.spec.nodeName}`;
}

/** A disk is erased and offered again after its claim, unless its class says Retain or cannot be found. */
async function initialPolicy(context: Context, className: string) {
  const now = await liveClassPolicy(context, className);
  const deletionPolicy: DeletionPolicy = classReasonToKeep({ seen: null, now }) ? 'Retain' : 'Delete';
  const classPolicySeen = now === 'NotFollowed' ? null : now;
  return { deletionPolicy, annotations: firstNotes({ reclaimPolicySeen: deletionPolicy, classPolicySeen }) };
}

/** Discards the volumes whose disk was no longer on offer when the agent came to take it. */
async function discardLapsed(context: Context, poolName: string, nodeName: string, offered: Disks): Promise<void> {
  for (const volume of context.view.volumesOnNode(nodeName)) {
    const { disk, volumeID, size, volumeMode } = volume.spec;
    if (volume.spec.poolName !== poolName || !disk || volumeID || isDeleting(volume)) continue;
    const refused = hasReason(currentCondition(volume, 'StorageReady'), 'NoRoom', 'Unsupported', 'NotFound');
    const stands = offered.some(
      (offer) => offer.name === disk && offer.size === size && offer.volumeMode === volumeMode,
    );
    if (refused && !stands) await discard(context, volume);
  }
}
