// Finds out which parts of the operator are running.
import { agentLeaseName } from '../../api/identity.ts';
import { CONTROLLER_LEASE, DEFAULT_NAMESPACE, Label } from '../../api/names.ts';
import type { Client } from '../../kube/client.ts';
import { renewalTime } from '../../kube/objects.ts';
import { leases, type KubeObject, type Lease, type Resource } from '../../kube/types.ts';
import type { Session } from './session.ts';

export interface Workload extends KubeObject {
  spec: { template: { spec: { containers: { args?: string[] }[] } } };
  status?: { replicas?: number; readyReplicas?: number; desiredNumberScheduled?: number; numberReady?: number };
}

const deployments: Resource<Workload> = { apiVersion: 'apps/v1', kind: 'Deployment', plural: 'deployments' };

export const roleSelector = (role: 'agent' | 'controller') =>
  `app.kubernetes.io/name=localvolume,app.kubernetes.io/component=${role}`;

export interface Operator {
  /** The API server's time, in milliseconds since the epoch. */
  now: number;
  namespace: string;
  /** Unknown means that it has neither a Lease nor a Deployment, as when it is run by hand with --no-leader-elect. */
  controller: 'Alive' | 'Silent' | 'Unknown';
  controllerArgs: string[];
  /** The nodes whose agent sends heartbeats. */
  liveAgents: Set<string>;
}

/** With `nodeNames`, only the agents of those nodes are looked for. */
export async function readOperator({ client }: Session, nodeNames?: string[]): Promise<Operator> {
  const startedAt = performance.now();
  const [agents, leaders, controllers] = await Promise.all([
    readHeartbeats(client, nodeNames),
    client.list(leases, { fieldSelector: `metadata.name=${CONTROLLER_LEASE}` }),
    client.list(deployments, { labelSelector: roleSelector('controller') }),
  ]);
  // The answers have set the client's clock. It is read as of before the listings, so that a slow one cannot make a
  // heartbeat look old, and in whole seconds, like the renewal times that it is compared with.
  const now = Math.floor((client.now() - (performance.now() - startedAt)) / 1000) * 1000;
  const [deployment] = controllers;
  const controllerArgs = deployment?.spec.template.spec.containers[0]?.args ?? [];
  const elected = leaders.length > 0 && !controllerArgs.includes('--no-leader-elect');
  const working = elected ? leaders.some((lease) => isLeaseHeld(lease, now)) : deployment?.status?.readyReplicas;
  const notWorking = elected || deployment ? 'Silent' : 'Unknown';
  return {
    now,
    namespace: (deployment ?? leaders[0] ?? agents[0])?.metadata.namespace ?? DEFAULT_NAMESPACE,
    controller: working ? 'Alive' : notWorking,
    controllerArgs,
    liveAgents: new Set(agents.flatMap((lease) => (isLeaseHeld(lease, now) ? (lease.spec.holderIdentity ?? []) : []))),
  };
}

async function readHeartbeats(client: Client, nodeNames?: string[]): Promise<Lease[]> {
  const selectors = nodeNames?.map((name) => `metadata.name=${agentLeaseName(name)}`) ?? [undefined];
  const labelSelector = `${Label.role}=agent`;
  return (
    await Promise.all(selectors.map((fieldSelector) => client.list(leases, { labelSelector, fieldSelector })))
  ).flat();
}

/**
 * Whether the Lease has a holder and has not expired. It prefers the API server's time of the last renewal to the
 * holder's `renewTime`, so that a wrong clock on the node does no harm.
 */
export function isLeaseHeld(lease: Lease, now: number): boolean {
  const { spec } = lease;
  const renewedAt = Date.parse(renewalTime(lease) ?? spec.renewTime ?? '');
  return Boolean(spec.holderIdentity) && now <= renewedAt + (spec.leaseDurationSeconds ?? 0) * 1000;
}
