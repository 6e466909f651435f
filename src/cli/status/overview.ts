import { leakedVolumes, type LeakedVolume } from '../../api/leaked-volume.ts';
import type { LocalBackup } from '../../api/local-backup.ts';
import type { LocalMove } from '../../api/local-move.ts';
import type { LocalReplica } from '../../api/local-replica.ts';
import type { LocalRestore } from '../../api/local-restore.ts';
import type { LocalSnapshotSchedule } from '../../api/local-snapshot-schedule.ts';
import { localSnapshots, type LocalSnapshot } from '../../api/local-snapshot.ts';
import { isTemporary, localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { tenantOf } from '../../binding/records.ts';
import * as kube from '../../kube/types.ts';
import { findKeyProblems } from '../keys/problems.ts';
import { isTemporaryClaim, listVisibleBackups } from '../shared/backups.ts';
import { readCluster, type Cluster } from '../shared/cluster.ts';
import { listMoves, listReplicas } from '../shared/moves.ts';
import { listRestores, withoutHandedOver } from '../shared/restores.ts';
import type { Session } from '../shared/session.ts';
import { latestWarnings } from '../shared/warnings.ts';
import type { Problem } from './problem.ts';
import { listSchedules } from './schedules.ts';

export interface Overview extends Cluster {
  /** These and `claims` leave out what only serves a backup or a restore. */
  volumes: LocalVolume[];
  temporaryVolumes?: LocalVolume[];
  snapshots: LocalSnapshot[];
  leaks: LeakedVolume[];
  moves: LocalMove[];
  restores: LocalRestore[];
  replicas: LocalReplica[];
  schedules: LocalSnapshotSchedule[];
  /** Undefined if the user may not read them. */
  backups?: LocalBackup[];
  claims: kube.Claim[];
  classes: kube.StorageClass[];
  pendingPods: kube.Pod[];
  /** The latest ProvisioningFailed Event of each claim, by UID. */
  warnings: Record<string, string>;
  /** What is wrong with the keys of encrypted data. Finding that out takes reads of their Secrets. */
  keyProblems?: Problem[];
}

export async function readOverview(session: Session): Promise<Overview> {
  const { client } = session;
  const [cluster, volumes, snapshots, leaks, moves, restores, replicas, claims, classes, pendingPods, warnings] =
    await Promise.all([
      readCluster(session),
      client.list(localVolumes),
      client.list(localSnapshots),
      client.list(leakedVolumes),
      listMoves(client),
      listRestores(client, session.scope),
      listReplicas(client),
      client.list(kube.claims),
      client.list(kube.storageClasses),
      client.list(kube.pods, { fieldSelector: 'status.phase=Pending' }),
      latestWarnings(client, { fieldSelector: 'reason=ProvisioningFailed' }),
    ]);
  const whole = {
    ...cluster,
    volumes,
    snapshots,
    leaks: withoutHandedOver(leaks, restores),
    moves,
    restores,
    replicas,
    schedules: await listSchedules(client, session.scope),
    backups: await listVisibleBackups(client, session.scope),
    claims,
    classes,
    pendingPods,
    warnings,
  };
  const overview = setTemporaryApart(session.scope ? narrow(whole, session.scope) : whole);
  return { ...overview, keyProblems: await findKeyProblems(client, overview) };
}

export function setTemporaryApart(overview: Overview): Overview {
  const { volumes, claims } = overview;
  return {
    ...overview,
    volumes: volumes.filter((volume) => !isTemporary(volume)),
    temporaryVolumes: volumes.filter(isTemporary),
    claims: claims.filter((claim) => !isTemporaryClaim(claim)),
  };
}

/** Leaves out the data of other namespaces. Nodes and pools stay, since they serve this one too. */
function narrow(whole: Overview, namespace: string): Overview {
  const isInside = ({ metadata }: kube.KubeObject) => metadata.namespace === namespace;
  const claims = whole.claims.filter(isInside);
  const wanted = new Set(claims.map(({ spec }) => spec.volumeName));
  const volumes = whole.volumes.filter(
    ({ metadata, spec }) => spec.claimRef?.namespace === namespace || wanted.has(metadata.name),
  );
  const names = new Set(volumes.map(({ metadata }) => metadata.name));
  return {
    ...whole,
    claims,
    volumes,
    snapshots: whole.snapshots.filter(isInside),
    replicas: whole.replicas.filter(({ spec }) => spec.volume.claim?.namespace === namespace),
    leaks: whole.leaks.filter((leak) => tenantOf(leak, volumes)?.namespace === namespace),
    moves: whole.moves.filter(({ spec }) => spec.volumeNames.some((name) => names.has(name))),
  };
}
