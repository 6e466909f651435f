// What `explain` knows of one claim or volume, and what it makes of it.
import type { LeakedVolume } from '../../api/leaked-volume.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import type { Claim, PersistentVolume, Pod, StorageClass } from '../../kube/types.ts';
import type { ClaimName } from '../shared/claims.ts';
import type { Cluster } from '../shared/cluster.ts';

/** An object that is left out does not exist. */
export interface Facts extends Cluster {
  pods: Pod[];
  claimName?: ClaimName;
  claim?: Claim;
  storageClass?: StorageClass;
  volumeName?: string;
  pv?: PersistentVolume;
  volume?: LocalVolume;
  /** The claim that the PV is really bound to, which may be another. */
  boundClaim?: Claim;
  /** The latest warning Event of the claim and of each pod, by UID. */
  warnings: Record<string, string>;
  leaks: LeakedVolume[];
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
  /** The safest comes first. */
  remedies: Remedy[];
}

export interface Link {
  kind: 'Pod' | 'Claim' | 'PersistentVolume' | 'LocalVolume' | 'Node' | 'Storage';
  name: string;
  detail: string;
  /** Not working yet, with no fault of its own. */
  waiting?: boolean;
  fault?: Fault;
}

export const fault = (reason: string, message: string, ...remedies: (Remedy | false | undefined)[]): Fault => ({
  reason,
  message,
  remedies: remedies.filter((remedy) => remedy !== undefined && remedy !== false),
});
