import { expect } from 'chai';
import { claimsOf, onlyOn, podSpec } from '../lab/claims.ts';
import { MOVING, ownDirectory, workloadsOf } from '../lab/moves.ts';
import { condition } from '../lab/objects.ts';
import { consistently, eventually, useLab } from '../lab/use-lab.ts';

const PODS = 24;
const WATCHED_MS = 30_000;

describe(`a drain of ${PODS} pods that a disruption budget holds`, function () {
  this.timeout(600_000);
  const lab = useLab();
  const { createClass, until } = claimsOf(lab);
  const { runsOn } = workloadsOf(lab);
  const reasons = async () => (await lab.api.list('LocalMove')).map((move) => condition(move, 'Complete')?.reason);

  it('costs under 10 API requests a second, and goes on when the budget is lifted', async () => {
    const proxy = await lab.startProxy();
    // The lab's agents would otherwise report every second, which alone makes six requests.
    const options = { ...MOVING, agent: { flags: [...MOVING.agent.flags, '--scan-interval', '10s'], proxy } };
    await Promise.all([
      lab.addNode('a', options),
      lab.startController({ proxy }),
      lab.addPool('default', ownDirectory()),
    ]);
    await createClass('local', onlyOn('a'));
    const labels = { app: 'db' };
    const claim = {
      storageClassName: 'local',
      accessModes: ['ReadWriteOnce'],
      resources: { requests: { storage: '8Mi' } },
    };
    await lab.api.create('StatefulSet', 'db', {
      spec: {
        replicas: PODS,
        podManagementPolicy: 'Parallel',
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: podSpec([]) },
        volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim }],
      },
    });
    for (let index = 0; index < PODS; index++) await runsOn(`db-${index}`, 'a');
    await lab.api.patch('StorageClass', 'local', { allowedTopologies: null });
    await lab.api.create('PodDisruptionBudget', 'db', {
      spec: { maxUnavailable: 0, selector: { matchLabels: labels } },
    });
    await until('PodDisruptionBudget', 'db', ({ status }) => expect(status.currentHealthy).to.equal(PODS));
    await lab.addNode('b', options);
    await lab.api.patch('Node', 'a', { metadata: { annotations: { 'localvolume.io/evacuate': 'true' } } });

    const allWait = async () => expect(await reasons()).to.eql(Array(PODS).fill('EvictionBlocked'));
    await eventually(allWait, { timeout: 300_000, interval: 1000 });
    proxy.requests.length = 0;
    const began = Date.now();
    await consistently(allWait, { duration: WATCHED_MS, interval: 1000 });
    const kinds = Object.groupBy(
      proxy.requests,
      ({ method, path }) => `${method} ${path.replace(/\/[^/]*-[^/]*/g, '/*')}`,
    );
    const summary = Object.entries(kinds).map(([kind, requests]) => `${requests!.length} ${kind}`);
    const rate = (proxy.requests.length * 1000) / (Date.now() - began);
    console.log(`      ${rate.toFixed(1)} requests a second`);
    expect(rate, summary.join('\n')).to.be.below(10);

    await lab.api.delete('PodDisruptionBudget', 'db');
    await eventually(async () => expect(await reasons()).to.eql(Array(PODS).fill('Moved')), { timeout: 120_000 });
  });
});
