import type { Bases } from '../../capabilities.ts';
import type { LvmPool } from '../../config.ts';
import { requireReady } from '../group/ownership.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { dropThickBases, listThickChanges, takeThickBase } from './thick.ts';
import { dropThinBases, listThinChanges, takeThinBase } from './thin.ts';

/** Keeps bases in the way that suits each LV, which may be thick or thin whatever its pool says now. */
export function createBases(locate: () => { pool: LvmPool; group: VolumeGroup }): Bases {
  return {
    async takeBase(ref, request) {
      const { pool, group } = locate();
      const listing = await group.read();
      const { lv } = requireReady(listing, ref);
      return (lv.thinPool ? takeThinBase : takeThickBase)({ pool, group, listing }, lv, request);
    },
    async listChanges(ref, versions, onRange) {
      const { pool, group } = locate();
      const listing = await group.readUnlessKnown();
      const { lv } = requireReady(listing, ref);
      return (lv.thinPool ? listThinChanges : listThickChanges)({ pool, group, listing }, lv, versions, onRange);
    },
    async dropBases(copies, hold) {
      const { group } = locate();
      const listing = await group.read();
      await dropThickBases(group, listing, copies, hold);
      await dropThinBases(group, listing, copies);
    },
  };
}
