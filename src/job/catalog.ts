// How backups lie in a repository. docs/design/formats.md describes this, and every later version must read it.
//
// Each claim is one restic snapshot, called a part. A last snapshot holds the claims' manifests, and is written only when
// all parts are whole. So a backup counts only if that one is there.
import * as z from 'zod';
import { claimRecord, DATA_PATH, podPlacement } from '../api/job-task.ts';
import { jobUser } from '../api/local-backup.ts';
import { claimInBackup } from '../api/restored-backup.ts';
import { run } from './commands.ts';
import type { Session } from './restic.ts';

export const MANIFEST_PATH = '/claims.json';

export const manifest = z.object({
  version: z.literal(1),
  user: jobUser,
  placement: podPlacement,
  claims: z.array(claimRecord.extend({ top: claimInBackup.shape.top })),
});

export type Manifest = z.output<typeof manifest>;

/** All of a backup's snapshots have `run`, and any `schedule`. The last has `parts`, and the others the rest. */
type Tags = Partial<Record<'run' | 'schedule' | 'parts' | 'claim-uid' | 'since', string>>;

const TAG_PREFIX = 'localvolume-';

export const tagArguments = (tags: Tags) =>
  Object.entries(tags).flatMap(([name, value]) => (value ? ['--tag', `${TAG_PREFIX}${name}=${value}`] : []));

const snapshot = z.object({
  id: z.string(),
  time: z.string().transform((text) => Date.parse(text)),
  hostname: z.string().default(''),
  paths: z.array(z.string()).nullish(),
  tags: z
    .array(z.string())
    .nullish()
    .transform((all): Tags => {
      const ours = (all ?? []).filter((tag) => tag.startsWith(TAG_PREFIX));
      return Object.fromEntries(ours.map((tag) => tag.slice(TAG_PREFIX.length).split('=') as [string, string]));
    }),
  summary: z.object({ total_bytes_processed: z.number() }).optional(),
  /** The snapshot from which restic's `repair`, `rewrite`, `tag` or `copy` has made this one. */
  original: z.string().optional(),
});

export type Snapshot = z.output<typeof snapshot>;

export interface Part {
  snapshotID: string;
  claimName: string;
  path: string;
  /** Undefined if a restic before 0.17 has made it. */
  bytes: number | undefined;
  claimUID?: string;
  since: number;
  original: string | undefined;
}

export interface Backup {
  /** That of its last snapshot. */
  id: string;
  time: number;
  /** Undefined for a snapshot that plain restic has made. */
  namespace?: string;
  schedule?: string;
  parts: Part[];
}

export const shortID = (id: string) => id.slice(0, 8);

export async function listSnapshots(session: Session): Promise<Snapshot[]> {
  return z.array(snapshot).parse(JSON.parse(await run(session, ['snapshots', '--json', '--no-lock'])));
}

/** Returns the backups that count. */
export function backupsAmong(snapshots: Snapshot[]): Backup[] {
  const current = withoutReplaced(snapshots);
  const runs = Map.groupBy(current, ({ tags }) => tags.run);
  const ours = current.flatMap(({ id, time, hostname, tags }): Backup[] => {
    const parts = tags.run && tags.parts ? (runs.get(tags.run) ?? []).filter((each) => !each.tags.parts) : [];
    if (parts.length === 0 || parts.length !== Number(tags.parts)) return [];
    return [{ id, time, namespace: hostname, schedule: tags.schedule, parts: parts.map(partOf) }];
  });
  return [...ours, ...plainBackups(runs.get(undefined) ?? [])];
}

/** Without --forget, `restic repair snapshots` and `restic rewrite` leave a snapshot beside its copy, with the same tags. */
function withoutReplaced(snapshots: Snapshot[]): Snapshot[] {
  const versions = Map.groupBy(snapshots, ({ id, tags, paths }) => (tags.run ? `${tags.run} ${paths?.join()}` : id));
  return [...versions.values()].flatMap((same) => {
    const isReplaced = ({ id }: Snapshot) => same.some(({ original }) => original === id);
    return same.find((each) => !isReplaced(each)) ?? [];
  });
}

function partOf({ id, paths, tags, summary, original }: Snapshot): Part {
  const path = paths?.[0] ?? '';
  const claim = { claimName: path.slice(DATA_PATH.length + 1), claimUID: tags['claim-uid'] };
  const since = Date.parse(tags.since ?? '');
  return { snapshotID: id, path, bytes: summary?.total_bytes_processed, ...claim, since, original };
}

/** The samples of 0.2.0 ran plain restic on /data, with the claim's name as the host. */
function plainBackups(snapshots: Snapshot[]): Backup[] {
  const ofClaims = snapshots.filter(
    ({ paths, hostname }) => paths?.join() === DATA_PATH && /^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/.test(hostname),
  );
  return [...Map.groupBy(ofClaims, ({ hostname }) => hostname)].flatMap(([claimName, history]) => {
    const since = Math.min(...history.map(({ time }) => time));
    return history.map((each) => ({
      ...{ id: each.id, time: each.time },
      parts: [{ ...partOf(each), claimName, since }],
    }));
  });
}

/** A backup that is dated ahead of the clock was made before that was set back, so it ranks below all others. */
export const rankOf = ({ time }: Backup, now: number) => (time > now + 60_000 ? -1 / time : time);
