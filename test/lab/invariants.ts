// What must hold between the disks and the cluster, judged with LVM's own listing.
import { expect } from 'chai';
import type { Api, Json } from './api.ts';
import { condition, FINALIZER } from './objects.ts';
import type { LogicalVolume } from './volume-group.ts';

export interface Disks {
  volumes(): Promise<LogicalVolume[]>;
}

export const tagOf = ({ tags }: LogicalVolume, name: string) =>
  tags.find((tag) => tag.startsWith(`localvolume.io/${name}=`))?.split('=')[1];

const storageOf = ({ spec, status }: Json) => spec.volumeID ?? status?.volumeID;

async function ours(nodes: Disks[]) {
  return (await Promise.all(nodes.map((node) => node.volumes()))).flat().filter((lv) => tagOf(lv, 'id'));
}

async function owners(api: Api) {
  // A volume names a replica's storage before the replica goes, so replicas are read first.
  const objects: Json[] = [];
  for (const kind of ['LocalReplica', 'LocalVolume', 'LocalSnapshot']) objects.push(...(await api.list(kind)));
  return objects.filter(({ metadata }) => metadata.finalizers?.includes(FINALIZER));
}

/** At any moment, some object names each LV. The reads are ordered so that a hand-over between them hides nothing. */
export async function expectNothingUnnamed(api: Api, nodes: Disks[]) {
  const before = await ours(nodes);
  const objects = [...(await owners(api)), ...(await api.list('LeakedVolume')), ...(await owners(api))];
  // In the middle of a switch, a volume also names the storage that it has left.
  const named = objects.flatMap((object) => [storageOf(object), object.status?.move?.from.volumeID]);
  const throughout = (await ours(nodes)).filter(({ uuid }) => before.some((lv) => lv.uuid === uuid));
  expect(named, 'the storage that objects name').to.include.members(throughout.map((lv) => tagOf(lv, 'id')));
}

/** At rest, each LV has exactly one object, and no deletion waits without a stated cause. */
export async function expectAccountedFor(api: Api, nodes: Disks[]) {
  const [living, records] = [await owners(api), await api.list('LeakedVolume')];
  for (const lv of await ours(nodes)) {
    const objects = [...living, ...records].filter((object) => storageOf(object) === tagOf(lv, 'id'));
    const ownerUIDs = objects.map(({ metadata, spec }) => spec.formerOwner?.uid ?? metadata.uid);
    expect(ownerUIDs, `the objects of ${lv.name}`).to.deep.equal([tagOf(lv, 'owner')]);
    const kind = objects[0].spec.formerOwner?.kind ?? objects[0].kind;
    expect(tagOf(lv, 'kind'), `the kind of ${lv.name}`).to.equal(kind === 'LocalReplica' ? kind : undefined);
    // A node that is removed while it makes an LV leaves that unfinished, and under Retain it stays on record as it is.
    const { reason, deletionPolicy } = objects[0].spec;
    const states = reason === 'NodeRemoved' && deletionPolicy === 'Retain' ? ['ready', 'preparing'] : ['ready'];
    expect(tagOf(lv, 'state'), `the state of ${lv.name}, of ${JSON.stringify(objects[0])}`).to.be.oneOf(states);
  }
  for (const owner of living.filter(({ metadata }) => metadata.deletionTimestamp)) {
    expect(condition(owner, 'DeletionApproved')?.status, `why ${owner.metadata.name} waits`).to.equal('False');
  }
}
