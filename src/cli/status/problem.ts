import type { Phase } from '../../api/fields.ts';

export interface Problem {
  /** The object, as kubectl names it. */
  subject: string;
  /** The claim or the snapshot that it concerns, as NAMESPACE/NAME. */
  claim?: string;
  snapshot?: string;
  /** Where it is, and for a volume or snapshot its phase. They decide how bad it is, and what shares its cause. */
  nodeName?: string;
  poolName?: string;
  phase?: Phase;
  reason: string;
  message: string;
  /** The arguments of a kubectl command. */
  command: string[];
}

/** A passing state, such as a volume being made, is a problem only once it has lasted this long. */
export const STALLED_AFTER_MS = 60_000;
