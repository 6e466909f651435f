// Reads the objects that `explain` needs from the cluster.
import { lastGoodBackup } from '../../api/local-backup.ts';
import { localVolumes } from '../../api/local-volume.ts';
import { claimRefOf, isBound, liveBoundClaim } from '../../binding/claims.ts';
import { classNameOf } from '../../binding/request.ts';
import type { Client } from '../../kube/client.ts';
import { claimNamesOf } from '../../kube/objects.ts';
import * as kube from '../../kube/types.ts';
import { listVisibleBackups } from '../shared/backups.ts';
import { nameOfClaim, podsUsing, requirePod, volumeNameFor, type ClaimName } from '../shared/claims.ts';
import { listMoves, listReplicas, moveOf } from '../shared/moves.ts';
import { listRestores, restoreOf } from '../shared/restores.ts';
import type { Session } from '../shared/session.ts';
import type { Target } from '../shared/target.ts';
import { latestWarnings } from '../shared/warnings.ts';
import type { Chain, Facts } from './chain.ts';
import { leakOfVolume } from './remedies.ts';
import { withSurroundings } from './surroundings.ts';

type Start = Pick<Facts, 'claimName' | 'claim' | 'volumeName'> & { pod?: kube.Pod };

/** Returns one chain for a volume or a claim, and for a pod one for each of its claims. */
export async function gather(session: Session, target: Target): Promise<Facts[]> {
  const { client, namespace } = session;
  const starts = await startsOf(session, target);
  const chains = await withSurroundings(session, await Promise.all(starts.map((start) => readChain(client, start))));
  const { kind, name } = target;
  const [facts] = chains;
  if (facts && isKnown(facts)) {
    const claimName =
      facts.claimName ?? facts.volume?.spec.claimRef ?? leakOfVolume(facts.leaks, name)?.spec.formerClaim;
    if (kind === 'volume') session.requireCovered(`LocalVolume ${name}`, claimName?.namespace);
    return chains;
  }
  if (kind === 'pod') throw new Error(`pod ${name} uses no claim`);
  if (kind === 'claim') throw new Error(`there is no claim ${name} in namespace ${namespace}`);
  throw new Error(
    `there is no LocalVolume ${name}; write pvc/${name}, pod/${name} or snapshot/${name} for one of those`,
  );
}

async function startsOf({ client, namespace }: Session, { kind, name }: Target): Promise<Start[]> {
  if (kind === 'claim') return [await fromClaim(client, { namespace, name })];
  if (kind !== 'pod') return [await fromVolume(client, name)];
  const pod = await requirePod(client, { namespace, name });
  return Promise.all(
    claimNamesOf(pod).map(async (each) => ({ ...(await fromClaim(client, { namespace, name: each })), pod })),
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

async function readChain(client: Client, { pod, ...start }: Start): Promise<Chain> {
  const { claimName, claim, volumeName: name } = start;
  const className = claim && classNameOf(claim);
  const [pv, volume, storageClass, users, warnings] = await Promise.all([
    name ? client.get(kube.persistentVolumes, { name }) : undefined,
    name ? client.get(localVolumes, { name }) : undefined,
    className ? client.get(kube.storageClasses, { name: className }) : undefined,
    claimName ? podsUsing(client, claimName) : [],
    claimName ? latestWarnings(client, { namespace: claimName.namespace, fieldSelector: 'type=Warning' }) : {},
  ]);
  const [boundClaim, moves, restores, replicas, backup] = await Promise.all([
    liveBoundClaim(client, pv),
    listMoves(client),
    claimName ? listRestores(client, claimName.namespace) : [],
    listReplicas(client),
    readBackup(client, claim?.metadata ?? volume?.spec.claimRef),
  ]);
  return {
    ...{ ...start, pv, volume, storageClass, warnings, boundClaim, backup },
    move: volume && moveOf(moves, volume),
    restore: claimName && restoreOf(restores, claimName.name),
    replicas: replicas.filter(({ spec }) => spec.volume.uid === volume?.metadata.uid),
    pods: pod ? [pod] : users,
    claimPods: users,
  };
}

async function readBackup(client: Client, claim: (kube.ObjectName & { uid?: string }) | undefined) {
  return claim && lastGoodBackup((await listVisibleBackups(client, claim.namespace)) ?? [], claim);
}
