import { expect } from 'chai';
import { claimsOf } from '../lab/claims.ts';
import { eventually, useLab } from '../lab/use-lab.ts';
import { startAgentNode } from '../lab/vm/agent-node.ts';
import { crashAtEveryStep } from './matrix.ts';

const timeout = 180_000;

// Thin pools need device-mapper, so this agent runs in a guest.
describe('a crash before or after any step, on a real kernel,', function () {
  this.timeout(3_600_000);
  const lab = useLab();
  const { createClass, createClaim, claim } = claimsOf(lab);
  let node: Awaited<ReturnType<typeof startAgentNode>>;
  afterEach(() => node?.vm.stop());

  it('of a snapshot leaves one snapshot, and its source', async () => {
    const proxies = { controller: await lab.startProxy(), agent: await lab.startProxy() };
    node = await startAgentNode(lab, 'a', proxies.agent.url);
    await lab.addPool('default', { lvm: { volumeGroup: 'data', thin: { name: 'thin' } } });
    await Promise.all([node.agent.start(), lab.startController({ proxy: proxies.controller })]);
    await createClass('thin', { volumeBindingMode: 'Immediate' });
    await createClaim('source', { storageClassName: 'thin' });
    await eventually(async () => expect((await claim('source')).status.phase).to.equal('Bound'), { timeout });

    let count = 0;
    await crashAtEveryStep(
      { lab, node, proxies, timeout },
      {
        next: () => Promise.resolve({ name: `snapshot-${++count}` }),
        begin: (name) => lab.api.create('LocalSnapshot', name, { spec: { claimName: 'source' } }),
        expectDone: async (name) => expect((await lab.api.get('LocalSnapshot', name)).status?.phase).to.equal('Ready'),
        makes: 1,
      },
      ['controller PATCH localsnapshots', 'agent PATCH localsnapshots/status', 'agent lvcreate', 'agent lvchange'],
    );
  });
});
