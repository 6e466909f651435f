import { expect } from 'chai';
import { snapshotsToForget } from '../../src/job/judge-forgetting.ts';
import { backup, day, plain, unfinished, without } from './backup-snapshots.ts';
import { table } from './table.ts';

const base = {
  ...{ action: 'Upkeep', namespace: 'db', schedule: 'nightly', depth: 'Forget' },
  ...{ claimUIDs: ['data'], keep: { last: 1 }, timeZone: 'UTC', now: day(20) },
};
const forgotten = ({ held, ...task }) => snapshotsToForget(held.flat(), task as never).sort();
const [first, second, third] = [backup('a', 1), backup('b', 2), backup('c', 3)];
const both = ['data', 'wal'];

describe('which backups a schedule forgets', () => {
  table(forgotten, base, [
    ['none of an empty repository', { held: [] }, []],
    ['not the only one, however old', { held: [first], keep: { hourly: 1 }, now: day(4000) }, []],
    ['an expired one, with its parts', { held: [first, second] }, ['a', 'a/data']],
    ['the oldest, in whatever order they lie', { held: [third, first, second], keep: { last: 2 } }, ['a', 'a/data']],
    [
      'the earlier of one day',
      { held: [first, backup('b', 2.25), backup('c', 2.75)], keep: { daily: 2 } },
      ['b', 'b/data'],
    ],
    [
      "by the days of the schedule's zone",
      { held: [first, backup('b', 2.25), backup('c', 2.75)], keep: { daily: 2 }, timeZone: 'Asia/Tokyo' },
      ['a', 'a/data'],
    ],
    [
      'all the claims of a backup together',
      { held: [backup('a', 1, both), backup('b', 2, both)], claimUIDs: both },
      ['a', 'a/data', 'a/wal'],
    ],
    [
      'not the last one of a claim that later backups lack',
      { held: [backup('a', 1, both), second, third], claimUIDs: both },
      ['b', 'b/data'],
    ],
    [
      'not the latest after the clock was set back',
      { held: [backup('a', 25), backup('b', 26), backup('c', 19)] },
      ['a', 'a/data'],
    ],
  ]);

  for (const [whose, other] of Object.entries({
    "another namespace's": (id, onDay) => backup(id, onDay, ['data'], { namespace: 'shop' }),
    "another schedule's": (id, onDay) => backup(id, onDay, ['data'], { schedule: 'nightly-2' }),
    'hand-made': (id, onDay) => backup(id, onDay, ['data'], { schedule: null }),
    "plain restic's": (id, onDay) => plain(id, onDay, 'db'),
    "another cluster's": (id, onDay) => backup(id, onDay, ['data#2']),
    "another schedule's unfinished": (id, onDay) => unfinished(id, onDay, ['data'], { schedule: 'hourly' }),
    "another cluster's unfinished": (id, onDay) => unfinished(id, onDay, ['data#2']),
  }))
    table(forgotten, base, [
      [`never ${whose} ones`, { held: [other('x', 1), other('y', 2), third] }, []],
      [`none of its own for ${whose} ones`, { held: [first, other('x', 2), other('y', 3)] }, []],
    ]);

  describe('once a claim is gone', () =>
    table(forgotten, base, [
      ['none, if it serves no claim', { held: [first, second], claimUIDs: [] }, []],
      [
        "only the blank claim's own, and none of its predecessor's",
        { held: [first, second, backup('c', 3, ['data#2']), backup('d', 4, ['data#2'])], claimUIDs: ['data#2'] },
        ['c', 'c/data'],
      ],
      [
        "not the predecessor's last, which it shares with a claim that stays",
        {
          held: [backup('a', 1, both), backup('b', 2, both), backup('c', 3, ['data#2', 'wal'])],
          claimUIDs: ['data#2', 'wal'],
        },
        ['a', 'a/data', 'a/wal'],
      ],
    ]));

  describe('of runs that are not whole', () => {
    const rewritten = (snapshots) => [...snapshots, { ...snapshots[0], id: 'copy', original: snapshots[0].id }];
    table(forgotten, base, [
      ['what a failed run has left, and not the good one before', { held: [first, unfinished('b', 2)] }, ['b/data']],
      [
        'one that has lost a part, and not the good one before',
        { held: [backup('a', 1, both), without('b/wal', backup('b', 2, both))], claimUIDs: both },
        ['b', 'b/data'],
      ],
      ['the rest of one that was half forgotten', { held: [without('a', first), second] }, ['a/data']],
      ['not one of whose parts restic has made a repaired copy', { held: [rewritten(first)] }, []],
      ['that one with its copy, once it has expired', { held: [rewritten(first), second] }, ['a', 'a/data', 'copy']],
    ]);
  });

  it("names a run's manifests first, so that what stays of it still names its claim", () => {
    expect(snapshotsToForget([...first, ...second], base as never)).to.eql(['a', 'a/data']);
  });

  it('keeps what was asked for through a year of nightly runs, of which every fifth fails', () => {
    const keep = { daily: 3, monthly: 3 };
    let held = first;
    for (let night = 2; night <= 365; night++) {
      held = [...held, ...(night % 5 === 0 ? unfinished : backup)(`n${night}`, night)];
      const gone = forgotten({ ...base, held, keep, now: day(night) });
      held = held.filter(({ id }) => !gone.includes(id));
    }
    // Nights 304 and 334 are the last of October and of November.
    const nights = [304, 334, 362, 363, 364];
    expect(held.map(({ id }) => id)).to.eql(nights.flatMap((night) => [`n${night}/data`, `n${night}`]));
  });
});
