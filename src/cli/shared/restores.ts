// What `status` and `explain` say of restores.
import { findCondition } from '../../api/conditions.ts';
import { leakName } from '../../api/identity.ts';
import type { LeakedVolume } from '../../api/leaked-volume.ts';
import { isAtWork, localRestores, type LocalRestore } from '../../api/local-restore.ts';
import { hasReason } from '../../api/reasons.ts';
import type { Client } from '../../kube/client.ts';
import { ignoreMissingKind } from '../../kube/errors.ts';
import { hasJustFailed } from './failures.ts';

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

/**
 * Leaves out the records through which a restore hands a backup's data to its claims, as they are no leaks. The agent
 * drops them a moment after the restore has ended. A record of the same name that is written later is another one.
 */
export function withoutHandedOver(records: LeakedVolume[], restores: LocalRestore[]): LeakedVolume[] {
  const handing = restores.filter((restore) => isAtWork(restore) || restore.status?.phase === 'Succeeded');
  const byRecord = new Map(
    handing.flatMap(({ status }) =>
      (status?.claims ?? []).flatMap(({ nodeName, backup }) =>
        backup?.filledID ? [[leakName(nodeName, backup.filledID), status?.completionTime] as const] : [],
      ),
    ),
  );
  return records.filter(({ metadata: { name, creationTimestamp } }) => {
    const endedAt = byRecord.get(name);
    return !byRecord.has(name) || (endedAt !== undefined && creationTimestamp >= endedAt);
  });
}

/** Says why a restore needs a person: it has just failed, it waits for one, or it has made no progress for `stalledMs`. */
export function troubleOfRestore(
  restore: LocalRestore,
  now: number,
  stalledMs: number,
): { reason: string; message: string } | undefined {
  const { metadata, status = {} } = restore;
  const complete = findCondition(restore, 'Complete');
  if (!isUnfinished(restore)) return hasJustFailed(restore, now) ? complete : undefined;
  // A Job takes as long as its data needs, and ends by itself if it does not start or its store does not answer.
  if (hasReason(complete, 'ReadingRepository', 'JobRunning')) return undefined;
  const isRoutine =
    !complete ||
    hasReason(
      complete,
      'Planned',
      'WaitingForDeletion',
      'ClaimBusy',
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
