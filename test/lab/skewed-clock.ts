// Loaded into a program with `--import`, this sets its wall clock off by CLOCK_SKEW_MS.
import { pathToFileURL } from 'node:url';

const skewMs = Number(process.env.CLOCK_SKEW_MS ?? 0);

if (skewMs) {
  const now = Date.now.bind(Date);
  Date.now = () => now() + skewMs;
  globalThis.Date = new Proxy(Date, {
    construct: (target, args) => Reflect.construct(target, args.length > 0 ? args : [Date.now()]),
  });
}

export const HOUR_MS = 3_600_000;

/** The environment of a program on a machine whose clock is this far ahead. */
export const clockAhead = (milliseconds: number) => ({
  NODE_OPTIONS: `--import=${pathToFileURL(import.meta.filename).href}`,
  CLOCK_SKEW_MS: String(milliseconds),
});
