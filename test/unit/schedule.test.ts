import { expect } from 'chai';
import { groupClaims } from '../../src/controller/schedule/claims.ts';
import { describeTerms, lastCutAmong } from '../../src/controller/schedule/history.ts';
import { expiredAmong } from '../../src/binding/expiry.ts';
import { dueTime, readTimetable, type Timetable } from '../../src/controller/schedule/times.ts';
import type { Json } from '../lab/api.ts';

const NOW = Date.parse('2030-01-01T00:00:30Z');
const read = (schedule: string, timeZone?: string) => readTimetable({ schedule, timeZone } as Json, NOW);
const iso = (time: number) => new Date(time).toISOString().slice(0, 16);

describe("a schedule's times", () => {
  function next(schedule: string, timeZone: string | undefined, after: string, count: number) {
    const timetable = read(schedule, timeZone) as Timetable;
    let time = Date.parse(`${after}Z`);
    return Array.from({ length: count }, () => iso((time = timetable(time))));
  }

  for (const [schedule, expected] of Object.entries({
    '0 2 * * *': '2030-01-01T02:00',
    '  0   2 * * *\n': '2030-01-01T02:00',
    '@daily': '2030-01-02T00:00',
    '@midnight': '2030-01-02T00:00',
    '5/15 * * * *': '2030-01-01T00:05',
    '0 0 ? * sun': '2030-01-06T00:00',
    '0 0 15 * 5': '2030-01-04T00:00',
  }))
    it(`reads ${JSON.stringify(schedule)} as a CronJob does`, () =>
      expect(next(schedule, undefined, '2030-01-01T00:00:30', 1)).to.eql([expected]));

  it('runs once on each day on which summer time begins or ends', () => {
    const berlin = (after: string) => next('30 2 * * *', 'Europe/Berlin', after, 3).map((time) => time.slice(5, 10));
    expect(berlin('2030-03-29T12:00')).to.eql(['03-30', '03-31', '04-01']);
    expect(berlin('2030-10-25T12:00')).to.eql(['10-26', '10-27', '10-28']);
  });

  for (const [schedule, timeZone, message] of [
    ['0 25 * * *', undefined, /"0 25 \* \* \*" cannot be read: .*hour/],
    ['0 2 * * fry', undefined, /cannot be read/],
    ['@dayly', undefined, /"@dayly" cannot be read/],
    ['0 0 31 2 *', undefined, /no time that ever comes/],
    ['0 2 * * *', 'Europe/Berlim', /timeZone "Europe\/Berlim" is no known zone/],
  ] as const)
    it(`refuses ${schedule} in ${timeZone ?? 'UTC'}`, () => expect(read(schedule, timeZone)).to.match(message));

  it('is due once for any number of missed times, and at once after the clock was set back', () => {
    const hourly = read('@hourly') as Timetable;
    expect(dueTime(hourly, NOW - 1e10, NOW)).to.be.below(NOW);
    expect(iso(dueTime(hourly, NOW, NOW))).to.equal('2030-01-01T01:00');
    expect(iso(dueTime(hourly, NOW + 2000, NOW))).to.equal('2030-01-01T01:00');
    expect(dueTime(hourly, NOW + 1e10, NOW)).to.equal(NOW);
  });
});

