// Finds the volumes that are to be abandoned, and refuses those whose node shows a sign of life.
import { leakName } from '../../api/identity.ts';
import { leakedVolumes } from '../../api/leaked-volume.ts';
import { lastGoodBackup } from '../../api/local-backup.ts';
import { isShared, localPools } from '../../api/local-pool.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { isDeleting, storageID } from '../../api/owner.ts';
import { isNodeSilent } from '../../kube/objects.ts';
import { claims, keyOf, nodes, type Claim, type Pod } from '../../kube/types.ts';
import { listVisibleBackups } from '../shared/backups.ts';
import { companionsOf, podsUsing, refuseTemporary, volumeNameFor, volumesOf } from '../shared/claims.ts';
import { named } from '../shared/cluster.ts';
import { readOperator } from '../shared/operator.ts';
import type { Session } from '../shared/session.ts';
import type { Target } from '../shared/target.ts';
import type { BackedUp } from './from-backup.ts';
import { fallbackName, keptSourceOf, type KeptSource } from './kept-source.ts';
import { abandonRefusal, type AbandonFacts } from './refusal.ts';

/** A volume on a dead node. */
export interface Lost {
  volume: LocalVolume;
  node: AbandonFacts['node'];
  claim?: Claim;
  pods: Pod[];
  companions: LocalVolume[];
  /** The name that its record will have, if it has storage. */
  record?: string;
  source?: KeptSource;
  /** Its claim's last good backup, with what decides how that is restored. */
  backedUp?: BackedUp;
  /** An earlier run has made the volume that takes its place, and was then interrupted. */
  hasFallback: boolean;
}

export async function findLost(session: Session, targets: Target[]): Promise<Lost[]> {
  const { client } = session;
  const found = await Promise.all(
    targets.map(async (target) =>
      target.kind === 'pod' ? volumesOf(session, target) : [await findVolume(session, target)],
    ),
  );
  const volumes = [...new Map(found.flat().map((volume) => [volume.metadata.name, volume])).values()];
  for (const { metadata, spec } of volumes)
    session.requireCovered(`LocalVolume ${metadata.name}`, spec.claimRef?.namespace);
  // A temporary volume that is stuck in its deletion can be given up like any other.
  volumes.filter((volume) => !isDeleting(volume)).forEach(refuseTemporary);
  const [records, operator, allClaims, allVolumes, pools] = await Promise.all([
    client.list(leakedVolumes),
    readOperator(session),
    client.list(claims),
    client.list(localVolumes),
    client.list(localPools),
  ]);
  const describe = async (volume: LocalVolume): Promise<Lost> => {
    const node = await requireDeadNode(session, volume);
    const [claim, volumeID] = [claimOf(allClaims, volume), storageID(volume)];
    const pods = claim ? await podsUsing(client, claim.metadata) : [];
    const { claimRef, nodeName, poolName } = volume.spec;
    const backup = claimRef && lastGoodBackup((await listVisibleBackups(client, claimRef.namespace)) ?? [], claimRef);
    const onDeadNode = allVolumes.filter(({ spec }) => spec.nodeName === nodeName);
    return {
      backedUp: backup && { backup, volume, claim, pods, onDeadNode, pool: named(pools, poolName) },
      ...{ volume, node, claim, pods, source: keptSourceOf(volume, records, operator) },
      companions: claim ? companionsOf(volume, pods, allVolumes) : [],
      record: volumeID && leakName(volume.spec.nodeName, volumeID),
      hasFallback: (await client.get(localVolumes, { name: fallbackName(volume) })) !== undefined,
    };
  };
  return Promise.all(volumes.map(describe));
}

/** Says which claims are used together with these, and would stay on the dead node, if any. */
export function describeParting(lost: Lost[]): string | undefined {
  const given = new Set(lost.map(({ volume }) => volume.metadata.name));
  const left = lost.flatMap(({ companions }) => companions).filter(({ metadata }) => !given.has(metadata.name));
  const targets = [...new Set(left.map(({ spec }) => `pvc/${spec.claimRef?.name ?? ''}`))].join(' ');
  return targets
    ? `The same pod also uses ${targets}, on the same node. Name all of its claims, or the pod.`
    : undefined;
}

async function findVolume({ client, namespace }: Session, { kind, name }: Target): Promise<LocalVolume> {
  if (kind === 'volume') {
    const volume = await client.get(localVolumes, { name });
    if (!volume) throw new Error(`there is no LocalVolume ${name}; for a claim, write pvc/${name}`);
    return volume;
  }
  const claim = await client.get(claims, { namespace, name });
  const volumeName = await volumeNameFor(client, { namespace, name }, claim);
  const volume = volumeName ? await client.get(localVolumes, { name: volumeName }) : undefined;
  if (volume) return volume;
  if (!claim) throw new Error(`there is no claim ${name} in namespace ${namespace}`);
  throw new Error(`claim ${namespace}/${name} has no LocalVolume`);
}

/**
 * Finds the volume's claim. It never goes by name, because a StatefulSet may already have made a new one of that name.
 */
function claimOf(all: Claim[], { metadata, spec }: LocalVolume): Claim | undefined {
  const naming = all.filter((claim) => claim.spec.volumeName === metadata.name);
  const reserved = all.find((claim) => claim.metadata.uid === spec.claimRef?.uid && !claim.spec.volumeName);
  if (naming.length > 1) {
    const keys = naming.map((claim) => keyOf(claim.metadata)).join(', ');
    throw new Error(`several claims name LocalVolume ${metadata.name} (${keys}): delete those that are not bound`);
  }
  return naming[0] ?? reserved;
}

export async function requireDeadNode(session: Session, { spec, status }: LocalVolume): Promise<AbandonFacts['node']> {
  const { nodeName, poolName } = spec;
  const [found, pool, operator] = await Promise.all([
    session.client.get(nodes, { name: nodeName }),
    session.client.get(localPools, { name: poolName }),
    readOperator(session),
  ]);
  const present = found && isNodeSilent(found) ? 'NotReady' : 'Ready';
  const node = found ? present : 'Absent';
  const shared = isShared(pool) || status?.servedBy !== undefined;
  const refusal = abandonRefusal({ nodeName, node, shared, agentAlive: operator.liveAgents.has(nodeName) });
  if (refusal) throw new Error(`nothing changed: ${refusal}`);
  return node;
}
