import { setTimeout as sleep } from 'node:timers/promises';
import type { Lab } from '../lab/lab.ts';
import { objectsOf } from '../lab/objects.ts';
import type { ApiProxy } from '../lab/proxy.ts';
import * as rig from './rig.ts';

/** Longer than the agent's scan and the renewal of a watch. */
const REST_MS = 65_000;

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
  const heard = [...watches, ...proxies[0]!.requests].filter(({ answer }) => answer.includes('elsewhere')).length;
  rig.row("Answers to an agent that mention another node's volumes", String(heard));

  const names = rig.freshNames(20);
  const perVolume = async (measure: string, work: (name: string) => Promise<unknown>) => {
    forget();
    await rig.inParallel(names, work, 1);
    const requests = requestsOf(proxies).filter((request) => !request.watch && !isHeartbeat(request));
    const reads = requests.filter(({ method }) => method === 'GET').length;
    const each = (count: number) => (count / names.length).toFixed(1);
    rig.row(measure, `${each(requests.length - reads)} writes, ${each(reads)} reads`);
  };
  await perVolume('API requests to provision a volume', (name) =>
    rig.timeToBind(lab, [name]).then(() => rig.untilReported(lab, [name])),
  );

  await sleep(1000);
  forget();
  await sleep(REST_MS);
  const atRest = requestsOf(proxies).filter((request) => !isHeartbeat(request));
  const writes = atRest.filter(({ method }) => method !== 'GET').length;
  rig.row('API writes in 65 s at rest, apart from heartbeats', String(writes));

  await perVolume('API requests to delete one', (name) => rig.timeToDelete(lab, [name]));
}
