import { overdueTime } from '../../src/controller/schedule/backups.ts';
import { table } from './table.ts';

const HOUR = 3_600_000;
const at = (hour: number) => new Date(hour * HOUR).toISOString();
const daily = (after: number) => (Math.floor(after / (24 * HOUR)) + 1) * 24 * HOUR;
const overdueHour = (history) => overdueTime(history, daily, 50 * HOUR) / HOUR;

describe('from when a claim lacks its backup', () => {
  const last = { status: { dataTime: at(24), completionTime: at(27) } };
  const atWork = { status: { dataTime: at(48) } };

  table(overdueHour, { good: [last], failed: [], unfinished: undefined, owedSince: 24 * HOUR }, [
    ['the next scheduled time', {}, 48],
    ['that, while its backup only waits', { unfinished: { status: {} } }, 48],
    ['once one that is at work has taken twice as long as the last', { unfinished: atWork }, 54],
    ['once its first has taken 23 hours', { unfinished: atWork, good: [] }, 71],
    ['the scheduled time again after a failure', { unfinished: atWork, failed: [{}] }, 48],
  ]);
});
