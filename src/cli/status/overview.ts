import { leakedVolumes, type LeakedVolume } from '../../api/leaked-volume.ts';
import { localNodes, type LocalNode } from '../../api/local-node.ts';
import { localPools, type LocalPool } from '../../api/local-pool.ts';
import { localSnapshots, type LocalSnapshot } from '../../api/local-snapshot.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import * as kube from '../../kube/types.ts';
import { readOperator, type Operator } from '../shared/operator.ts';
import type { Session } from '../shared/session.ts';

export interface Overview {
  operator: Operator;
  nodes: kube.Node[];
  localNodes: LocalNode[];
  pools: LocalPool[];
  volumes: LocalVolume[];
  snapshots: LocalSnapshot[];
  leaks: LeakedVolume[];
  claims: kube.Claim[];
  classes: kube.StorageClass[];
  pendingPods: kube.Pod[];
}

export async function readOverview(session: Session): Promise<Overview> {
  const all = async <T extends kube.KubeObject>(resource: kube.Resource<T>, selection?: kube.Selection) =>
    (await session.client.list(resource, selection)).items;
  const [operator, nodes, reports, pools, volumes, snapshots, leaks, claims, classes, pendingPods] = await Promise.all([
    readOperator(session),
    all(kube.nodes),
    all(localNodes),
    all(localPools),
    all(localVolumes),
    all(localSnapshots),
    all(leakedVolumes),
    all(kube.claims),
    all(kube.storageClasses),
    all(kube.pods, { fieldSelector: 'status.phase=Pending' }),
  ]);
  return { operator, nodes, localNodes: reports, pools, volumes, snapshots, leaks, claims, classes, pendingPods };
}
