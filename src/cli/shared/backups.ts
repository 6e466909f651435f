// What several commands need to know of backups.
import { localBackups, type LocalBackup } from '../../api/local-backup.ts';
import { localSnapshotSchedules } from '../../api/local-snapshot-schedule.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { Label } from '../../api/names.ts';
import type { Client } from '../../kube/client.ts';
import { ignoreForbidden, ignoreMissingKind } from '../../kube/errors.ts';
import { pods, type Claim, type ObjectMeta } from '../../kube/types.ts';
import { matching, parsedFlag, parseName } from '../../runtime/flags.ts';
import { requireSecret } from './secrets.ts';
import type { Session } from './session.ts';

/** The plugin may be newer than the operator, whose CRDs then lack this kind. */
export async function listBackups(client: Client, namespace?: string): Promise<LocalBackup[]> {
  return (await client.list(localBackups, { namespace }).catch(ignoreMissingKind)) ?? [];
}

/** For commands that work without backups too. Returns undefined if the user may not read them. */
export function listVisibleBackups(client: Client, namespace?: string): Promise<LocalBackup[] | undefined> {
  return listBackups(client, namespace).catch(ignoreForbidden);
}

/** Whether the claim only serves a Job of a backup or a restore. */
export const isTemporaryClaim = ({ metadata }: Claim) => metadata.labels?.[Label.jobOf] !== undefined;

/** The Job's pod must go, and the kubelet must unmount the volume, before its deletion can go on. */
const CLEARING_MS = 5 * 60_000;

/** Whether this temporary volume has been deleted so lately that it is normal for it to be in use still. */
export function isBeingCleared({ metadata, spec }: LocalVolume, now: number): boolean {
  return spec.temporaryFor !== undefined && now - Date.parse(metadata.deletionTimestamp ?? '') < CLEARING_MS;
}

/** Returns the kubectl arguments that put back all claims of a backup that has succeeded. */
export function restoreCommand({ metadata, spec, status }: LocalBackup): string[] {
  const source = ['--from-backup', `backup/${status?.id ?? ''}`, '--secret', spec.secretName];
  return ['localvolume', 'restore', ...source, '-n', metadata.namespace ?? ''];
}

export const secretFlag = () =>
  parsedFlag(
    '--secret <name>',
    "the Secret with restic's environment; else that of the namespace's backups",
    parseName,
  );

export const runAsUserFlag = (fallback: string) =>
  parsedFlag('--run-as-user <id>', `the user that the Job runs as; else ${fallback}`, (text) =>
    Number(matching(/^\d{1,9}$/, 'a number such as 999')(text)),
  );

/** Returns the Secret that --secret names, or else the namespace's usual one. It must exist. */
export async function chooseSecret(session: Session, named: string | undefined): Promise<string> {
  return requireSecret(session, named ?? (await knownSecret(session)));
}

/** Returns the one Secret that the namespace's schedules use, or failing any, that its LocalBackups have. */
async function knownSecret({ client, namespace }: Session): Promise<string> {
  const schedules = (await client.list(localSnapshotSchedules, { namespace }).catch(ignoreMissingKind)) ?? [];
  const scheduled = schedules.flatMap(({ spec }) => spec.backup?.secretName ?? []);
  const good = (await listBackups(client, namespace)).filter(({ status }) => status?.phase === 'Succeeded');
  const [only, ...others] = new Set(scheduled.length > 0 ? scheduled : good.map(({ spec }) => spec.secretName));
  if (only && others.length === 0) return only;
  const found = only ? `uses the Secrets ${[only, ...others].join(', ')}` : 'has no backup that has succeeded';
  throw new Error(`namespace ${namespace} ${found}: name the repository's Secret with --secret`);
}

const LOG_POLL_MS = 2000;
const PROGRESS_LINE = /^(Claim .* \(\d+ of \d+\): |Waiting for another)/;

/**
 * Returns a function that says how far the owner's Job is, while one runs. A Job has no API token, so only its log tells,
 * which this reads with the user's own rights. `state` changes for as long as the Job runs, as that gives up by itself.
 */
export function watchJobOf(client: Client, { namespace, uid }: ObjectMeta) {
  let latest: { state: number; line?: string } | undefined;
  let readAt = -Infinity;
  return async () => {
    if (performance.now() - readAt < LOG_POLL_MS) return latest;
    readAt = performance.now();
    const [pod] = await client.list(pods, {
      namespace,
      labelSelector: `${Label.jobOf}=${uid}`,
      fieldSelector: 'status.phase=Running',
    });
    // The API server may have no way to the node, and the work goes on all the same.
    const line = pod && (await client.lastLogLine(pod, 'restic').catch(() => ''));
    return (latest = pod && { state: readAt, line: line && PROGRESS_LINE.test(line) ? line : latest?.line });
  };
}
