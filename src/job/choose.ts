// Decides which backup each claim of a restore comes from.
import { timestampOf } from '../api/conditions.ts';
import type { SurveyTask } from '../api/job-task.ts';
import { rankOf, shortID, type Backup, type Part } from './catalog.ts';
import { JobError } from './error.ts';

export interface Choice {
  backup: Backup;
  parts: Part[];
}

const describe = ({ id, time }: Backup) => `${shortID(id)} (${timestampOf(time)})`;

export function chooseBackups(all: Backup[], task: SurveyTask): { choices: Choice[]; warnings: string[] } {
  const eligible = eligibleAmong(all, task);
  const isWanted = ({ claimName }: Part) => task.claimNames?.includes(claimName) ?? true;
  const choices: Choice[] = [];
  const warnings: string[] = [];
  const seen = new Map<string, Backup>();
  for (const backup of eligible) {
    const wanted = backup.parts.filter(isWanted);
    const parts = wanted.filter(({ claimName }) => !seen.has(claimName));
    const newer = wanted.map(({ claimName }) => seen.get(claimName)).find(Boolean);
    for (const { claimName } of parts) seen.set(claimName, backup);
    if (parts.length === 0) continue;
    const names = parts.map(({ claimName }) => claimName).join(', ');
    const apart =
      newer &&
      `Claim ${names} was last backed up in ${describe(backup)}, and claims that were used with it in ${describe(newer)}.`;
    if (!apart || task.allowDifferentTimes) choices.push({ backup, parts });
    else if (!task.claimNames) warnings.push(`Left out: ${apart}`);
    else throw new JobError('DifferentTimes', `${apart} Name one backup by its id, or set allowDifferentTimes.`);
  }
  const missing = task.claimNames?.find((name) => !seen.has(name));
  if (missing) throw new JobError('SourceNotFound', `${scopeOf(task)} no claim ${missing}.`);
  if (!task.id && !task.before) for (const choice of choices) requireNoPredecessor(choice, eligible);
  return { choices, warnings: [...warnings, ...choices.flatMap(warnOfRewrites)] };
}

/** restic does not record whether it has left anything out of a snapshot that it has written anew. */
const warnOfRewrites = ({ backup, parts }: Choice) =>
  parts
    .filter(({ original }) => original)
    .map(
      ({ claimName }) =>
        `restic has written claim ${claimName} of backup ${describe(backup)} anew. If that was by its repair or ` +
        'rewrite, files may be missing or cut short.',
    );

const scopeOf = ({ id, before, namespace }: SurveyTask) =>
  id ? `Backup ${id} has` : `The backups of namespace ${namespace}${before ? ` up to ${before}` : ''} have`;

/** Returns the backups that the restore may take, the newest first. Nothing tells whose a plain snapshot is. */
function eligibleAmong(all: Backup[], { id, before, namespace, now }: SurveyTask): Backup[] {
  const own = all.filter((backup) => (backup.namespace ?? namespace) === namespace);
  const isAsked = (backup: Backup) => backup.id.startsWith(id ?? '') && !(backup.time > Date.parse(before ?? ''));
  const eligible = own.filter(isAsked).sort((first, second) => rankOf(second, now) - rankOf(first, now));
  if (id && eligible.length > 1) throw new JobError('SourceAmbiguous', `The IDs of several backups begin with ${id}.`);
  if (eligible.length > 0) return eligible;
  const others = [...new Set(all.filter(isAsked).flatMap((backup) => backup.namespace ?? []))].slice(0, 20);
  const advice = others.length > 0 ? ` Set fromNamespace to take those of ${others.join(', ')}.` : '';
  const asked = `${id ? ` ${id}` : ''} of namespace ${namespace}${before ? ` up to ${before}` : ''}`;
  throw new JobError('SourceNotFound', `The repository has no whole backup${asked}.${advice}`);
}

/**
 * In a new cluster, a schedule may back up blank claims before anyone restores. Or a claim was made anew on purpose. Only
 * a person can tell whether the latest backup or the earlier claim's is wanted.
 */
function requireNoPredecessor({ backup, parts }: Choice, eligible: Backup[]): void {
  for (const { claimName, since } of parts) {
    // After the clock has been set back, a claim's own backups bear times before its beginning.
    const isOfOtherData = (part: Part) => part.claimName === claimName && part.since !== since;
    const earlier = eligible.find((other) => other.time < since && other.parts.some(isOfOtherData));
    if (!earlier) continue;
    throw new JobError(
      'SourceAmbiguous',
      `Claim ${claimName} was made anew at ${timestampOf(since)}, so its latest backup, ${describe(backup)}, may be of ` +
        `a blank volume. For the data that it had until then, set before: "${timestampOf(since - 1000)}", which gives ` +
        `${describe(earlier)}. For the latest, set before: "${timestampOf(Math.max(backup.time, ...eligible.map(({ time }) => time)))}".`,
    );
  }
}
