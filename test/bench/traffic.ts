import { setTimeout as sleep } from 'node:timers/promises';
import type { Lab } from '../lab/lab.ts';
import { objectsOf } from '../lab/objects.ts';
import type { ApiProxy } from '../lab/proxy.ts';
import * as rig from './rig.ts';

/** As long as the agent's watches last. */
const REST_MINUTES = 3;

const requestsOf = (proxies: ApiProxy[]) => proxies.flatMap(({ requests }) => requests);
const isHeartbeat = ({ path }) => path.includes('/leases');

export async function traffic(lab: Lab) {
  const { agent } = await rig.startOperator(lab);
  const proxies = [await lab.startProxy(), await lab.startProxy()];
  await agent.restart({ ...rig.AGENT, proxy: proxies[0] });
  await lab.controller.restart({ ...rig.CONTROLLER, proxy: proxies[1] });
  const forget = () => proxies.forEach(({ requests }) => requests.splice(0));
  const watches = proxies[0]!.requests.filter(({ watch }) => watch);

  await lab.addNode('elsewhere', { agent: rig.AGENT });
  await rig.inParallel(rig.freshNames(20), (name) => objectsOf(lab).readyVolume(name, { nodeName: 'elsewhere' }));
  // Every agent watches the pools, whose status names a node while that one's agent is starting.
  const heard = [...watches, ...proxies[0]!.requests].filter(
    ({ answer, path }) => answer.includes('elsewhere') && !path.includes('/localpools'),
  ).length;
  rig.row("Answers to an agent that mention another node's volumes", String(heard));

  const names = rig.freshNames(20);
  const perVolume = async (measure: string, work: (name: string) => Promise<unknown>) => {
    forget();
    await rig.inParallel(names, work, 1);
    const requests = requestsOf(proxies).filter((request) => !request.watch && !isHeartbeat(request));
    if (process.env.PROFILE)
      console.error(requests.slice(-24).map(({ method, path, status }) => `${method} ${path} ${status}`));
    const reads = requests.filter(({ method }) => method === 'GET').length;
    const each = (count: number) => (count / names.length).toFixed(1);
    rig.row(measure, `${each(requests.length - reads)} writes, ${each(reads)} reads`);
  };
  await perVolume('API requests to provision a volume', (name) =>
    rig.timeToBind(lab, [name]).then(() => rig.untilReported(lab, [name])),
  );

  // The next scan reports the group's new sequence number, and a report may wait for ten seconds.
  await sleep(71_000);
  forget();
  await sleep(REST_MINUTES * 60_000);
  const atRest = requestsOf(proxies).filter((request) => !isHeartbeat(request));
  const writes = atRest.filter(({ method }) => method !== 'GET');
  if (process.env.PROFILE) console.error(writes.map(({ method, path }) => `${method} ${path}`));
  rig.row('API writes at rest, apart from heartbeats', String(writes.length));
  const { openWatches, requests } = proxies[0]!;
  rig.row(
    "An idle agent's watches; its requests in a minute",
    `${openWatches}; ${(requests.length / REST_MINUTES).toFixed(1)}`,
  );

  await perVolume('API requests to delete one', (name) => rig.timeToDelete(lab, [name]));
}
