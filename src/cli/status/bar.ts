import type { Style } from '../shared/terminal.ts';
import { Limit } from './usage.ts';

const WIDTH = 20;

/** Draws how full something is, followed by the percentage. */
export function bar(percent: number, style: Style): string {
  const filled = Math.min(WIDTH, Math.ceil((percent * WIDTH) / 100));
  const belowFull = percent >= Limit.thinData ? style.warn : style.good;
  const paint = percent >= Limit.pool ? style.bad : belowFull;
  return `${paint('█'.repeat(filled))}${style.dim('░'.repeat(WIDTH - filled))} ${String(percent).padStart(3)}%`;
}
