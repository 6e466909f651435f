// The cluster-wide objects that `status`, `explain` and `doctor` all read.
import pLimit from 'p-limit';
import { localNodes, type LocalNode } from '../../api/local-node.ts';
import { localPools, type LocalPool } from '../../api/local-pool.ts';
import type { Client } from '../../kube/client.ts';
import { nodes, type KubeObject, type Node, type ObjectName, type Resource } from '../../kube/types.ts';
import { readOperator, type Operator } from './operator.ts';
import type { Session } from './session.ts';

const READS_AT_ONCE = 16;

export interface Cluster {
  operator: Operator;
  nodes: Node[];
  localNodes: LocalNode[];
  pools: LocalPool[];
}

/** With `nodeNames`, the result says nothing of other nodes. */
export async function readCluster(session: Session, nodeNames?: string[]): Promise<Cluster> {
  const { client } = session;
  const names = nodeNames?.map((name) => ({ name }));
  const read = <T extends KubeObject>(resource: Resource<T>) =>
    names ? getEach(client, resource, names) : client.list(resource);
  const lists = [read(nodes), read(localNodes), client.list(localPools)] as const;
  const [operator, all, reports, pools] = await Promise.all([readOperator(session, nodeNames), ...lists]);
  return { operator, nodes: all, localNodes: reports, pools };
}

/** Returns those of the objects that exist. Unlike a listing, this costs the same in a cluster of any size. */
export async function getEach<T extends KubeObject>(client: Client, resource: Resource<T>, names: ObjectName[]) {
  const found = await pLimit(READS_AT_ONCE).map(names, (name) => client.get(resource, name));
  return found.filter((object) => object !== undefined);
}

export function named<T extends { metadata: { name: string } }>(objects: T[], name: string | undefined): T | undefined {
  return objects.find(({ metadata }) => metadata.name === name);
}
