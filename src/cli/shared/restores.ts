// What `status` and `explain` say of restores.
import { findCondition } from '../../api/conditions.ts';
import { isAtWork, localRestores, type LocalRestore } from '../../api/local-restore.ts';
import { hasReason } from '../../api/reasons.ts';
import type { Client } from '../../kube/client.ts';
import { ignoreMissingKind } from '../../kube/errors.ts';

/** A failure is listed for this long. Its claims have the data that they had, so nobody has to delete the LocalRestore. */
const FAILURE_SHOWN_MS = 3_600_000;

/** Leaves out those that only plan. The plugin may be newer than the operator, whose CRDs then lack this kind. */
export async function listRestores(client: Client, namespace?: string): Promise<LocalRestore[]> {
  const all = (await client.list(localRestores, { namespace }).catch(ignoreMissingKind)) ?? [];
  return all.filter(({ spec }) => !spec.planOnly);
}

export const isUnfinished = (restore: LocalRestore) =>
  isAtWork(restore) || (restore.status?.phase ?? 'Pending') === 'Pending';

/** The restore that is at work on the claim of this name. `restores` are those of the claim's namespace. */
export function restoreOf(restores: LocalRestore[], claimName: string): LocalRestore | undefined {
  return restores.find(
    (restore) => isAtWork(restore) && restore.status?.claims?.some(({ name }) => name === claimName),
  );
}

/** Says why a restore needs a person: it has just failed, it waits for one, or it has made no progress for `stalledMs`. */
export function troubleOfRestore(
  restore: LocalRestore,
  now: number,
  stalledMs: number,
): { reason: string; message: string } | undefined {
  const { metadata, status = {} } = restore;
  const complete = findCondition(restore, 'Complete');
  if (!isUnfinished(restore)) {
    const hasJustFailed = status.phase === 'Failed' && now - Date.parse(status.completionTime ?? '') < FAILURE_SHOWN_MS;
    return hasJustFailed ? complete : undefined;
  }
  const isRoutine =
    !complete ||
    hasReason(
      complete,
      'Planned',
      'WaitingForDeletion',
      'ClaimBusy',
      'ReadingRepository',
      'JobRunning',
      'Preparing',
      'StoppingPods',
      'Fencing',
      'Restoring',
    );
  if (isRoutine && now - Date.parse(status.progressTime ?? metadata.creationTimestamp) < stalledMs) return undefined;
  return complete ?? { reason: 'NotTakenUp', message: 'No controller has acted on it.' };
}

export function describeRestore(restore: LocalRestore): string {
  const { progress } = restore.status ?? {};
  return [progress, findCondition(restore, 'Complete')?.reason].filter(Boolean).join(', ') || 'not taken up yet';
}
