import { OPTIONAL_PREFIX } from '../tags.ts';

/** This tag on an LV says that its activation skip is the agent's, and ends when its RAID is whole. */
export const HELD_BACK_TAG = `${OPTIONAL_PREFIX}held-back=true`;
/** This tag on a volume group says where a leg had its integrity journal, until that has been replayed and wiped. */
export const JOURNAL_TAG = `${OPTIONAL_PREFIX}journal=`;
/** This tag on a volume group names a disk, by UUID, that was retired while RAID was running on it. */
export const RETIRED_AT_WORK_TAG = `${OPTIONAL_PREFIX}retired-at-work=`;
