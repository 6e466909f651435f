// What the controller asks of a Job, and what the Job answers. A Job has no API token, so its task is its argument, and
// its answer is its termination message. A tenant can forge that message, so the controller checks it like any input.
import { createHash } from 'node:crypto';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import * as z from 'zod';
import { accessMode, volumeMode } from './fields.ts';
import { claimTemplate } from './leaked-volume.ts';
import { jobUser, type JobUser } from './local-backup.ts';
import { claimInBackup, heldBackup, type BackupSource, type ClaimInBackup } from './restored-backup.ts';
import type { Keep } from './local-snapshot-schedule.ts';
import { jobReasons } from './reasons.ts';

/** A Job finds each claim under this folder, by the claim's name. restic records those paths. */
export const DATA_PATH = '/data';
/** It finds the Secret's keys here as files too, for a certificate or a key that restic reads from one. */
export const SECRET_PATH = '/secret';
export const TERMINATION_PATH = '/dev/termination-log';

/** The fields of a pod that say on which nodes it may run. */
export const podPlacement = z.object({
  nodeSelector: z.record(z.string(), z.string()).optional(),
  tolerations: z.array(z.record(z.string(), z.union([z.string(), z.number()]))).optional(),
});

/** What a backup keeps of one claim, beside its data. docs/design/formats.md describes it. */
export const claimRecord = claimTemplate.extend({
  name: z.string().max(253),
  storageClassName: z.string().max(253),
  accessModes: z.array(accessMode).max(3),
  volumeMode,
  capacityBytes: z.int().positive(),
  encrypted: z.boolean(),
  /** It was read while it could be written to. */
  live: z.boolean(),
});

export type ClaimRecord = z.output<typeof claimRecord>;

export interface BackupTask {
  action: 'Backup';
  namespace: string;
  schedule?: string;
  time: string;
  /** Whether it makes the repository if there is none. */
  mayMakeRepository: boolean;
  user: JobUser;
  placement: z.output<typeof podPlacement>;
  /** `since` is when the claim's data began, which a restore carries over to a claim that it fills. */
  claims: { record: ClaimRecord; uid: string; since: string }[];
}

/** Lists the repository, and chooses the backups that a restore asks for. */
export interface SurveyTask extends Pick<BackupSource, 'id' | 'before' | 'claimNames'> {
  action: 'Survey';
  namespace: string;
  allowDifferentTimes: boolean;
  now: number;
}

export interface RestoreTask {
  action: 'Restore';
  claims: (ClaimInBackup & { name: string })[];
}

/**
 * How far an upkeep goes. `Forget` forgets a schedule's expired backups. `Prune` then frees their space, and reads a part
 * of the repository back. `Recheck` is for a repository that was found damaged: it reads all of it before it does the same.
 */
export type UpkeepDepth = 'Forget' | 'Prune' | 'Recheck';

export interface UpkeepTask {
  action: 'Upkeep';
  namespace: string;
  schedule: string;
  claimUIDs: string[];
  keep: Keep;
  timeZone: string;
  now: number;
  depth: UpkeepDepth;
}

export type Task = BackupTask | SurveyTask | RestoreTask | UpkeepTask;

export interface Order {
  task: Task;
  secretName: string;
  /** For how long the store may fail before the Job gives up. */
  patienceMs: number;
  /** The page of the answer that this Job is to give. */
  page: number;
}

const failure = z.object({ reason: z.enum(jobReasons), message: z.string().max(2000) });

export type Failure = z.output<typeof failure>;

const chosenClaim = z.object({
  name: z.string().regex(/^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/),
  time: z.iso.datetime(),
  data: claimInBackup,
  /** A backup that plain restic has made has neither of these. */
  record: claimRecord.optional(),
  placement: podPlacement.optional(),
  user: jobUser.optional(),
});

export type ChosenClaim = z.output<typeof chosenClaim>;

export const answers = {
  Backup: z.object({ id: z.string().max(64), bytesRead: z.int(), bytesAdded: z.int() }),
  Survey: z.object({
    held: z.array(heldBackup),
    chosen: z.array(chosenClaim),
    warnings: z.array(z.string()),
    refusal: failure.optional(),
  }),
  Restore: z.object({}),
  Upkeep: z.object({ pruned: z.boolean() }),
};

export type Answer<Action extends Task['action']> = z.output<(typeof answers)[Action]>;

/** The kubelet would replace a `$(NAME)` in an argument, so users' text must not appear there as it is. */
export const pack = (value: unknown) => deflateRawSync(JSON.stringify(value)).toString('base64');

const MOST_UNPACKED_BYTES = 8 * 2 ** 20;

export function unpack(text: string): unknown {
  return JSON.parse(inflateRawSync(Buffer.from(text, 'base64'), { maxOutputLength: MOST_UNPACKED_BYTES }).toString());
}

/** The kubelet keeps 12 KiB of a pod's termination messages, in equal shares, and a pod may be given sidecars. */
const PAGE_LENGTH = 3000;
export const MOST_PAGES = 32;

export interface Page {
  /** Stands for the whole answer, so that pages of two different ones are never joined. */
  digest: string;
  count: number;
  text: string;
}

/** Returns one page of an answer as a termination message. A longer answer takes one Job for each page. */
export function formatPage(outcome: { answer: object } | { failure: Failure }, page: number): string {
  const whole = pack(outcome);
  const digest = createHash('sha256').update(whole).digest('hex').slice(0, 12);
  return `${digest} ${Math.ceil(whole.length / PAGE_LENGTH)} ${whole.slice(page * PAGE_LENGTH, (page + 1) * PAGE_LENGTH)}`;
}

export function parsePage(message = ''): Page | undefined {
  const [, digest, count, text = ''] = /^(\w{12}) ([1-9]\d*) ([\w+/=]*)$/.exec(message) ?? [];
  return digest ? { digest, count: Number(count), text } : undefined;
}

/** Returns undefined unless the pages make up an answer to a task of this kind. */
export function readOutcome<Action extends Task['action']>(action: Action, pages: Page[]) {
  const schema = z.union([z.object({ failure }), z.object({ answer: answers[action] })]);
  try {
    return schema.parse(unpack(pages.map(({ text }) => text).join(''))) as
      { failure: Failure } | { answer: Answer<Action> };
  } catch {
    return undefined;
  }
}
