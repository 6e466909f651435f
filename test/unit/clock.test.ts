import { expect } from 'chai';
import { ServerClock } from '../../src/kube/clock.ts';

describe("the API server's clock", () => {
  for (const skewMs of [-3_600_000, -5000, 5000, 3_600_000]) {
    it(`is followed to within the header's second when it is ${skewMs} ms ahead`, () => {
      const clock = new ServerClock();
      clock.observe(new Date(Date.now() + skewMs).toUTCString(), performance.now());
      expect(clock.now()).to.be.closeTo(Date.now() + skewMs, 1100);
    });
  }

  it('keeps its precision when the clocks agree, however slow the answer, and ignores a missing date', () => {
    const clock = new ServerClock();
    clock.observe(new Date(Date.now() - 20_000).toUTCString(), performance.now() - 25_000);
    clock.observe(undefined, performance.now());
    expect(clock.now()).to.be.closeTo(Date.now(), 100);
  });
});
