import { expect } from 'chai';
import { leakName } from '../../src/api/identity.ts';
import { listVisibleBackups } from '../../src/cli/shared/backups.ts';
import { refuseTemporary } from '../../src/cli/shared/claims.ts';
import { withoutHandedOver } from '../../src/cli/shared/restores.ts';
import { backupProblems } from '../../src/cli/status/backups.ts';
import { setTemporaryApart } from '../../src/cli/status/overview.ts';
import { ownerProblems } from '../../src/cli/status/owners.ts';
import { rank } from '../../src/cli/status/problem.ts';
import { protectionLines, protectionTotals, summarizeProtection } from '../../src/cli/status/protection.ts';
import { restoreProblems } from '../../src/cli/status/restores.ts';
import { scheduleProblems } from '../../src/cli/status/schedules.ts';
import { ApiError } from '../../src/kube/errors.ts';
import type { Json } from '../lab/api.ts';

const NOW = Date.parse('2030-01-10T00:00:00Z');
const ago = (hours) => new Date(NOW - hours * 3_600_000).toISOString();
const meta = (name, more = {}) => ({ namespace: 'db', name, uid: `${name}-uid`, creationTimestamp: ago(99), ...more });
const condition = (type, status, reason) => ({ type, status, reason, message: 'Why.' });
const claim = (name, more = {}): Json => ({
  metadata: meta(name, more),
  spec: { volumeName: name },
  status: { phase: 'Bound' },
});
const volume = (name, ...conditions): Json => ({
  kind: 'LocalVolume',
  metadata: { name, creationTimestamp: ago(99), finalizers: ['localvolume.io/cleanup'] },
  spec: { claimRef: meta(name) },
  status: { conditions },
});
const snapshot = (claimName, claimUID, phase = 'Ready'): Json => ({
  metadata: meta('s'),
  spec: { claimName },
  status: { phase, request: { claimUID } },
});
const backup = (id, hours, uid, phase = 'Succeeded'): Json => ({
  metadata: meta(id, { creationTimestamp: ago(hours), labels: { 'localvolume.io/schedule': 'nightly' } }),
  spec: {},
  status: { phase, id, dataTime: ago(hours), claims: uid && [{ uid }] },
});
const plain: Json = { warn: (text) => text };
const temporaryClaim = claim('temporary', { labels: { 'localvolume.io/job-of': 'uid' } });

describe('what status says protects a claim', () => {
  const facts = {
    claims: [...['all', 'bare', 'limping', 'foreign'].map((name) => claim(name)), temporaryClaim],
    volumes: [
      volume('all', condition('Degraded', 'False', 'Redundant')),
      volume('limping', condition('Degraded', 'True', 'LegMissing')),
      ...['bare', 'temporary'].map((name) => volume(name)),
    ],
    snapshots: [snapshot('all', 'all-uid'), snapshot('bare', 'earlier-uid'), snapshot('bare', 'bare-uid', 'Pending')],
    backups: [
      ...[backup('new', 3, 'all-uid'), backup('old', 27, 'all-uid'), backup('torn', 1, 'all-uid', 'Failed')],
      backup('earlier', 1, 'earlier-uid'),
    ],
  };

  it('is only what is whole, and of this very claim', () => {
    const protection = summarizeProtection(facts, NOW);
    expect(protectionLines(protection, plain)).to.deep.equal([
      'CLAIM        PROTECTED BY',
      'db/bare      nothing',
      'db/limping   nothing; its RAID says LegMissing',
      'db/all       RAID, 1 snapshot, backup new (3h old)',
      '',
    ]);
    expect(protectionTotals(protection)).to.deep.equal([
      ['Protected:', 'of 3 claims, 1 by RAID, 1 by snapshots, 1 by a backup (at most 3h old), 2 by nothing'],
    ]);
  });

  it('is not "nothing" to a user who may not read the volumes or the backups', () => {
    for (const [hidden, means] of Object.entries({ volumes: 'RAID', backups: 'Backup' })) {
      const protection = summarizeProtection({ ...facts, [hidden]: undefined }, NOW);
      expect(protection.unchecked).to.deep.equal([means]);
      expect(protectionLines(protection, plain)[1]).to.match(/^db\/bare +nothing that you may see$/);
    }
  });

  it('needs neither the CRD of backups nor the right to read them', async () => {
    const refusing = (code): Json => ({ list: () => Promise.reject(new ApiError('GET', code, {})) });
    expect(await listVisibleBackups(refusing(404))).to.deep.equal([]);
    expect(await listVisibleBackups(refusing(403))).to.equal(undefined);
  });

  it('stays short with thousands of claims, and has them all as data', () => {
    const names = Array.from({ length: 5000 }, (_, index) => `c${index}`);
    const [claims, volumes] = [names.map((name) => claim(name)), names.map((name) => volume(name))];
    const backups = names.slice(0, -1).map((name) => backup(name, 1, `${name}-uid`));
    const protection = summarizeProtection({ claims, volumes, backups, snapshots: [] }, NOW);
    const lines = protectionLines(protection, plain);
    expect([protection.claims.length, lines.length]).to.deep.equal([5000, 53]);
    expect([lines[1], lines[51]]).to.deep.equal(['db/c4999   nothing', 'and 4950 more, which -o yaml lists']);
  });
});

