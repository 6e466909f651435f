// Users who follow the plugin's advice. The plugin's own functions choose; its steps are repeated here on the store.
import { Annotation } from '../../src/api/names.ts';
import { heirOf, keptSourceOf } from '../../src/cli/abandon/kept-source.ts';
import type { Json } from '../lab/api.ts';
import { createClaim } from './objects.ts';
import { isCopy, isDeleting } from './referee/facts.ts';
import type { World } from './world.ts';

/** Deletes the claim, and its pod without waiting for a kubelet. */
async function removeClaim(world: World, claim: Json) {
  const { store, workload } = world;
  workload.scale([]);
  if (workload.pod) store.patch(workload.pod, { metadata: { finalizers: null } });
  store.delete(store.get('PersistentVolumeClaim', `db/${claim.metadata.name}`));
  await world.wait(1000);
}

function retain({ store }: World, { metadata: { name } }: Json) {
  const pv = store.get('PersistentVolume', name);
  if (pv) store.patch(pv, { spec: { persistentVolumeReclaimPolicy: 'Retain' } });
  const annotations = { [Annotation.acknowledged]: 'abandoned with its node' };
  store.patch(store.get('LocalVolume', name), { metadata: { annotations }, spec: { deletionPolicy: 'Retain' } });
}

/** Abandons a volume whose machine is off. Two users in three take the kept source if they are offered one. */
export async function abandon(world: World, first: number, second: number) {
  const { store, machines, referee } = world;
  await world.rest();
  const claimOf = ({ metadata }: Json) =>
    store.list('PersistentVolumeClaim').find(({ spec }) => spec.volumeName === metadata.name);
  const isOff = ({ spec }: Json) => !machines.find(({ name }) => name === spec.nodeName)!.agent;
  const stranded = store.list('LocalVolume').filter((each) => isOff(each) && !isCopy(each) && !isDeleting(each));
  const volume = stranded[first % stranded.length];
  const claim = volume && claimOf(volume);
  if (!claim || volume.spec.claimRef?.uid !== claim.metadata.uid) return;

  const survivors = referee.copies.survivorsOf(volume.spec.volumeID);
  const wantsData = second % 3 > 0;
  const liveAgents = new Set(machines.flatMap(({ name, agent }) => (agent ? name : [])));
  const source = wantsData ? keptSourceOf(volume, store.list('LeakedVolume'), { liveAgents }) : undefined;
  const heir: Json = source && heirOf(volume, source);
  retain(world, volume);
  if (heir && !store.get('LocalVolume', heir.metadata.name)) store.create('LocalVolume', heir);
  await removeClaim(world, claim);
  const live = store.get('LocalVolume', volume.metadata.name);
  if (live) store.delete(live);
  referee.reached.add(heir ? 'abandoned for its kept source' : 'abandoned');
  if (!wantsData) return;

  const { name } = claim.metadata;
  createClaim(world, name, claim.spec.storageClassName ? undefined : heir?.metadata.name);
  await world.rest();
  if (!referee.wasRewound)
    referee.copies.requireData(store.get('PersistentVolumeClaim', `db/${name}`), survivors, 'abandon');
}
