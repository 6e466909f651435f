// Works out which node and which pool an LV is in.
import { isPresent, localNodes, poolReport } from '../../api/local-node.ts';
import { localPools, type LocalPool } from '../../api/local-pool.ts';
import type { Client } from '../../kube/client.ts';
import type { Node, PersistentVolume } from '../../kube/types.ts';
import { selectsNode } from '../shared/affinity.ts';

export function chooseNode(all: Node[], pv: PersistentVolume | undefined, asked: string | undefined): Node {
  const matching = pv ? all.filter((node) => selectsNode(pv, node)) : [];
  const names = matching.map(({ metadata }) => metadata.name);
  if (asked === undefined) {
    if (matching[0] && matching.length === 1) return matching[0];
    const cause = pv ? `the PV's node affinity matches ${names.join(', ') || 'no Node'}. ` : '';
    throw new Error(`${cause}Say which node has the LV, with --node.`);
  }
  const node = all.find(({ metadata }) => metadata.name === asked);
  if (!node) throw new Error(`Node ${asked} does not exist`);
  if (names.length === 0 || names.includes(asked)) return node;
  throw new Error(`the PV is on node ${names.join(', ')}, not on ${asked}`);
}

interface PoolCriteria {
  nodeName: string;
  poolName?: string;
  volumeGroup?: string;
  thin?: boolean;
}

export async function choosePool(client: Client, criteria: PoolCriteria): Promise<LocalPool> {
  const { nodeName, poolName, volumeGroup, thin } = criteria;
  const [{ items }, report] = await Promise.all([client.list(localPools), client.get(localNodes, { name: nodeName })]);
  if (!report) throw new Error(`no agent has reported from node ${nodeName}. Run: kubectl localvolume doctor`);
  const fitting = items.filter(
    ({ metadata, spec: { lvm } }) =>
      lvm !== undefined &&
      isPresent(poolReport(report, metadata.name)) &&
      metadata.name === (poolName ?? metadata.name) &&
      lvm.volumeGroup === (volumeGroup ?? lvm.volumeGroup) &&
      (thin === undefined || thin === (lvm.thin !== undefined)),
  );
  if (fitting[0] && fitting.length === 1) return fitting[0];
  if (fitting.length > 1) {
    const names = fitting.map(({ metadata }) => metadata.name).join(', ');
    throw new Error(`the LV could be in several pools of node ${nodeName}: ${names}. Choose one with --pool.`);
  }
  const kind = thin === undefined ? 'LVM' : thin ? 'thin' : 'thick';
  const wanted = `${kind} pool${poolName ? ` ${poolName}` : ''}${volumeGroup ? ` on volume group ${volumeGroup}` : ''}`;
  throw new Error(`node ${nodeName} has no ${wanted}. Create the LocalPool, then check: kubectl get localnodes`);
}
