// Shows how far moves are.
import { findCondition } from '../../api/conditions.ts';
import { formatDuration } from '../../api/duration.ts';
import { isOver, type LocalMove } from '../../api/local-move.ts';
import { describeBytes } from '../../api/quantity.ts';
import { hasReason } from '../../api/reasons.ts';
import { styleFor } from '../shared/style.ts';
import { eraseLines, tell } from '../shared/terminal.ts';
import { wrap } from '../shared/text.ts';

const BAR_WIDTH = 24;
/** Where lines cannot be redrawn, one is printed when the reason changes, and otherwise this often. */
const LOG_EVERY_MS = 10_000;

/**
 * Such as "42% of 10Gi, 200Mi/s, 30s left" during the first pass, and otherwise what the move waits for. Nobody knows how
 * many passes follow the first, so those show how much has been sent, which only grows.
 */
export function describeProgress(move: LocalMove): string {
  const { bytesDone = 0, bytesTotal = 0, bytesSent = 0, bytesPerSecond, progress = '0%' } = move.status ?? {};
  const complete = findCondition(move, 'Complete');
  if (!complete) return 'No controller has taken it up yet.';
  if (!hasReason(complete, 'Copying', 'Verifying') || bytesTotal === 0) return complete.message;
  const isFirstPass = complete.reason === 'Copying' && progress !== '100%';
  const amount = isFirstPass
    ? `${progress} of ${describeBytes(bytesTotal)}`
    : `${describeBytes(bytesSent)} sent in all`;
  if (!bytesPerSecond) return `${complete.message} ${amount}`;
  const seconds = Math.ceil((bytesTotal - bytesDone) / bytesPerSecond);
  const left = formatDuration((seconds > 600 ? Math.ceil(seconds / 60) * 60 : seconds) * 1000);
  return `${complete.message} ${amount}, ${describeBytes(bytesPerSecond)}/s, ${left} left${isFirstPass ? '' : ' of this pass'}`;
}

/** Writes to standard error: bars that are redrawn on a terminal, and plain lines elsewhere. */
export class MoveDisplay {
  readonly #logged = new Map<string, { reason?: string; at: number }>();
  #drawnLines = 0;

  show(moves: LocalMove[]): void {
    const { stderr } = process;
    const style = styleFor(stderr);
    eraseLines(this.#drawnLines);
    for (const move of moves) if (isOver(move) || !stderr.isTTY) this.#log(move);
    if (!stderr.isTTY) return;
    // A line that wraps could not be drawn over.
    const width = Math.max((stderr.columns || 100) - 8, 20);
    const lines = moves
      .filter((move) => !isOver(move))
      .flatMap((move) => {
        const filled = Math.round((parseInt(move.status?.progress ?? '0') * BAR_WIDTH) / 100);
        const bar = style.good('█'.repeat(filled)) + style.dim('░'.repeat(BAR_WIDTH - filled));
        const title = `${move.status?.phase ?? 'Pending'} ${move.metadata.name}`.slice(
          0,
          Math.max(width - BAR_WIDTH, 0),
        );
        return [
          `${bar} ${title}`,
          ...wrap(describeProgress(move), width).map((line) => style.dim(line.slice(0, width))),
        ];
      });
    for (const line of lines) tell(`      ${line}`);
    this.#drawnLines = lines.length;
  }

  #log(move: LocalMove): void {
    const { uid, name } = move.metadata;
    const reason = findCondition(move, 'Complete')?.reason;
    const last = this.#logged.get(uid);
    const isDue =
      hasReason(findCondition(move, 'Complete'), 'Copying', 'Verifying') &&
      performance.now() - (last?.at ?? 0) > LOG_EVERY_MS;
    if (!reason || (last?.reason === reason && !isDue)) return;
    this.#logged.set(uid, { reason, at: performance.now() });
    tell(`      ${name}: ${describeProgress(move)}`);
  }
}
