import { lastGoodBackup } from '../../src/api/local-backup.ts';
import type { Json } from '../lab/api.ts';
import { table } from './table.ts';

const backup = (name: string, day: number, phase = 'Succeeded', uid = 'now'): Json => ({
  metadata: { name },
  spec: { claimNames: ['wal', 'data'] },
  status: { phase, dataTime: `2030-01-0${day}T00:00:00Z`, claims: [{ uid: 'wal' }, { name: 'data', uid }] },
});

describe("a claim's last good backup", () =>
  table(({ backups }) => lastGoodBackup(backups, { name: 'data', uid: 'now' })?.metadata.name, {}, [
    ['is none if it has had none', { backups: [] }, undefined],
    ['is that of the latest data', { backups: [backup('b', 2), backup('c', 3), backup('a', 1)] }, 'c'],
    ['is not one that has failed', { backups: [backup('a', 1), backup('b', 2, 'Failed')] }, 'a'],
    ['is not one that is at work', { backups: [backup('a', 1, 'Running')] }, undefined],
    ['is not that of an earlier claim of its name', { backups: [backup('a', 1, 'Succeeded', 'gone')] }, undefined],
  ]));
