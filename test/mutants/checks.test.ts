import { requireRoot } from '../lab/root.ts';
import { checks } from './checks.ts';
import { useCopy } from './copy.ts';
import { mutate } from './mutate.ts';

describe('a test fails without the safety check', function () {
  this.timeout(600_000);
  before(function () {
    requireRoot(this);
  });
  const expectCaught = useCopy();

  for (const { file, functionName, mutation, test } of checks) {
    const mutant = mutate(file, functionName, mutation);
    it(`${mutant.title} (${test[0]})`, () => expectCaught(mutant, test));
  }
});
