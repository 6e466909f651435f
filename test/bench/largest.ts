// Adds bound volumes to a real cluster, until it has 100,000 or this machine's memory would not hold the next step.
import assert from 'node:assert/strict';
import { freemem } from 'node:os';
import { Gi, type Lab } from '../lab/lab.ts';
import { Metrics } from '../lab/metrics.ts';
import { timeToBindDirectly } from './binder.ts';
import { populate, VOLUMES_A_NODE } from './population.ts';
import * as rig from './rig.ts';

const [STEP, MOST] = [10_000, 100_000];
const SAMPLES = { samples: 3, warmUp: 5 };

async function objectsListed(lab: Lab, work: () => Promise<unknown>) {
  const count = async () => {
    const { samples } = new Metrics(await lab.api.request('GET', '/metrics'));
    const fetched = samples.filter(
      ({ name, labels }) =>
        /_list_fetched_objects_total$/.test(name) &&
        /persistentvolumeclaims|localvolumes/.test(Object.values(labels).join()),
    );
    assert.ok(fetched.length > 0, 'the API server counts the objects that it lists');
    return fetched.reduce((total, { value }) => total + value, 0);
  };
  // The benchmark's own watch begins with a listing, so that is counted twice and taken off.
  const start = await count();
  (await lab.api.watch('LocalVolume', () => {})).stop();
  const before = await count();
  await work();
  return (await count()) - before - (before - start);
}

async function listedForDeletion(lab: Lab) {
  const names = rig.freshNames(1);
  await rig.timeToBind(lab, names);
  await rig.untilReported(lab, names);
  return objectsListed(lab, () => rig.timeToDelete(lab, names));
}

export async function largest(lab: Lab) {
  const { group } = await rig.startOperator(lab);
  const empty = await rig.measureLatency(lab, group, SAMPLES);
  const [listedWhenEmpty, freeAtFirst] = [await listedForDeletion(lab), freemem()];
  const directWhenEmptyMs = await timeToBindDirectly(lab);
  for (let volumes = STEP; volumes <= MOST; volumes += STEP) {
    await populate(lab, rig.freshNames(STEP / VOLUMES_A_NODE, 'node'), []);
    const { claimMs } = await rig.measureLatency(lab, group, SAMPLES);
    rig.ratioRow(`One claim among ${volumes} real volumes`, claimMs, ['an empty cluster', empty.claimMs]);
    const directMs = await timeToBindDirectly(lab);
    rig.ratioRow("Kubernetes' own binding there, with no operator", directMs, ['an empty cluster', directWhenEmptyMs]);
    const floorMs = empty.claimMs + directMs - directWhenEmptyMs;
    rig.ratioRow('A claim in an empty cluster, plus that growth', floorMs, ['an empty cluster', empty.claimMs]);
    const listed = `${await listedForDeletion(lab)}; in an empty cluster, ${listedWhenEmpty}`;
    rig.row('Claims and volumes listed to approve one deletion there', listed);
    rig.memoryRow('The controller there, at its peak', rig.residentMiB(lab.controller, 'VmHWM'));
    const startMs = await rig.timed(async () => {
      await lab.controller.restart({ ...rig.CONTROLLER, waitFor: '/healthz' });
      await rig.untilAtLeast(async () => Number((await lab.controller.get('/readyz')).status === 200), 1);
    });
    rig.row('From its restart until it is ready', `${(startMs / 1000).toFixed(1)} s`);
    const taken = freeAtFirst - freemem();
    rig.row('Memory that those volumes take in all programs', `${(taken / Gi).toFixed(1)} GiB`);
    // The API server's heap swings between collections, so a step needs room to spare.
    if (freemem() < (1.5 * taken * STEP) / volumes) return;
  }
}
