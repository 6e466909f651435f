import { expect } from 'chai';
import * as fc from 'fast-check';
import { histories, play } from '../model/history.ts';

const numRuns = Number(process.env.HISTORIES ?? 1000);
const seed = Number(process.env.SEED ?? 1);

describe('the real reconcilers, in random histories', () => {
  it(`destroy only what a user asked them to, and account for the rest (${numRuns} histories, seed ${seed})`, async function () {
    this.timeout(0);
    const reached = new Set<string>();
    const property = fc.asyncProperty(histories, async (history) => {
      const referee = await play(history);
      if (referee.violations.length > 0) throw new Error(referee.violations.join('; '));
      for (const outcome of referee.reached) reached.add(outcome);
    });
    await fc.assert(property, { numRuns, seed, includeErrorInReport: true });
    expect([...reached]).to.have.members([
      'destroyed',
      'purged',
      'attached',
      'NodeRemoved',
      'StorageMissing',
      'Retained',
      'Unreferenced',
    ]);
  });
});
