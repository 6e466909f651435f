import { PROVISIONER } from '../../api/names.ts';
import { readVolumeAnnotation } from '../../binding/annotation.ts';
import type { Pod } from '../../kube/types.ts';
import { isBeingCleared } from '../shared/backups.ts';
import { offerBackup, temporaryNote, withoutRemediesIfTemporary } from './backup.ts';
import type { Facts, Fault, Link } from './chain.ts';
import { claimLink, growthFault } from './claim.ts';
import { earlierDataNote } from './deleted.ts';
import { failedMoveNote, lastCopyNote, leftReplicaNote, moveLink, offerKeptSource } from './move.ts';
import { nodeLink } from './node.ts';
import { persistentVolumeLink } from './persistent-volume.ts';
import { podLink, podSymptom, readOnlyMountFault } from './pod.ts';
import { withRestore } from './restore.ts';
import { storageLink } from './storage.ts';
import { volumeLink } from './volume.ts';

export interface Diagnosis {
  /** Waiting: nothing is broken, and something has yet to happen. Foreign: the storage is another provisioner's. */
  verdict: 'Healthy' | 'Waiting' | 'Broken' | 'Foreign';
  links: Link[];
  /** The fault of the first broken link. */
  fault?: Fault;
  /** What is worth knowing although it breaks nothing. */
  note?: Fault;
}

const NO_PROVISIONER = 'kubernetes.io/no-provisioner';

/** Checks each link of the chain. A fault is put on the link that causes it, and not on those that suffer from it. */
export function diagnose(facts: Facts): Diagnosis {
  const { pods, claimName, volumeName, volume } = facts;

  const links = [...pods.map((pod) => podLink(facts, pod)), ...(claimName ? [claimLink(facts, claimName)] : [])];
  if (isForeign(facts)) return { verdict: 'Foreign', links: links.map((link) => ({ ...link, fault: undefined })) };
  if (volumeName) links.push(persistentVolumeLink(facts, volumeName), volumeLink(facts, volumeName));
  if (volume) links.push(nodeLink(facts, volume), storageLink(facts, volume));

  const moving = moveLink(facts);
  if (moving) links.push(moving);
  if (facts.move?.status?.phase === 'Switching') {
    links.forEach(clearExpectedFault);
  } else if (volume && isBeingCleared(volume, facts.operator.now)) {
    for (const link of links.filter(({ kind }) => kind !== 'Node')) clearFault(link);
  } else if (!links.some((link) => link.fault)) {
    for (const [index, pod] of pods.entries())
      links[index] = { ...podLink(facts, pod), fault: fallbackPodFault(facts, pod) };
  }
  const { restore, operator } = facts;
  return conclude(facts, restore && claimName ? withRestore(links, restore, claimName.name, operator.now) : links);
}

function conclude(facts: Facts, links: Link[]): Diagnosis {
  // That a claim cannot grow must neither hide another fault, nor be hidden by one.
  const growth = growthFault(facts.claim);
  const ofClaim = links.find(({ kind }) => kind === 'Claim');
  if (ofClaim && growth && !links.some((link) => link.fault)) ofClaim.fault = growth;
  const fault = links.find((link) => link.fault)?.fault;
  const note = facts.restore ? undefined : (noteOf(facts) ?? (fault === growth ? undefined : growth));
  if (fault) return { verdict: 'Broken', links, fault: advise(facts, fault), note };
  return { verdict: links.some((link) => link.waiting) ? 'Waiting' : 'Healthy', links, note };
}

const advise = (facts: Facts, found: Fault) =>
  offerBackup(facts, offerKeptSource(facts, withoutRemediesIfTemporary(facts, found)));

const noteOf = (facts: Facts) =>
  (facts.volume?.spec.temporaryFor && temporaryNote(facts.volume.spec.temporaryFor)) ??
  earlierDataNote(facts) ??
  lastCopyNote(facts) ??
  failedMoveNote(facts) ??
  leftReplicaNote(facts);

/** A fault of the pod that is shown only if no other link is broken, as it is often a symptom of theirs. */
const fallbackPodFault = (facts: Facts, pod: Pod) => podSymptom(facts, pod) ?? readOnlyMountFault(facts, pod);

/** During a move's switch, it is normal for the claim to be Lost and for its pod not to start. */
function clearExpectedFault(link: Link): void {
  if (link.kind === 'Pod' || link.kind === 'Claim') clearFault(link);
}

const clearFault = (link: Link) => Object.assign(link, { fault: undefined, waiting: true });

function isForeign({ volume, pv, volumeName, storageClass }: Facts): boolean {
  if (volume) return false;
  if (pv) return !readVolumeAnnotation(pv);
  return !volumeName && storageClass !== undefined && ![PROVISIONER, NO_PROVISIONER].includes(storageClass.provisioner);
}
