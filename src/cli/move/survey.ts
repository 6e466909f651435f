// Reads a node's volumes, and groups them for moving as the controller will.
import { localNodes } from '../../api/local-node.ts';
import { localPools } from '../../api/local-pool.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { describeBytes, toBytes } from '../../api/quantity.ts';
import { groupByPod, whyUnmovable, type MovableFacts } from '../../binding/movable.ts';
import { claimKeysOf, isPlaced } from '../../kube/objects.ts';
import * as kube from '../../kube/types.ts';
import { getEach, named } from '../shared/cluster.ts';
import type { Session } from '../shared/session.ts';
import { listOf } from '../shared/text.ts';

/** The volumes that must move together. */
export interface Group {
  volumes: LocalVolume[];
  /** The pods that use them now. */
  pods: kube.Pod[];
  /** Why no move of them is possible, whatever the target. */
  refusal?: string;
}

export async function readVolumesOn({ client }: Session, nodeName: string): Promise<MovableFacts[]> {
  const [volumes, pools, localNode] = await Promise.all([
    client.list(localVolumes, { fieldSelector: `spec.nodeName=${nodeName}` }),
    client.list(localPools),
    client.get(localNodes, { name: nodeName }),
  ]);
  const names = volumes.map(({ metadata }) => ({ name: metadata.name }));
  const claimNames = volumes.flatMap(({ spec }) => spec.claimRef ?? []);
  const [pvs, claims] = await Promise.all([
    getEach(client, kube.persistentVolumes, names),
    getEach(client, kube.claims, claimNames),
  ]);
  const pvsByName = new Map(pvs.map((pv) => [pv.metadata.name, pv]));
  const claimsByUID = new Map(claims.map((claim) => [claim.metadata.uid, claim]));
  return volumes.map((volume) => ({
    volume,
    pool: named(pools, volume.spec.poolName),
    pv: pvsByName.get(volume.metadata.name),
    claim: claimsByUID.get(volume.spec.claimRef?.uid ?? ''),
    localNode,
  }));
}

export async function groupsOf({ client }: Session, nodeName: string, facts: MovableFacts[]): Promise<Group[]> {
  const selectors = [`spec.nodeName=${nodeName}`, 'spec.nodeName='];
  const listings = await Promise.all(selectors.map((fieldSelector) => client.list(kube.pods, { fieldSelector })));
  const pods = listings.flat();
  const all = facts.map(({ volume }) => volume);
  return groupByPod(all, pods).map((volumes) => {
    const keys = volumes.flatMap(({ spec }) => (spec.claimRef ? kube.keyOf(spec.claimRef) : []));
    const idle = facts.filter(({ volume }) => volumes.includes(volume) && !volume.status?.move);
    return {
      volumes,
      pods: pods.filter((pod) => isPlaced(pod) && claimKeysOf(pod).some((key) => keys.includes(key))),
      refusal: idle.map(whyUnmovable).find(Boolean),
    };
  });
}

/** Such as "claims db/data-0, db/wal-0 (20Gi) of pod db/db-0". */
export function describeGroup({ volumes, pods }: Group): string {
  const claimed = volumes.every(({ spec }) => spec.claimRef);
  const names = volumes.map(({ metadata, spec }) =>
    claimed && spec.claimRef ? kube.keyOf(spec.claimRef) : metadata.name,
  );
  const bytes = volumes.reduce((sum, { spec, status }) => sum + toBytes(status?.capacity ?? spec.size), 0);
  const podKeys = pods.map(({ metadata }) => kube.keyOf(metadata));
  const users = pods.length > 0 ? ` of ${listOf('pod', podKeys)}` : '';
  return `${listOf(claimed ? 'claim' : 'volume', names.sort())} (${describeBytes(bytes)})${users}`;
}
