import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { throttle } from '../../src/concurrency/throttle.ts';
import { batch } from '../../src/concurrency/batch.ts';
import { RightOfWay } from '../../src/concurrency/right-of-way.ts';
import { eventually } from '../lab/wait.ts';

describe('a throttle', () => {
  it('lets a few keys through at once, and each of the rest once, later', async () => {
    const released: string[] = [];
    const add = throttle({ intervalMs: 20, burst: 2 }, (key) => released.push(key));
    for (const key of 'abacdcd') add(key);
    expect(released.join('')).to.equal('aba');
    await eventually(() => expect(released.join('')).to.equal('abacd'));
    for (const key of 'efgh') add(key);
    await eventually(() => expect(released.join('')).to.equal('abacdefgh'));
  });
});

describe('a batch', () => {
  it('serves callers that ask together, but none that asks after it began', async () => {
    const begun: string[] = [];
    const gate = Promise.withResolvers<void>();
    const read = batch(
      async ([key]: string[]) => {
        const number = begun.push(key);
        await gate.promise;
        return number;
      },
      { keyOf: (key) => key },
    );
    const together = [read('a'), read('a'), read('b')];
    await eventually(() => expect(begun).to.deep.equal(['a', 'b']));
    const late = read('a');
    gate.resolve();
    expect(await Promise.all([...together, late])).to.deep.equal([1, 1, 2, 3]);
  });

  it('starts another run when one is full, and after one that failed', async () => {
    const join = batch(
      (items: string[]) => (items.includes('a') ? Promise.reject(new Error('bad')) : Promise.resolve(items.join(''))),
      { maxItems: 2 },
    );
    const results = await Promise.all([...'abcde'].map((item) => join(item).catch(() => 'failed')));
    expect(results).to.deep.equal(['failed', 'failed', 'cd', 'cd', 'e']);
  });
});

describe('a right of way', () => {
  it('pauses other work until the last urgent work has ended, also by failing', async () => {
    const rightOfWay = new RightOfWay();
    const ends: string[] = [];
    const began = performance.now();
    void rightOfWay.runUrgent(() => Promise.resolve(ends.push('short')));
    const fail = () => Promise.reject(new Error('long'));
    rightOfWay.runUrgent(() => sleep(1500).then(fail)).catch(({ message }) => ends.push(message));
    await rightOfWay.giveWay();
    expect(ends).to.eql(['short', 'long']);
    expect(performance.now() - began, 'sooner than the longest pause').to.be.below(4900);
  });

  it('lets other work go on beside urgent work that never ends', async () => {
    const rightOfWay = new RightOfWay();
    void rightOfWay.runUrgent(() => new Promise(() => undefined));
    const began = performance.now();
    await rightOfWay.giveWay();
    expect(performance.now() - began).to.be.above(4000);
  });
});
