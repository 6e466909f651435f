// Writes a LocalRestore's status.
import { fails, findCondition, timestampOf, withFindings, type Finding } from '../../api/conditions.ts';
import { localRestores, type LocalRestore, type RestoreStatus } from '../../api/local-restore.ts';
import { hasReason, type Reason } from '../../api/reasons.ts';
import { sameJSON, updateStatus } from '../../kube/changes.ts';
import type { Context } from '../context.ts';
import type { RestoreContext } from './context.ts';

type Fields = { [Key in keyof RestoreStatus]?: RestoreStatus[Key] | null };

export const PREPARING = fails('Preparing', 'The data is being made ready. No pod is stopped until all of it is.');

const STEPS: Reason[] = [
  'Planned',
  'ReadingRepository',
  'JobRunning',
  'Preparing',
  'StoppingPods',
  'Fencing',
  'Restoring',
  'Cancelled',
];

/** From this many claims on, each write of the status is large, so progress is shown in tenths. */
export const MANY_CLAIMS = 64;

/** Writes the condition and these fields, and an Event if the reason is new. */
export async function reportRestore(context: Context, restore: LocalRestore, Complete: Finding, fields: Fields = {}) {
  const { client, events } = context;
  const now = client.now();
  const isNew = (name: keyof Fields) => fields[name] !== undefined && !sameJSON(fields[name], restore.status?.[name]);
  const hasAdvanced = (['phase', 'progress', 'pauseTime', 'committed'] as const).some(isNew);
  const updated = await updateStatus(client, localRestores, restore, {
    ...fields,
    progressTime: hasAdvanced ? timestampOf(now) : fields.progressTime,
    conditions: withFindings(restore, { Complete }, now),
  });
  const { status, reason, message } = Complete;
  if (reason !== findCondition(restore, 'Complete')?.reason && !restore.spec.planOnly)
    events[status === 'True' || hasReason(Complete, ...STEPS) ? 'normal' : 'warn'](restore, reason, message);
  return updated;
}

/**
 * Ends the restore. Its volumes go back to their present data only once this write has succeeded, which it cannot after
 * a commit that this pass has not seen.
 */
export async function endRestore(
  context: RestoreContext,
  restore: LocalRestore,
  outcome: Finding,
  fields: Fields = {},
) {
  const phase = outcome.status === 'True' ? 'Succeeded' : 'Failed';
  await reportRestore(context, restore, outcome, {
    ...fields,
    phase,
    completionTime: timestampOf(context.client.now()),
  });
  if (!restore.spec.planOnly) context.endedRestores.inc({ phase, reason: outcome.reason });
  return undefined;
}

/** `shares` has a number from 0 to 1 for each claim and snapshot. */
export function progressOf(shares: number[]): string {
  const step = shares.length > MANY_CLAIMS ? 10 : 1;
  const percent = (100 * shares.reduce((sum, share) => sum + share, 0)) / Math.max(shares.length, 1);
  return `${Math.floor(percent / step) * step}%`;
}
