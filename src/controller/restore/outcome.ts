import { currentCondition, fails, type Finding } from '../../api/conditions.ts';
import type { StorageOwner } from '../../api/owner.ts';
import { isUnderWay } from '../../api/reasons.ts';

/** How one claim or snapshot stands after the commit: it has its data, it can no longer get it, or it waits for this. */
export type Outcome = 'Done' | 'Gone' | Finding;

export const COMMITTED = fails('Restoring', 'All of the data is ready, and is being given to the claims.');

export function waitingFor(name: string, owner: StorageOwner): Finding {
  const ready = currentCondition(owner, 'Ready');
  if (!ready || ready.status === 'True' || isUnderWay(ready)) return COMMITTED;
  return fails(ready.reason, `The restore only goes forward, and waits for ${name}. ${ready.message}`);
}
