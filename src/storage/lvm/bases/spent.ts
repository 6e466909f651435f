// A thick LV's base that has been split off is a plain LV with some of a tenant's data, and so is wiped before it goes.
import { settingsOf } from '../../host/host.ts';
import { markVacatedUnder } from '../disks/vacated.ts';
import type { GroupListing } from '../group/ownership.ts';
import type { LogicalVolume } from '../group/report.ts';
import { BASE_OF_TAG, copyOfBase } from '../group/tags.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { removalOf, wipeSpaceStep } from '../wipe/space.ts';

export function spentStores({ volumes }: GroupListing): LogicalVolume[] {
  return volumes.filter((lv) => copyOfBase(lv) !== undefined && !lv.thinPool && !lv.origin);
}

/** A store has no record of its own, so its origin stays until it has gone. Returns whether there was any to wipe. */
export async function wipeStoresOf(group: VolumeGroup, { uuid }: LogicalVolume): Promise<boolean> {
  const storesIn = (listing: GroupListing) =>
    spentStores(listing).filter(({ tags }) => tags.includes(BASE_OF_TAG + uuid));
  if (storesIn(await group.readUnlessKnown()).length === 0) return false;
  await group.upkeep.turns(async () => wipeSpentStores(group, storesIn(await group.read())));
  return true;
}

/** Wipes and removes the stores in turn, until one needs a further step. */
export async function wipeSpentStores(group: VolumeGroup, stores: LogicalVolume[]): Promise<void> {
  for (const store of stores) {
    if (store.missingData) await markVacatedUnder(group, store);
    else if (!(await wipeSpaceStep(group, store, settingsOf(group.host, group.name).wipe)).done) return;
    await group.changeAndRead(removalOf(group, [store]));
  }
}
