import * as z from 'zod';
import { conditionsField } from './conditions.ts';
import { conditionColumn, define, type Stored } from './definition.ts';
import * as field from './fields.ts';
import { backupSettings } from './local-backup.ts';
import { labelSelector } from './selector.ts';

export const MAX_SCHEDULED_CLAIMS = 1000;

export const KEEP_RULES = ['last', 'hourly', 'daily', 'weekly', 'monthly'] as const;

const count = (description: string) => z.int().min(0).max(1000).optional().describe(description);

const keep = z
  .object({
    last: count('The newest ones.'),
    hourly: count('The newest of each of this many hours that have one.'),
    daily: count('The same for days.'),
    weekly: count('The same for weeks, which begin on Monday.'),
    monthly: count('The same for months.'),
  })
  .meta({
    ...field.rules({
      rule: KEEP_RULES.map((rule) => `(has(self.${rule}) && self.${rule} > 0)`).join(' || '),
      message: `keeps nothing: set at least one of ${KEEP_RULES.join(', ')} to 1 or more`,
    }),
  });

const spec = z
  .object({
    selector: labelSelector.describe('The claims of this namespace to take snapshots of. {} is all of them.'),
    schedule: field.text(
      'When to take them, as in a CronJob.',
      256,
      String.raw`^\s*(@[a-zA-Z]+|\S+(\s+\S+){4})\s*$`,
      'must be five fields (minute, hour, day of month, month, day of week) such as "0 2 * * *", or a word such as @daily. Put a zone in timeZone',
    ),
    timeZone: field.optionalString('The zone of the schedule and of keep, such as Europe/Berlin. UTC if left out.', 64),
    suspend: z.boolean().default(false).describe('Take no snapshot or backup, and let none expire.'),
    keep: keep
      .optional()
      .describe('Which Ready snapshots of each claim stay, as restic forget counts them. Left out: none is taken.'),
    backup: z
      .object({ ...backupSettings, keep: keep.describe('Which backups of each claim stay. All others expire.') })
      .optional()
      .describe('Back the claims up at each of the times, by one LocalBackup for the claims of each pod.'),
  })
  .meta({
    description: 'The snapshots and backups wanted.',
    ...field.rules({ rule: 'has(self.keep) || has(self.backup)', message: 'set keep, backup or both' }),
  });

const status = z.object({
  lastSuccessTime: field
    .time('Every claim that it serves has a good snapshot and backup, as asked for, of this time or later.')
    .optional(),
  nextTime: field.time('When the next run is due.').optional(),
  run: z
    .object({
      number: z.int().describe('This counts the runs, and so orders them whatever the clock does.'),
      time: field.time('When it began.'),
      waiting: z
        .array(z.string().max(253))
        .max(MAX_SCHEDULED_CLAIMS)
        .describe('The claims that it has yet to take up. It waits for them until the next run.'),
    })
    .optional()
    .describe('The latest run.'),
  upkeep: z
    .object({
      time: field.time('When expired backups were last looked for.'),
      pruneTime: field.time('When their space was last freed, and the repository checked.').optional(),
    })
    .optional()
    .describe('The care of its repository.'),
  conditions: conditionsField(
    'Ready: whether it serves every claim that it selects; the message names the others. Pruned: how the last care of its repository went.',
  ),
});

const schema = z
  .object({ spec, status: status.optional().describe('What the controller has done.') })
  .describe('Takes snapshots or backups of claims at set times, and deletes the old ones.');

export type LocalSnapshotSchedule = Stored<typeof schema>;
export type Keep = z.output<typeof keep>;

export const localSnapshotSchedules = define({
  kind: 'LocalSnapshotSchedule',
  shortNames: ['lsched'],
  namespaced: true,
  schema,
  rules: [
    {
      rule: 'size(self.metadata.name) <= 63',
      message: 'the name must have at most 63 characters, as it becomes a label',
    },
  ],
  columns: [
    { name: 'Schedule', jsonPath: '.spec.schedule' },
    { name: 'Zone', jsonPath: '.spec.timeZone', priority: 1 },
    { name: 'Last success', jsonPath: '.status.lastSuccessTime', type: 'date' },
    { name: 'Next', jsonPath: '.status.nextTime' },
    conditionColumn('Ready', 'Ready', 'status'),
    conditionColumn('Reason', 'Ready', 'reason'),
    conditionColumn('Message', 'Ready', 'message'),
  ],
});