describe('what status says of a schedule of backups', () => {
  const failing = (type, reason) => ({ status: { conditions: [condition(type, 'False', reason)] } });
  const cases: [string, Json, Json[], string[]][] = [
    ['that works', { status: { nextTime: ago(-1) } }, [backup('b', 30, 'uid')], []],
    ['that fail', failing('Ready', 'BackupsFailing'), [], ['BackupsFailing DataAtRisk']],
    ['whose backup has just been made', {}, [backup('b', 0.5, undefined, 'Pending')], []],
    ['whose backup does not begin', {}, [backup('b', 2, undefined, 'Pending')], ['BackupOverdue DataAtRisk']],
    ['whose backup is large', {}, [backup('b', 20, 'uid', 'Running')], []],
    ['whose backup does not end', {}, [backup('b', 25, 'uid', 'Running')], ['BackupOverdue DataAtRisk']],
    ['that no controller serves', { status: { nextTime: ago(2) } }, [], ['BackupOverdue DataAtRisk']],
    ['that cannot prune', failing('Pruned', 'RepositoryLocked'), [], ['UpkeepFailing Upkeep']],
    ['whose check finds errors', failing('Pruned', 'RepositoryDamaged'), [], ['RepositoryDamaged DataAtRisk']],
    ['that are no longer asked for', { ...failing('Pruned', 'StoreFull'), spec: {} }, [], []],
    ['that is suspended', { ...failing('Pruned', 'StoreFull'), spec: { backup: {}, suspend: true } }, [], []],
  ];
  for (const [situation, more, backups, expected] of cases) {
    it(situation, () => {
      const schedules = [{ metadata: meta('nightly'), spec: { backup: {} }, ...more }];
      const problems = rank(scheduleProblems({ schedules, backups }, NOW));
      expect(problems.map(({ reason, severity }) => `${reason} ${severity}`)).to.deep.equal(expected);
    });
  }
});

describe('a backup by hand that has failed', () => {
  const byHand = (name, hours, phase): Json => ({
    metadata: meta(name, { creationTimestamp: ago(hours) }),
    spec: { claimNames: ['data'] },
    status: {
      ...{ phase, completionTime: ago(hours), claims: [{ name: 'data' }] },
      conditions: [condition('Complete', 'False', 'StoreFull')],
    },
  });

  it('is listed for an hour, or until its claims have been backed up', () => {
    const listed = (...backups) => backupProblems(backups, NOW).map(({ subject, reason }) => `${subject} ${reason}`);
    const failed = byHand('failed', 0.5, 'Failed');
    expect(listed(failed, byHand('earlier', 0.7, 'Succeeded'))).to.eql(['lbackup/failed StoreFull']);
    expect(listed(failed, byHand('later', 0.2, 'Succeeded'))).to.eql([]);
    expect(listed(byHand('old', 2, 'Failed'))).to.eql([]);
  });
});

describe('a restore from a backup', () => {
  const restore = (phase, reason, completionTime?): Json => ({
    metadata: meta('back'),
    status: {
      ...{ phase, completionTime, claims: [{ nodeName: 'a', backup: { filledID: 'group:filled' } }] },
      conditions: [condition('Complete', 'False', reason)],
    },
  });

  it('is not stalled while its Job runs, however long that takes', () => {
    expect(restoreProblems([restore('Preparing', 'JobRunning')], NOW)).to.eql([]);
    expect(restoreProblems([restore('Preparing', 'Preparing')], NOW)).to.have.length(1);
  });

  it('leaks nothing by the record through which it hands its data over', () => {
    const record: Json = { metadata: { name: leakName('a', 'group:filled'), creationTimestamp: ago(2) } };
    const isListed = (each) => withoutHandedOver([record], [each]).length === 1;
    const ended = [restore('Succeeded', '', ago(1)), restore('Succeeded', '', ago(3)), restore('Failed', '', ago(1))];
    expect([restore('Switching', 'Restoring'), ...ended].map(isListed)).to.eql([false, false, true, true]);
  });
});

describe('a temporary volume', () => {
  const temporary = volume('temporary', condition('Ready', 'False', 'NodeRemoved'));
  temporary.spec.temporaryFor = { kind: 'LocalBackup', namespace: 'db', name: 'nightly' };

  it("needs attention only when its deletion is stuck, and not as a user's claim", () => {
    const problemsOf = (each) => {
      const rest: Json = { snapshots: [], replicas: [], operator: { now: NOW } };
      const overview = setTemporaryApart({ ...rest, volumes: [each], claims: [temporaryClaim] });
      expect([overview.volumes, overview.claims]).to.deep.equal([[], []]);
      return ownerProblems(overview).map(({ subject, claim }) => [subject, claim]);
    };
    expect(problemsOf(temporary)).to.deep.equal([]);
    const deleted = { ...temporary, metadata: { ...temporary.metadata, deletionTimestamp: ago(1) } };
    expect(problemsOf(deleted)).to.deep.equal([['lvol/temporary', undefined]]);
    expect(problemsOf({ ...deleted, metadata: { ...deleted.metadata, deletionTimestamp: ago(0.05) } })).to.eql([]);
  });

  it('is refused by the commands that would give it up or change it', () => {
    expect(() => refuseTemporary(temporary)).to.throw('only serves LocalBackup db/nightly');
  });
});
