// Reads the objects that `explain` needs from the cluster.
import { leakedVolumes } from '../../api/leaked-volume.ts';
import { lastGoodBackup } from '../../api/local-backup.ts';
import { localVolumes } from '../../api/local-volume.ts';
import { servingNode } from '../../api/owner.ts';
import { claimRefOf, isBound, liveBoundClaim } from '../../binding/claims.ts';
import { classNameOf } from '../../binding/request.ts';
import type { Client } from '../../kube/client.ts';
import { claimNamesOf } from '../../kube/objects.ts';
import * as kube from '../../kube/types.ts';
import { listVisibleBackups } from '../shared/backups.ts';
import { nameOfClaim, podsUsing, requirePod, volumeNameFor, type ClaimName } from '../shared/claims.ts';
import { readCluster, type Cluster } from '../shared/cluster.ts';
import { listMoves, listReplicas, moveOf } from '../shared/moves.ts';
import { roleSelector } from '../shared/operator.ts';
import { listRestores, restoreOf } from '../shared/restores.ts';
import type { Session } from '../shared/session.ts';
import type { Target } from '../shared/target.ts';
import type { Facts } from './chain.ts';
import { leakOfVolume } from './remedies.ts';

type ClusterAndLeaks = Cluster & Pick<Facts, 'leaks'>;
type Start = Pick<Facts, 'claimName' | 'claim' | 'volumeName'> & { pod?: kube.Pod };

const STORAGE_WARNINGS = ['FailedMount', 'FailedMapVolume', 'ProvisioningFailed'];

/** Returns one chain for a volume or a claim, and for a pod one for each of its claims. */
export async function gather(session: Session, { kind, name }: Target): Promise<Facts[]> {
  const { client, namespace } = session;
  const [common, leaks] = await Promise.all([readCluster(session), client.list(leakedVolumes)]);
  const cluster = { ...common, leaks: leaks };
  if (kind === 'pod') {
    const pod = await requirePod(client, { namespace, name });
    const names = claimNamesOf(pod).map((claimName) => ({ namespace, name: claimName }));
    if (names.length === 0) throw new Error(`pod ${name} uses no claim`);
    return Promise.all(
      names.map(async (each) => readChain(client, cluster, { ...(await fromClaim(client, each)), pod })),
    );
  }
  const start = await (kind === 'claim' ? fromClaim(client, { namespace, name }) : fromVolume(client, name));
  const facts = await readChain(client, cluster, start);
  if (isKnown(facts)) {
    const claimName =
      facts.claimName ?? facts.volume?.spec.claimRef ?? leakOfVolume(facts.leaks, name)?.spec.formerClaim;
    if (kind === 'volume') session.requireCovered(`LocalVolume ${name}`, claimName?.namespace);
    return [facts];
  }
  if (kind === 'claim') throw new Error(`there is no claim ${name} in namespace ${namespace}`);
  throw new Error(
    `there is no LocalVolume ${name}; write pvc/${name}, pod/${name} or snapshot/${name} for one of those`,
  );
}

function isKnown({ claim, pv, volume, pods, leaks, claimName, volumeName }: Facts): boolean {
  const usedBy = (former?: ClaimName) => former && claimName && kube.keyOf(former) === kube.keyOf(claimName);
  const recorded = leakOfVolume(leaks, volumeName) ?? leaks.find(({ spec }) => usedBy(spec.formerClaim));
  return (claim ?? pv ?? volume ?? pods[0] ?? recorded) !== undefined;
}

async function fromClaim(client: Client, claimName: ClaimName): Promise<Start> {
  const claim = await client.get(kube.claims, claimName);
  return { claimName, claim, volumeName: await volumeNameFor(client, claimName, claim) };
}

/** Finds the volume's claim. One that names the volume is preferred to the claimRefs, which may be what is broken. */
async function fromVolume(client: Client, volumeName: string): Promise<Start> {
  const [pv, volume, claims] = await Promise.all([
    client.get(kube.persistentVolumes, { name: volumeName }),
    client.get(localVolumes, { name: volumeName }),
    client.list(kube.claims),
  ]);
  const naming = claims.filter(({ spec }) => spec.volumeName === volumeName);
  const user = naming.find((claim) => isBound(pv, claim)) ?? naming[0];
  if (user) return { volumeName, claim: user, claimName: nameOfClaim(user) };
  const ref = volume?.spec.claimRef ?? claimRefOf(pv);
  if (!ref) return { volumeName };
  const claim = claims.find(({ metadata }) => kube.keyOf(metadata) === kube.keyOf(ref));
  // A claim of that name that is bound to another volume does not belong to this chain.
  if (claim?.spec.volumeName) return { volumeName };
  return { volumeName, claim, claimName: { namespace: ref.namespace, name: ref.name } };
}

async function readChain(client: Client, cluster: ClusterAndLeaks, { pod, ...start }: Start): Promise<Facts> {
  const { claimName, claim, volumeName: name } = start;
  const className = claim && classNameOf(claim);
  const [pv, volume, storageClass, users, warnings] = await Promise.all([
    name ? client.get(kube.persistentVolumes, { name }) : undefined,
    name ? client.get(localVolumes, { name }) : undefined,
    className ? client.get(kube.storageClasses, { name: className }) : undefined,
    claimName ? podsUsing(client, claimName) : [],
    claimName ? latestWarnings(client, { namespace: claimName.namespace, fieldSelector: 'type=Warning' }) : {},
  ]);
  const agent = volume && {
    labelSelector: roleSelector('agent'),
    fieldSelector: `spec.nodeName=${servingNode(volume)}`,
  };
  const [boundClaim, moves, restores, replicas, agents] = await Promise.all([
    liveBoundClaim(client, pv),
    listMoves(client),
    claimName ? listRestores(client, claimName.namespace) : [],
    listReplicas(client),
    agent && client.list(kube.pods, { ...agent, namespace: cluster.operator.namespace }),
  ]);
  return {
    ...{ ...cluster, ...start, pv, volume, storageClass, warnings, boundClaim },
    ...(await readBackup(client, cluster, { claim, volume })),
    move: volume && moveOf(moves, volume),
    restore: claimName && restoreOf(restores, claimName.name),
    replicas: replicas.filter(({ spec }) => spec.volume.uid === volume?.metadata.uid),
    pods: pod ? [pod] : users,
    claimPods: users,
    agentPod: agents?.[0]?.metadata.name,
  };
}

async function readBackup(client: Client, { operator }: Cluster, { claim, volume }: Pick<Facts, 'claim' | 'volume'>) {
  const owner = claim?.metadata ?? volume?.spec.claimRef;
  const backup = owner && lastGoodBackup((await listVisibleBackups(client, owner.namespace)) ?? [], owner);
  const nodeName = volume?.spec.nodeName;
  if (!backup || !nodeName || operator.liveAgents.has(nodeName)) return { backup };
  return { backup, nodeVolumes: await client.list(localVolumes, { fieldSelector: `spec.nodeName=${nodeName}` }) };
}

export async function latestWarnings(client: Client, selection: kube.Selection): Promise<Facts['warnings']> {
  const events = await client.list(kube.events, selection);
  const time = (event: kube.Event) => Date.parse(event.lastTimestamp ?? event.metadata.creationTimestamp);
  const relevant = events.filter(({ reason = '' }) => STORAGE_WARNINGS.includes(reason));
  relevant.sort((first, second) => time(first) - time(second));
  return Object.fromEntries(relevant.map(({ involvedObject, message = '' }) => [involvedObject.uid ?? '', message]));
}
