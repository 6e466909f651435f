import { expect } from 'chai';
import { faults } from '../model/faults.ts';
import { runSearch } from '../model/run.ts';

const MOST_HISTORIES = 10_000;

describe('the model finds, by random search, that', () => {
  for (const [fault, { violation, kind }] of Object.entries(faults)) {
    it(fault, async function () {
      this.timeout(0);
      const { failure, played } = await runSearch({ firstSeed: 1, count: MOST_HISTORIES, kind, fault });
      expect(failure?.violation ?? 'nothing was found', failure?.trace).to.match(violation);
      // The same history must pass without the fault, or it would prove nothing about it.
      const sound = await runSearch({ firstSeed: failure!.seed, count: 1, kind });
      expect(sound.failure).to.equal(undefined);
      this.test!.title += ` (history ${played})`;
    });
  }
});
