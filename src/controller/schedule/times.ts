// When a schedule is due.
import { Cron } from 'croner';
import type { LocalSnapshotSchedule } from '../../api/local-snapshot-schedule.ts';
import { messageOf } from '../../kube/errors.ts';

/** Returns the first scheduled time after the given one. */
export type Timetable = (after: number) => number;

/** A claim whose snapshot or backup has failed is tried again after this long. It is longer than a snapshot may take. */
export const RETRY_MS = 15 * 60_000;
const CLOCK_TOLERANCE_MS = 60_000;

/** Whether something that has happened bears a time yet to come, which shows that the clock has been set back. */
export const liesAhead = (time: number, now: number) => time > now + CLOCK_TOLERANCE_MS;

/** Returns the schedule's times, or says why it has none. */
export function readTimetable({ schedule, timeZone }: LocalSnapshotSchedule['spec'], now: number): Timetable | string {
  const timezone = zoneOf({ timeZone });
  try {
    new Intl.DateTimeFormat('en-US', { timeZone: timezone });
  } catch {
    return `timeZone ${JSON.stringify(timeZone)} is no known zone. Use a name such as Europe/Berlin, or UTC.`;
  }
  try {
    // A CronJob also takes 5/15 for 5-59/15. A named hour runs once on a day on which summer time skips or repeats it.
    const cron = new Cron(schedule.trim(), {
      timezone,
      mode: '5-part',
      sloppyRanges: true,
      fixedTimeRule: 'no-wildcard',
    });
    const timetable: Timetable = (after) => cron.nextRun(new Date(after))?.getTime() ?? Infinity;
    return Number.isFinite(timetable(now))
      ? timetable
      : `schedule ${JSON.stringify(schedule)} names no time that ever comes.`;
  } catch (error) {
    const cause = messageOf(error)
      .replace(/^CronPattern: /, '')
      .replace(/\.?$/, '.');
    return `schedule ${JSON.stringify(schedule)} cannot be read: ${cause} Its fields are minute, hour, day of month, month and day of week.`;
  }
}

export function zoneOf({ timeZone = '' }: { timeZone?: string }): string {
  return timeZone.trim() || 'UTC';
}

/**
 * Returns when the next run is due, which is in the past if any time has been missed. So however many were missed, one
 * run makes up for them. After the clock has been set back, one run is due at once, and the schedule goes on from that.
 */
export function dueTime(timetable: Timetable, lastRunAt: number, now: number): number {
  return liesAhead(lastRunAt, now) ? now : timetable(lastRunAt);
}
