import { expect } from 'chai';
import { runController } from '../../src/controller/index.ts';
import { claims } from '../../src/kube/types.ts';
import { Role } from '../../src/runtime/role.ts';
import type { Json } from '../lab/api.ts';
import { StandInClient } from '../lab/stand-in.ts';

const BOUND_CLAIMS = 5000;
const log = { debug() {}, info() {}, warn() {}, error() {} };
const roleOn = (client: Json) => new Role({ client, log, watchTimeoutMs: 3_600_000 }, { role: 'test', version: '0' });
const settings = {
  ...{ namespace: 'system', topologyKey: 'kubernetes.io/hostname', publishCapacity: false, leaderElect: false },
  ...{ nodeGraceMs: 60_000, leakRetentionMs: 60_000, leaseDurationMs: 15_000, maxMissingNodes: { percent: 10 } },
};

describe('a standby', () => {
  it('is not ready until it has taken in all that it has listed', async () => {
    const client = new StandInClient();
    client.put('PersistentVolumeClaim', { metadata: { namespace: 'db', name: 'data' }, spec: {} });
    const role = roleOn(client);
    let meanwhile;
    role.cache(claims).onChange(() => (meanwhile = role.problems()));
    const stop = new AbortController();
    await role.load(stop.signal);
    stop.abort();
    expect(meanwhile).to.include('the caches are still being filled');
    expect(role.problems()).not.to.include('the caches are still being filled');
  });
});

describe('a new leader', () => {
  it('comes to an unbound claim at once, wherever that is in its backlog', async () => {
    const client = new StandInClient();
    for (let index = 0; index <= BOUND_CLAIMS; index++) {
      const spec = index === BOUND_CLAIMS / 2 ? {} : { volumeName: `volume-${index}` };
      client.put('PersistentVolumeClaim', { metadata: { namespace: 'db', name: `claim-${index}` }, spec });
    }
    const role = roleOn(client);
    const reached = Promise.withResolvers<number>();
    const makeQueue = role.queue.bind(role);
    let passes = 0;
    role.queue = (name, concurrency, reconcile, throttle) => {
      const counting = (key) => {
        if (name === 'claims') passes++;
        if (name === 'claims' && key === `db/claim-${BOUND_CLAIMS / 2}`) reached.resolve(passes);
        return reconcile(key);
      };
      return makeQueue(name, concurrency, counting, throttle);
    };
    const stop = new AbortController();
    const running = runController(role, settings, stop.signal);
    const place = await reached.promise;
    stop.abort();
    await running;
    expect(place).to.be.at.most(2);
  });
});
