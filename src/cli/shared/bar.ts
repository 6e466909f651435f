import type { Style } from './terminal.ts';

const WIDTH = 20;
const PERCENT = { warn: 85, bad: 90 };

/** Draws how full something is, followed by the percentage. */
export function bar(percent: number, style: Style): string {
  const filled = Math.min(WIDTH, Math.ceil((percent * WIDTH) / 100));
  const belowFull = percent >= PERCENT.warn ? style.warn : style.good;
  const paint = percent >= PERCENT.bad ? style.bad : belowFull;
  return `${paint('█'.repeat(filled))}${style.dim('░'.repeat(WIDTH - filled))} ${String(percent).padStart(3)}%`;
}
