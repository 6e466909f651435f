// Which filesystem a shared pool is, and which nodes lack it.
import { parseVolumeID } from '../../api/identity.ts';
import { isPresent, poolReport, type PoolReport } from '../../api/local-node.ts';
import { locationOf, type LocalPool } from '../../api/local-pool.ts';
import { isReleased, storageID } from '../../api/owner.ts';
import { matchesSelector } from '../../api/selector.ts';
import type { Context } from '../context.ts';
import { judgeIdentity } from './judge-identity.ts';

export function sharedIdentity(context: Context, pool: LocalPool): string | undefined {
  const { view } = context;
  const { name } = pool.metadata;
  const volumeIDs = [
    ...view.ownersInPool(name).flatMap((owner) => (isReleased(owner) ? [] : (storageID(owner) ?? []))),
    ...view.leaksInPool(name).map(({ spec }) => spec.volumeID),
  ];
  const reports = selectedReports(context, pool).map(({ report }) => report);
  // A node whose mount hangs still has that filesystem, as far as anyone knows.
  const reported = reports.flatMap(({ health, identity }) => (health === 'Missing' ? [] : (identity ?? [])));
  const holdingData = volumeIDs.map((volumeID) => parseVolumeID(volumeID).poolIdentity);
  return judgeIdentity({ current: pool.status?.identity, holdingData, reported });
}

/** The selected nodes on which no pod can get the pool's volumes, because they find no filesystem or another one. */
export function nodesLacking(context: Context, pool: LocalPool): string[] {
  return selectedReports(context, pool)
    .filter(({ report }) => report.health === 'Missing' || hasOtherFilesystem(pool, report))
    .map(({ nodeName }) => nodeName)
    .sort();
}

export function hasOtherFilesystem({ status }: LocalPool, report: PoolReport | undefined): boolean {
  return status?.identity !== undefined && isPresent(report) && report?.identity !== status.identity;
}

function selectedReports({ view }: Context, pool: LocalPool): { nodeName: string; report: PoolReport }[] {
  return view.localNodes.list().flatMap((localNode) => {
    const nodeName = localNode.metadata.name;
    const node = view.nodes.get(nodeName);
    const report = poolReport(localNode, pool.metadata.name);
    const isSelected = node !== undefined && matchesSelector(pool.spec.nodeSelector, node.metadata.labels);
    return isSelected && report?.location === locationOf(pool) ? { nodeName, report } : [];
  });
}
