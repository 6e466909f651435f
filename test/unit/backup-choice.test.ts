import { expect } from 'chai';
import { backupsAmong } from '../../src/job/catalog.ts';
import { chooseBackups } from '../../src/job/choose.ts';
import { JobError } from '../../src/job/error.ts';
import type { Json } from '../lab/api.ts';
import { backup, day, plain, unfinished, without } from './backup-snapshots.ts';
import { table } from './table.ts';

const base = { action: 'Survey', namespace: 'db', allowDifferentTimes: false, now: day(20) };
const choose = ({ held, ...task }: Json) => chooseBackups(backupsAmong(held.flat()), { ...base, ...task });

/** Returns the snapshots that are restored, or the reason of the refusal. */
function chosen(facts: Json) {
  try {
    return choose(facts).choices.flatMap(({ parts }) => parts.map(({ snapshotID }) => snapshotID));
  } catch (error) {
    if (error instanceof JobError) return error.reason;
    throw error;
  }
}

const both = ['data', 'wal'];
const [first, second, third] = [backup('a1', 1), backup('a2', 2), backup('c', 3)];

describe('which backup a restore takes', () => {
  const foreign = backup('x', 4, ['data'], { namespace: 'shop' });

  it("restic's repaired copy of a part, with a warning, whether or not the original is still there", () => {
    const repaired = [...third, { ...third[0], id: 'copy', original: 'c/data' }];
    for (const held of [repaired, repaired.slice(1)]) {
      expect(chosen({ held: [first, held] })).to.eql(['copy']);
      expect(choose({ held: [first, held] }).warnings.join()).to.contain('files may be missing');
    }
    expect(choose({ held: [third] }).warnings).to.eql([]);
  });

  table(chosen, { held: [second, third, first] }, [
    ['the latest', {}, ['c/data']],
    ['one made by hand as well', { held: [first, backup('b', 2, ['data'], { schedule: null })] }, ['b/data']],
    ['the one that is named', { id: 'a1' }, ['a1/data']],
    ['the one whose ID begins so', { id: 'a', held: [first, third] }, ['a1/data']],
    ['none if several IDs begin so', { id: 'a' }, 'SourceAmbiguous'],
    ['no other for an unknown ID', { id: 'f' }, 'SourceNotFound'],
    ['one of the very time asked for', { before: '2030-01-02T00:00:00Z' }, ['a2/data']],
    ['none that is a second later', { before: '2030-01-01T23:59:59Z' }, ['a1/data']],
    ['by a time in another zone', { before: '2030-01-02T00:30:00+01:00' }, ['a1/data']],
    ['none if all are later', { before: '2029-12-31T00:00:00Z' }, 'SourceNotFound'],
    ['none of an empty repository', { held: [] }, 'SourceNotFound'],
    ["not another namespace's", { held: [first, foreign] }, ['a1/data']],
    ["not another namespace's by its ID", { held: [first, foreign], id: 'x' }, 'SourceNotFound'],
    ["another namespace's if asked", { held: [first, foreign], namespace: 'shop' }, ['x/data']],
    ['the latest, after the clock was set back', { held: [backup('ahead', 30), first] }, ['a1/data']],
    ['the latest, if all lie ahead', { now: day(-5) }, ['c/data']],
    ["plain restic's latest", { held: [plain('p', 1), plain('q', 2)] }, ['q']],
    ["ours after plain restic's", { held: [plain('p', 1), second] }, ['a2/data']],
  ]);

  it('names the namespaces that do have backups', () =>
    expect(() => choose({ held: [foreign] })).to.throw(
      'The repository has no whole backup of namespace db. Set fromNamespace to take those of shop.',
    ));

  describe('beside a run that is not whole', () =>
    table(chosen, {}, [
      ['not one without its manifests', { held: [first, unfinished('b', 2)] }, ['a1/data']],
      ['not one that lacks a claim', { held: [first, without('b/wal', backup('b', 2, both))] }, ['a1/data']],
      ['not its manifests alone', { held: [first, without('c/data', third)] }, ['a1/data']],
      ['not even by its ID', { held: [without('b/wal', backup('b', 2, both))], id: 'b' }, 'SourceNotFound'],
    ]));

  describe('of several claims', () => {
    const apart = [backup('a', 1, both), backup('b', 2)];
    table(chosen, { held: [backup('a', 1, both), backup('b', 2, both)] }, [
      ['one instant of all', {}, ['b/data', 'b/wal']],
      ['only those that are named', { claimNames: ['wal'] }, ['b/wal']],
      ['none if a named one has no backup', { claimNames: ['data', 'logs'] }, 'SourceNotFound'],
      ['none if the named backup lacks a named one', { held: apart, id: 'b', claimNames: both }, 'SourceNotFound'],
      ["each pod's latest", { held: [first, backup('b', 2, ['mail'])] }, ['b/mail', 'a1/data']],
      ['not one that later backups of its pod lack', { held: apart }, ['b/data']],
      ['none if that one is named with the other', { held: apart, claimNames: both }, 'DifferentTimes'],
      ['that one if it is named alone', { held: apart, claimNames: ['wal'] }, ['a/wal']],
      ['both if different times are allowed', { held: apart, allowDifferentTimes: true }, ['b/data', 'a/wal']],
    ]);

    it('warns of a claim that it leaves out, once', () => {
      const { warnings } = choose({ held: [backup('z', 0, both), ...apart] });
      expect(warnings).to.have.length(1);
      expect(warnings[0]).to.match(/^Left out: Claim wal was last backed up in a \(2030-01-01T00:00:00Z\).* in b /);
    });
  });

  describe('of a claim that was made anew', () => {
    const blank = backup('blank', 6, ['data#2'], { since: 5 });
    const held = [first, second, blank];
    const future = { since: 30 };
    table(chosen, { held }, [
      ['none unless a person says which', {}, 'SourceAmbiguous'],
      ["none after plain restic's either", { held: [plain('p', 1), blank] }, 'SourceAmbiguous'],
      [
        'none if only one claim of the pod is new',
        { held: [backup('a', 1, ['wal']), backup('b', 6, ['data', 'wal#2'], { since: 5 })] },
        'SourceAmbiguous',
      ],
      ['the one that is named', { id: 'blank' }, ['blank/data']],
      ["another claim's, named alone", { held: [...held, backup('m', 3, ['mail'])], claimNames: ['mail'] }, ['m/mail']],
      [
        "its latest, if the earlier backups are another claim's",
        { held: [backup('m', 3, ['mail']), blank] },
        ['blank/data', 'm/mail'],
      ],
      ['the latest once it has been restored', { held: [...held, backup('r', 7, ['data#3'])] }, ['r/data']],
      [
        'the latest, if it only seems so since the clock was set back',
        { held: [backup('a', 1, ['data'], future), backup('b', 2, ['data'], future)] },
        ['b/data'],
      ],
    ]);

    it('gives a time for each of the two choices', () => {
      let message = '';
      try {
        choose({ held });
      } catch (error) {
        message = String(error);
      }
      const times = [...message.matchAll(/before: "(.*?)"/g)].map(([, before]) => before);
      expect(times.map((before) => chosen({ held, before }))).to.eql([['a2/data'], ['blank/data']]);
    });
  });
});
