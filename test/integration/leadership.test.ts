import { expect } from 'chai';
import { objectsOf } from '../lab/objects.ts';
import { eventually, useLab } from '../lab/use-lab.ts';

describe('two controllers', () => {
  const options = { leaderElect: true, flags: ['--lease-duration', '3s'] };
  const lab = useLab({ nodes: ['a'], controller: options, pool: true });
  const { readyVolume } = objectsOf(lab);
  const leads = async (controller) => (await controller.metrics()).value('localvolume_leader');

  it('only the leader works and reports; the other takes over after a clean stop, and after a crash', async () => {
    const first = lab.controller;
    await readyVolume('one');
    const proxy = await lab.startProxy();
    const second = await lab.startController({ ...options, proxy });
    await readyVolume('two');
    expect([await leads(first), await leads(second)]).to.deep.equal([1, 0]);
    expect((await second.metrics()).value('localvolume_volumes')).to.equal(undefined);
    expect(proxy.requests.filter(({ method }) => method !== 'GET')).to.deep.equal([]);

    expect(await first.stop()).to.equal(0);
    expect(first.logEntries().at(-1)).to.include({ message: 'stopped' });
    await readyVolume('three');

    await first.start();
    await second.kill();
    await readyVolume('four');
    await eventually(async () =>
      expect((await first.metrics()).value('localvolume_volumes', { phase: 'Ready' })).to.equal(4),
    );
  });
});
