// Judges the backups of a world that is at rest: each has ended and left nothing behind, or waits for a true cause.
import { Label } from '../../../src/api/names.ts';
import type { Json } from '../../lab/api.ts';
import type { World } from '../world.ts';
import { conditionOf, idOf, isDeleting, isTemporary, servesJob } from './facts.ts';

/** Only one that has not begun may wait, and only for a claim that cannot be read as it is. */
export function unfinishedBackup(world: World, backup: Json) {
  const { store, machines } = world;
  const { spec, status } = backup;
  if (status.completionTime) return false;
  const reason = conditionOf(backup, 'Complete')?.reason;
  const isBusy = (claimName: string) => {
    const claim = store.get('PersistentVolumeClaim', `db/${claimName}`);
    const volume = claim?.status.phase === 'Bound' && store.get('LocalVolume', claim.spec.volumeName);
    if (!volume) return claim !== undefined;
    const hasSnapshot = store.list('LocalVolume').some((it) => it.spec.source?.volumeName === volume.metadata.name);
    const isOff = !machines.find(({ name }) => name === volume.spec.nodeName)!.agent;
    return isOff || hasSnapshot || volume.status.move || volume.status.phase !== 'Ready';
  };
  const waits = status.phase === 'Pending' && reason === 'ClaimBusy' && spec.claimNames.some(isBusy);
  return !waits && `never ends, saying ${reason}`;
}

/** The pod of a Job stays on a machine that is off until its Node is deleted, and keeps the claims that it names. */
export function isHeldByStuckPod({ jobs, machines }: World, ownerUID: string): boolean {
  const isOff = (nodeName: string) => machines.some(({ name, agent }) => name === nodeName && !agent);
  return jobs.pods.some(
    (pod) => pod.metadata.labels[Label.jobOf] === ownerUID && isDeleting(pod) && isOff(pod.spec.nodeName),
  );
}

/** Says so if the object only serves a backup or a restore that has ended or gone. Other checks judge its deletion. */
export function leftover(world: World, object: Json) {
  const { store } = world;
  if (isDeleting(object) || !(servesJob(object) || isTemporary(object))) return false;
  const uid = object.spec.temporaryFor?.uid ?? object.metadata.labels[Label.jobOf];
  if (object.spec.deletionPolicy === 'Retain' && isHeldByStuckPod(world, uid)) return false;
  const owner = [...store.list('LocalBackup'), ...store.list('LocalRestore')].find((it) => it.metadata.uid === uid);
  return (!owner || owner.status.completionTime !== undefined) && 'is left over from a backup or a restore';
}

/** A thick snapshot that has stayed holds its source up. Other checks judge whether it may stay. */
export function hasThickSnapshot(world: World, id: string | undefined): boolean {
  const key = world.stored(id ?? '')?.key;
  return key !== undefined && world.allStored.some(({ origin }) => origin === key);
}

/** A volume that had to wait for a backup's snapshot grows once that has gone, and any move or restore has ended. */
export function stuntedVolume(world: World, volume: Json) {
  const { spec, status } = volume;
  const { agent, disk } = world.machines.find(({ name }) => name === spec.nodeName)!;
  const stored = agent && [...(disk?.volumes.values() ?? [])].find((each) => idOf(each) === spec.volumeID);
  if (!stored || spec.size !== '2Gi' || status.phase !== 'Ready' || status.move || isDeleting(volume)) return false;
  return stored.sizeBytes < 2 ** 31 && !hasThickSnapshot(world, spec.volumeID) && 'has not grown';
}
