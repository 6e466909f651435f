import { expect } from 'chai';
import { wakeLostClaim } from '../../src/controller/publish/replace.ts';
import { describeProgress } from '../../src/cli/move/display.ts';
import { firstPassProgress } from '../../src/controller/move/status.ts';
import type { Json } from '../lab/api.ts';

describe('the progress of a move', () => {
  const member = (size, step, bytesDone, bytesTotal): Json => ({
    volume: { spec: { size } },
    replica: { status: { copy: { step, bytesDone, bytesTotal } } },
  });

  it('never goes back, when a pass finds more to do or a later one begins', () => {
    const moments = [
      [member('3Gi', 'Filling', 0, 0), member('1Gi', 'Filling', 0, 0)],
      [member('3Gi', 'Filling', 40, 100), member('1Gi', 'Filling', 50, 100)],
      [member('3Gi', 'Filling', 40, 400), member('1Gi', 'Filling', 60, 100)],
      [member('3Gi', 'Filling', 200, 400), member('1Gi', 'Checking', 3, 100)],
      [member('3Gi', 'Filling', 400, 400), member('1Gi', 'CaughtUp', 0, 0)],
      [member('3Gi', 'Checking', 1, 400), member('1Gi', 'CaughtUp', 0, 0)],
    ];
    const move: Json = { status: {} };
    const shown = moments.map((members) => (move.status.progress = firstPassProgress(members, move)));
    expect(shown).to.deep.equal(['0%', '42%', '42%', '62%', '99%', '100%']);
  });

  it('is told by what has been sent once the first pass is over', () => {
    const conditions = [{ type: 'Complete', reason: 'Copying', message: 'Catching up.' }];
    const counts = { bytesDone: 2 ** 30, bytesTotal: 2 ** 32, bytesSent: 5 * 2 ** 30, bytesPerSecond: 2 ** 25 };
    expect(describeProgress({ status: { conditions, progress: '100%', ...counts } } as Json)).to.equal(
      'Catching up. 5Gi sent in all, 32Mi/s, 1m36s left of this pass',
    );
  });
});

describe('a claim that is Lost during a switch', () => {
  it('is touched when its PV is made, and once more when Kubernetes has shown that it knows that PV', async () => {
    const claim = { metadata: {}, status: { phase: 'Lost' } };
    const touchedAt: string[] = [];
    for (const phase of ['Pending', 'Pending', 'Bound', 'Bound']) {
      const patch = (_, __, { metadata }) => touchedAt.push(phase) && Object.assign(claim, { metadata });
      const context = { view: { boundClaim: () => claim }, client: { patch } };
      await wakeLostClaim(context as never, { metadata: { uid: 'new' }, status: { phase } } as never);
    }
    expect(touchedAt).to.eql(['Pending', 'Bound']);
  });
});
