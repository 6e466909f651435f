// A thick LV's base that has been split off is a plain LV with some of a tenant's data, and so is wiped before it goes.
import { settingsOf } from '../../host/host.ts';
import { markVacatedUnder } from '../disks/vacated.ts';
import type { GroupListing } from '../group/ownership.ts';
import type { LogicalVolume } from '../group/report.ts';
import { copyOfBase } from '../group/tags.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { removalOf, wipeSpaceStep } from '../wipe/space.ts';

export function spentStores({ volumes }: GroupListing): LogicalVolume[] {
  return volumes.filter((lv) => copyOfBase(lv) !== undefined && !lv.thinPool && !lv.origin);
}

/** Wipes and removes the spent stores in turn, until one needs a further step. */
export async function wipeSpentStores(group: VolumeGroup, listing: GroupListing): Promise<void> {
  for (const store of spentStores(listing)) {
    if (store.missingData) await markVacatedUnder(group, store);
    else if (!(await wipeSpaceStep(group, store, settingsOf(group.host, group.name).wipe)).done) return;
    await group.changeAndRead(removalOf(group, [store]));
  }
}
