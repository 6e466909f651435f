// Users who follow the plugin's advice. The plugin's own functions choose; its steps are repeated here on the store.
import { isEnlisted } from '../../src/api/local-volume.ts';
import { Annotation } from '../../src/api/names.ts';
import { fallbackVolume, keptSourceOf } from '../../src/cli/abandon/kept-source.ts';
import type { Json } from '../lab/api.ts';
import type { Stored } from './disk.ts';
import { createClaim } from './objects.ts';
import { conditionOf, isDeleting } from './referee/facts.ts';
import { createRestore, handOver } from './restore-actions.ts';
import type { World } from './world.ts';

const LEASE_MS = 45_000;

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

async function switchBack(world: World, { metadata }: Json, record: Json, survivors: Stored[]) {
  const { store, referee } = world;
  handOver(world, store.patch(record, { spec: { deletionPolicy: 'Retain', purgeAfter: null } }));
  // The plugin abandons nothing while the agent counts as alive.
  await world.wait(LEASE_MS);
  createRestore(world, world.newID('abandon-'), { deleted: { recordNames: [record.metadata.name] } });
  await world.rest();
  referee.reached.add('switched back to its kept source');
  if (!referee.wasRewound && store.terminating.size === 0)
    referee.copies.requireData(store.get('PersistentVolumeClaim', `db/${metadata.name}`), survivors, 'abandon');
}

/** Abandons a volume whose machine is off. Two users in three take the kept source if they are offered one. */
export async function abandon(world: World, first: number, second: number) {
  const { store, machines, referee } = world;
  await world.rest();
  const claimOf = ({ metadata }: Json) =>
    store.list('PersistentVolumeClaim').find(({ spec }) => spec.volumeName === metadata.name);
  const isOff = ({ spec }: Json) => !machines.find(({ name }) => name === spec.nodeName)!.agent;
  const stranded = store.list('LocalVolume').filter((each) => isOff(each) && !isDeleting(each));
  const volume = stranded[first % stranded.length];
  const claim = volume && claimOf(volume);
  if (!claim || volume.spec.claimRef?.uid !== claim.metadata.uid) return;

  const survivors = referee.copies.survivorsOf(volume.spec.volumeID);
  const wantsData = second % 3 > 0;
  const liveAgents = new Set(machines.flatMap(({ name, agent }) => (agent ? name : [])));
  const source = wantsData ? keptSourceOf(volume, store.list('LeakedVolume'), { liveAgents }) : undefined;
  const fallback: Json = source && fallbackVolume(volume, source);
  retain(world, volume);
  const record: Json = source?.record;
  if (record?.spec.successor?.claim?.name === claim.metadata.name && !isEnlisted(volume) && !isDeleting(claim))
    return switchBack(world, claim, record, survivors);
  if (fallback && !store.get('LocalVolume', fallback.metadata.name)) store.create('LocalVolume', fallback);
  await removeClaim(world, claim);
  const live = store.get('LocalVolume', volume.metadata.name);
  if (live) store.delete(live);
  referee.reached.add(fallback ? 'abandoned for its kept source' : 'abandoned');
  if (!wantsData) return;

  const { name } = claim.metadata;
  createClaim(world, name, claim.spec.storageClassName ? undefined : fallback?.metadata.name);
  // A move that is stuck in its switch lets the source go only once the target's agent counts as silent, which the plugin awaits.
  if (source && !record) await world.wait(LEASE_MS);
  await world.rest();
  if (!referee.wasRewound)
    referee.copies.requireData(store.get('PersistentVolumeClaim', `db/${name}`), survivors, 'abandon');
}

/** Undeletes all of the namespace. Asked which record is meant, the user knows. */
export async function undeleteAll(world: World) {
  const { store, referee } = world;
  const name = world.newID('undelete-');
  world.heal();
  createRestore(world, name, { deleted: {}, replace: false });
  await world.wait(3000);
  if (conditionOf(store.get('LocalRestore', `db/${name}`), 'Complete')?.reason !== 'SourceAmbiguous') return;
  referee.reached.add('asked which to undelete');
  const writesIn = ({ spec }: Json) => world.stored(spec.volumeID)?.data?.writes.length ?? 0;
  const deleted = store.list('LeakedVolume').filter(({ spec }) => spec.reason === 'Deleted' && spec.formerClaim);
  const richest = deleted.toSorted((first, second) => writesIn(first) - writesIn(second));
  const recordNames = [
    ...new Map(richest.map(({ metadata, spec }) => [spec.formerClaim.name, metadata.name])).values(),
  ];
  if (recordNames.length > 0) createRestore(world, `${name}-chosen`, { deleted: { recordNames }, replace: false });
}
