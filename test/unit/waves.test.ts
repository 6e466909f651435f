import { expect } from 'chai';
import { inWaves } from '../../src/kube/waves.ts';
import { sharedByKey } from '../../src/runtime/coalesce.ts';
import { eventually } from '../lab/wait.ts';

describe('waves', () => {
  it('let a few keys through at once, and each of the rest once, later', async () => {
    const released: string[] = [];
    const add = inWaves({ apartMs: 20, keysAtOnce: 2 }, (key) => released.push(key));
    for (const key of 'abacdcd') add(key);
    expect(released.join('')).to.equal('aba');
    await eventually(() => expect(released.join('')).to.equal('abacd'));
    for (const key of 'efgh') add(key);
    await eventually(() => expect(released.join('')).to.equal('abacdefgh'));
  });
});

describe('a read that is shared by key', () => {
  it('serves callers that ask together, but none that asks after it began', async () => {
    const begun: string[] = [];
    const gate = Promise.withResolvers<void>();
    const read = sharedByKey(async (key) => {
      const number = begun.push(key);
      await gate.promise;
      return number;
    });
    const together = [read('a'), read('a'), read('b')];
    await eventually(() => expect(begun).to.deep.equal(['a', 'b']));
    const late = read('a');
    gate.resolve();
    expect(await Promise.all([...together, late])).to.deep.equal([1, 1, 2, 3]);
  });
});
