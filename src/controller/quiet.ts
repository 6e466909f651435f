// Most steps on the way end within moments. Reporting each would cost a write, and make the agent's own writes conflict.
import { findCondition } from '../api/conditions.ts';
import { isVolume, type StorageOwner } from '../api/owner.ts';
import type { Requeue } from '../kube/queue.ts';

const QUIET_MS = 10_000;

/** For how much longer a step that began at this time goes unreported, if at all. */
export function quietAfter(timestamp: string | undefined): Requeue {
  const ageMs = Date.now() - Date.parse(timestamp ?? '');
  // A time well in the future means that the clocks disagree.
  return Math.abs(ageMs) < QUIET_MS ? QUIET_MS - ageMs : undefined;
}

/** The same, for a new volume that has had no report yet. */
export function quietStart(owner: StorageOwner): Requeue {
  return isVolume(owner) && !findCondition(owner, 'Ready') ? quietAfter(owner.metadata.creationTimestamp) : undefined;
}