describe('the snapshots that a schedule keeps', () => {
  /** Each entry is a time in 2030, and the claims that were cut then. They are given in the order of their runs. */
  function kept(keep: object, entries: string[], timeZone = 'UTC') {
    const instants = entries.map((entry, run) => {
      const [time, claims = 'a'] = entry.split(' ');
      return { entry, run, time: Date.parse(`2030-${time}Z`), claimUIDs: [...claims] };
    });
    const expired = expiredAmong(instants, keep, timeZone);
    return instants.filter((instant) => !expired.includes(instant)).map(({ entry }) => entry);
  }
  const rows: [string, object, string[], number[], string?][] = [
    ['the last ones', { last: 2 }, ['01-01T00:00', '01-01T00:01', '01-01T00:02'], [1, 2]],
    ['the later run of one second', { last: 2 }, ['01-01T00:00', '01-01T00:00 aa', '01-01T00:01'], [1, 2]],
    ['the newest of an hour', { hourly: 2 }, ['01-01T00:00', '01-01T00:30', '01-01T01:00', '01-01T01:30'], [1, 3]],
    ['days that have one', { daily: 2 }, ['01-01T00:00', '01-02T00:00', '03-01T00:00', '03-01T01:00'], [1, 3]],
    ['days of its zone', { daily: 2 }, ['01-01T22:00', '01-01T22:30', '01-01T23:30'], [1, 2], 'Europe/Berlin'],
    ['weeks from Monday', { weekly: 2 }, ['01-05T00:00', '01-06T00:00', '01-07T00:00', '01-08T00:00'], [1, 3]],
    ['months', { monthly: 2 }, ['01-30T00:00', '01-31T00:00', '02-01T00:00', '02-02T00:00'], [1, 3]],
    ['the oldest, with a count left over', { daily: 2 }, ['01-01T00:00', '01-01T01:00', '01-01T02:00'], [0, 2]],
    ["a former claim's", { last: 1 }, ['01-01T00:00', '01-02T00:00', '01-03T00:00 b', '01-04T00:00 b'], [1, 3]],
    ['a group that one claim needs', { last: 1 }, ['01-01T00:00 ab', '01-02T00:00 ab', '01-03T00:00 a'], [1, 2]],
    [
      'the last ones of both times, after a jump back',
      { last: 2 },
      ['12-01T00:00', '12-02T00:00', '01-01T00:00', '01-02T00:00', '01-03T00:00'],
      [0, 1, 3, 4],
    ],
    ['the latest data, after a jump back', { last: 1 }, ['12-01T00:00', '01-01T00:00', '01-02T00:00'], [0, 2]],
  ];
  for (const [name, keep, entries, indexes, timeZone] of rows)
    it(`are ${name}`, () => expect(kept(keep, entries, timeZone)).to.eql(indexes.map((index) => entries[index])));
});

describe('the terms under which a snapshot expires at once', () => {
  const termsWith = (change = {}) =>
    describeTerms({ spec: { schedule: '@daily', keep: { last: 7 }, ...change } } as Json);

  it('end with any change that could expire it sooner', () => {
    for (const change of [{ keep: { last: 6 } }, { schedule: '* * * * *' }, { timeZone: 'Asia/Tokyo' }])
      expect(termsWith(change)).not.to.equal(termsWith());
  });

  it('outlast a change that means the same', () =>
    expect(termsWith({ schedule: '@daily ', timeZone: 'UTC', keep: { daily: 0, last: 7 } })).to.equal(termsWith()));
});

describe('the claims that a schedule cuts together', () => {
  const served = [...'abcde'].map((name) => ({
    name,
    claim: { metadata: { uid: name } },
    volume: { spec: { nodeName: name === 'e' ? 'far' : 'near' } },
  }));
  const podOf = (names: string) => ({
    metadata: { name: names },
    spec: { volumes: [...names].map((claimName) => ({ persistentVolumeClaim: { claimName } })) },
  });
  const instantOf = (names: string, run: number) => ({
    run,
    claimUIDs: [...names],
    snapshots: [...names].map((claimName) => ({ spec: { claimName } })),
  });
  const groups = (pods: string[], history: string[] = []) =>
    groupClaims(served as Json, pods.map(podOf) as Json, lastCutAmong(history.map(instantOf) as Json))
      .map((group) => group.map(({ name }) => name).join(''))
      .sort();

  it('are those that pods tie to each other', () => expect(groups(['ab', 'cbx'])).to.eql(['abc', 'd', 'e']));
  it('stay together while no pod uses them', () =>
    expect(groups(['c'], ['ad', 'abc', 'd'])).to.eql(['ab', 'c', 'd', 'e']));
  it('are on one node', () => expect(groups(['de'])).to.eql([...'abcde']));
});
