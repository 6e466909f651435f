// `explain` follows a chain from the pod through claim, PV, LocalVolume and node to the storage. Each is one link.
import type { LeakedVolume } from '../../api/leaked-volume.ts';
import type { LocalBackup } from '../../api/local-backup.ts';
import type { LocalMove } from '../../api/local-move.ts';
import type { LocalReplica } from '../../api/local-replica.ts';
import type { LocalRestore } from '../../api/local-restore.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import type { Claim, PersistentVolume, Pod, StorageClass } from '../../kube/types.ts';
import type { ClaimName } from '../shared/claims.ts';
import type { Cluster } from '../shared/cluster.ts';

/** The objects of one chain. A field that is undefined means that the object does not exist. */
export interface Chain {
  pods: Pod[];
  /** Every pod that uses the claim, where `pods` has only the one that was asked about. */
  claimPods?: Pod[];
  claimName?: ClaimName;
  claim?: Claim;
  storageClass?: StorageClass;
  volumeName?: string;
  pv?: PersistentVolume;
  volume?: LocalVolume;
  /** The claim that the PV is bound to, which may differ from `claim`. */
  boundClaim?: Claim;
  /** The latest warning Event of the claim and of each pod, by UID. */
  warnings: Record<string, string>;
  /** The move that the volume is in, or else the latest move that named it. */
  move?: LocalMove;
  /** The restore that is at work on the claim. */
  restore?: LocalRestore;
  /** The claim's last good backup. */
  backup?: LocalBackup;
  /** The replicas that follow the volume, or did. */
  replicas?: LocalReplica[];
}

/** A chain, and what surrounds it. */
export interface Facts extends Chain, Cluster {
  leaks: LeakedVolume[];
  /** The volumes of the volume's node. They are read only if there is a backup, and the agent is silent. */
  nodeVolumes?: LocalVolume[];
  /** The name of the agent's pod on the volume's node. */
  agentPod?: string;
}

export interface Remedy {
  purpose: string;
  /** The arguments of kubectl commands, to be run in order. */
  commands: string[][];
}

export interface Fault {
  reason: string;
  message: string;
  /** The ways to mend the fault, the safest first. */
  remedies: Remedy[];
}

export interface Link {
  kind: 'Pod' | 'Claim' | 'PersistentVolume' | 'LocalVolume' | 'Node' | 'Storage' | 'Snapshot' | 'Move' | 'Restore';
  name: string;
  detail: string;
  /** The link does not work yet, but has no fault of its own. */
  waiting?: boolean;
  fault?: Fault;
}

export const fault = (reason: string, message: string, ...remedies: (Remedy | false | undefined)[]): Fault => ({
  reason,
  message,
  remedies: remedies.filter((remedy) => remedy !== undefined && remedy !== false),
});
