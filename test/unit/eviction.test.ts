import { expect } from 'chai';
import { judgeEviction, tripsBrake } from '../../src/controller/deletion/judge-eviction.ts';

describe('judgeEviction', () => {
  const due = {
    now: 10_000,
    graceMs: 5000,
    ephemeral: true,
    holdDeletion: false,
    goneSince: 5000,
    brakeTripped: false,
  };
  const table = [
    ['evicts when the grace has just run out', {}, { action: 'Evict' }],
    ['waits a millisecond before', { now: 9999 }, { action: 'Wait', until: 10_000 }],
    ['counts a disk that has been gone since time zero', { goneSince: 0 }, { action: 'Evict' }],
    ['keeps a claim whose disk is not gone', { goneSince: undefined }, { action: 'Keep' }],
    ['keeps a claim in an ordinary pool', { ephemeral: false }, { action: 'Keep' }],
    ['keeps a claim while the pool holds deletion', { holdDeletion: true }, { action: 'Keep' }],
    ['brakes after the grace', { brakeTripped: true }, { action: 'Brake' }],
    ['brakes within the grace', { brakeTripped: true, now: 6000 }, { action: 'Brake' }],
    ['does not brake for a healthy volume', { brakeTripped: true, goneSince: undefined }, { action: 'Keep' }],
  ] as const;

  for (const [title, change, verdict] of table) {
    it(title, () => expect(judgeEviction({ ...due, ...change })).to.deep.equal(verdict));
  }
});

describe('tripsBrake', () => {
  const table = [
    [{ percent: 10 }, 3, 1],
    [{ percent: 10 }, 19, 1],
    [{ percent: 10 }, 20, 2],
    [{ percent: 50 }, 5, 2],
    [{ count: 0 }, 100, 0],
    [{ count: 3 }, 4, 3],
  ] as const;

  for (const [limit, nodes, tolerated] of table) {
    it(`lets ${tolerated} of ${nodes} nodes go under ${JSON.stringify(limit)}, and no more`, () => {
      expect([tripsBrake(tolerated, nodes, limit), tripsBrake(tolerated + 1, nodes, limit)]).to.deep.equal([
        false,
        true,
      ]);
    });
  }
});
