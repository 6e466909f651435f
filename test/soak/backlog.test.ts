import { expect } from 'chai';
import { FINALIZER, objectsOf } from '../lab/objects.ts';
import { eventually, useLab } from '../lab/use-lab.ts';

describe('the sweeper, at scale,', () => {
  const lab = useLab({ nodes: ['a'], controller: true, pool: true });
  const { createVolume, readyVolume } = objectsOf(lab);
  const sweeps = async () => (await lab.controller.metrics()).value('localvolume_finalizers_released_total');

  it('sweeps a backlog of 2,000 without delaying a new volume', async function () {
    this.timeout(300_000);
    await lab.controller.kill();
    const names = Array.from({ length: 2000 }, (_, index) => `old-${index}`);
    const abandon = async (name: string, index: number) => {
      await createVolume(
        name,
        { nodeName: `gone-${index % 100}`, volumeID: `group:${name}` },
        { finalizers: [FINALIZER] },
      );
      await lab.api.delete('LocalVolume', name);
    };
    await Promise.all(
      Array.from({ length: 8 }, async (_, worker) => {
        for (let index = worker; index < names.length; index += 8) await abandon(names[index]!, index);
      }),
    );

    await lab.controller.start();
    await readyVolume('new');
    expect(await sweeps(), 'swept before the new volume was ready').to.be.below(1000);
    await eventually(async () => expect(await sweeps()).to.equal(2000), { timeout: 240_000, interval: 500 });
    expect((await lab.api.list('LocalVolume')).map(({ metadata }) => metadata.name)).to.deep.equal(['new']);
    expect(await lab.api.list('LeakedVolume')).to.have.length(2000);
  });
});
