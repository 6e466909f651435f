// Decides which of a schedule's snapshots or backups expire. It goes by counts and never by age, so no clock can expire them all.
import { KEEP_RULES, type Keep } from '../api/local-snapshot-schedule.ts';

/** The Ready snapshots that were cut together. They are kept or expired together. */
export interface Instant {
  /** The number of the run that took them. */
  run: number;
  time: number;
  claimUIDs: string[];
}

type Periods = Record<keyof Keep, unknown>;

const DAY_MS = 86_400_000;
/** The epoch began on a Thursday. */
const DAYS_SINCE_MONDAY = 3;

/** Returns the instants that no claim of theirs needs. Each claim counts its own, so a new one pushes out none of another's. */
export function expiredAmong<T extends Instant>(instants: T[], keep: Keep, timeZone: string): T[] {
  const periodsOf = periodsIn(timeZone);
  const newestFirst = instants.toSorted((first, second) => second.time - first.time || second.run - first.run);
  const periods = new Map(newestFirst.map((instant) => [instant, periodsOf(instant)]));
  const histories = Map.groupBy(
    newestFirst.flatMap((instant) => instant.claimUIDs.map((claimUID) => ({ claimUID, instant }))),
    ({ claimUID }) => claimUID,
  );
  const keptOf = (history: T[]) =>
    KEEP_RULES.flatMap((rule) => {
      const periodOf = (index: number) => periods.get(history[index] as T)?.[rule];
      // As restic does, a rule that has a count left over keeps the oldest too.
      const candidates = history.filter(
        (_, index) => periodOf(index) !== periodOf(index - 1) || index === history.length - 1,
      );
      return candidates.slice(0, keep[rule] ?? 0);
    });
  const kept = new Set(
    histories.values().flatMap((entries) => {
      const history = entries.map(({ instant }) => instant);
      // After the clock has been set back, older data bears later times than the latest, and must not use up its counts.
      const latest = history.reduce((best, instant) => (instant.run > best.run ? instant : best));
      return [...keptOf(history), ...keptOf(history.slice(history.indexOf(latest)))];
    }),
  );
  return instants.filter((instant) => !kept.has(instant));
}

function periodsIn(timeZone: string): (instant: Instant) => Periods {
  const fields = { year: 'numeric', month: 'numeric', day: 'numeric', hour: 'numeric', hourCycle: 'h23' } as const;
  const format = new Intl.DateTimeFormat('en-US', { timeZone, ...fields });
  return (instant) => {
    const parts = Object.fromEntries(
      format.formatToParts(instant.time).map(({ type, value }) => [type, Number(value)]),
    );
    const { year, month, day, hour } = parts as Record<'year' | 'month' | 'day' | 'hour', number>;
    const days = Date.UTC(year, month - 1, day) / DAY_MS;
    const weekly = Math.floor((days + DAYS_SINCE_MONDAY) / 7);
    return { last: instant, hourly: days * 24 + hour, daily: days, weekly, monthly: year * 12 + month };
  };
}
