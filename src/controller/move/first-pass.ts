import type { LocalMove } from '../../api/local-move.ts';
import { toBytes } from '../../api/quantity.ts';
import type { Member } from './members.ts';

/**
 * How much of the volumes has been copied once, as a percentage. Each later pass counts from zero again, and a first
 * pass may find more files or start anew, so the result is never less than what the move has shown already.
 */
export function firstPassProgress(members: Member[], { status }: LocalMove): string {
  const parts = members.map(({ volume, copy }) => {
    const { step = 'Filling', bytesDone = 0, bytesTotal = 0 } = copy?.status?.copy ?? {};
    // Only the end of the pass makes it whole, since an agent may have sent all that it knows of so far.
    const share = step === 'Filling' ? Math.min(0.99, bytesDone / Math.max(bytesTotal, 1)) : 1;
    return { share, size: toBytes(volume.spec.size) };
  });
  const whole = parts.reduce((sum, { size }) => sum + size, 0);
  const done = parts.reduce((sum, { share, size }) => sum + share * size, 0);
  return `${Math.max(Math.floor((100 * done) / Math.max(whole, 1)), parseInt(status?.progress ?? '0'))}%`;
}
