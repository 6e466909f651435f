const UNITS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
const PART = /(\d+(?:\.\d+)?)(ms|d|h|m|s)/g;

/** Milliseconds, from the form that Kubernetes uses, such as 30s, 5m or 1h30m, or with days of 24 hours: 7d. */
export function parseDuration(text: string): number {
  if (text === '' || text.replace(PART, '') !== '')
    throw new Error(`"${text}" is not a duration such as 30s, 5m, 1h30m or 7d`);
  const parts = [...text.matchAll(PART)].map(([, count, unit]) => Number(count) * UNITS[unit as keyof typeof UNITS]);
  return Math.round(parts.reduce((sum, part) => sum + part));
}

export function formatDuration(milliseconds: number): string {
  let text = '';
  let rest = milliseconds;
  for (const [unit, size] of Object.entries(UNITS)) {
    if (rest >= size) text += `${Math.floor(rest / size)}${unit}`;
    rest %= size;
  }
  return text || '0s';
}

export function timeLeft(timestamp: string, now: number): string {
  return `${age(new Date(now).toISOString(), Date.parse(timestamp))} left`;
}

/** The time since a timestamp, in its largest unit. */
export function age(timestamp: string, now = Date.now()): string {
  const seconds = Math.max(0, Math.floor((now - Date.parse(timestamp)) / 1000));
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 120 * 60) return `${Math.floor(seconds / 60)}m`;
  return seconds < 48 * 3600 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}
