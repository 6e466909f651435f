import { findCondition } from '../../api/conditions.ts';
import { isDeletedRecord } from '../../api/leaked-volume.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { isDeleting, isReleased } from '../../api/owner.ts';
import { effectiveLimits } from '../../api/publishing.ts';
import { hasReason, type Reason } from '../../api/reasons.ts';
import { keyOf } from '../../kube/types.ts';
import { nameOfClaim } from '../shared/claims.ts';
import { named } from '../shared/cluster.ts';
import { isEvicted } from '../shared/policy.ts';
import { fault, type Facts, type Fault, type Link } from './chain.ts';
import { deletedFault } from './deleted.ts';
import { isNodeDown } from './node.ts';
import {
  checkHosts,
  controllerFault,
  deleteClaimCommand,
  deletePodCommands,
  leakOfVolume,
  patchSpec,
  recover,
  remedy,
  retain,
  retainToUnblock,
} from './remedies.ts';

/** A volume with no Ready condition after this long shows that no controller is running. */
const FIRST_REPORT_MS = 15_000;
/** The links of the node and of the PersistentVolume report these reasons. */
const OF_OTHER_LINKS: Reason[] = ['NodeNotFound', 'NodeRemoved', 'BrakeTripped', 'AffinityMismatch'];
/**
 * These reasons end by themselves. Other temporary reasons, such as Importing, can stall, and so are shown as faults,
 * whose message says how to finish.
 */
const UNDER_WAY: Reason[] = ['WaitingForAgent', 'Publishing', 'Creating', 'Wiping', 'Moving', 'Restoring'];

export function volumeLink(facts: Facts, name: string): Link {
  const { volume } = facts;
  if (!volume) return { kind: 'LocalVolume', name, detail: 'does not exist', fault: absenceFault(facts, name) };
  const phase = isDeleting(volume) ? 'Deleting' : (volume.status?.phase ?? 'Pending');
  const policy = volume.spec.deletionPolicy + (isEvicted(volume) ? ' (evicted, so the data is kept)' : '');
  return {
    kind: 'LocalVolume',
    name,
    detail: `${phase}, ${volume.status?.capacity ?? volume.spec.size}, deletion policy ${policy}${describeForm(volume)}`,
    waiting: phase !== 'Ready',
    fault: isDeleting(volume) ? deletionFault(facts, volume) : readinessFault(facts, volume),
  };
}

function describeForm({ spec }: LocalVolume): string {
  const limits = Object.entries(effectiveLimits(spec) ?? {}).map(([name, value]) => `${name} ${value}`);
  const traits = [
    spec.publish === 'CSI' && 'CSI',
    spec.encryption && 'encrypted',
    ...limits,
    spec.temporaryFor && 'temporary',
  ];
  return traits.flatMap((trait) => (trait ? `, ${trait}` : [])).join('');
}

function absenceFault(facts: Facts, name: string): Fault {
  if (facts.pv) return controllerFault(facts, 'the LocalVolume is not rebuilt from its PersistentVolume');
  const leak = leakOfVolume(facts.leaks, name);
  const missing = `LocalVolume ${name} does not exist`;
  if (!leak) return fault('VolumeNotFound', `${missing}, and no data of that name is on record.`);
  if (isDeletedRecord(leak)) return deletedFault('VolumeNotFound', `${missing}.`, [leak], facts.operator.now);
  const { reason, deletionPolicy, formerClaim } = leak.spec;
  const record = `LeakedVolume ${leak.metadata.name} (${reason}, ${deletionPolicy})`;
  const claim = facts.claimName ?? formerClaim ?? { namespace: 'default', name };
  return fault('VolumeNotFound', `${missing}. Its data is on record as ${record}.`, recover(leak, claim));
}

function readinessFault(facts: Facts, volume: LocalVolume): Fault | undefined {
  const { controller, now } = facts.operator;
  const ready = findCondition(volume, 'Ready');
  const ignored = !ready && now - Date.parse(volume.metadata.creationTimestamp) > FIRST_REPORT_MS;
  if ((controller === 'Silent' && !facts.pv) || (controller === 'Unknown' && ignored)) {
    return controllerFault(facts, 'the volume is not published');
  }
  // Ready also repeats the faults of the node and the storage, which their own links report. Only the rest is about the
  // volume itself, such as a PV that cannot be published.
  const passedOn = ready?.reason === findCondition(volume, 'StorageReady')?.reason;
  if (ready && hasReason(ready, 'ConversionWaiting', 'RenameWaiting')) return fault(ready.reason, ready.message);
  if (ready?.status !== 'False' || passedOn || hasReason(ready, ...OF_OTHER_LINKS, ...UNDER_WAY)) return undefined;
  return fault(ready.reason, ready.message);
}

function deletionFault(facts: Facts, volume: LocalVolume): Fault | undefined {
  if (isReleased(volume)) {
    const finalizers = volume.metadata.finalizers?.join(', ') ?? '';
    return fault('ForeignFinalizer', `The operator is done with it. It waits for whoever owns ${finalizers}.`);
  }
  if (facts.operator.controller === 'Silent') return controllerFault(facts, 'the deletion does not go on');
  const ready = findCondition(volume, 'Ready');
  if (ready?.reason === 'ReleaseFailed') return fault(ready.reason, ready.message, checkHosts);
  if (volume.spec.deletionPolicy === 'Retain' || isEvicted(volume) || isNodeDown(facts)) return undefined;
  return approvalFault(facts, volume);
}

function approvalFault(facts: Facts, volume: LocalVolume): Fault | undefined {
  const { claim, pods, pools } = facts;
  const { poolName } = volume.spec;
  if (claim?.spec.volumeName === volume.metadata.name) {
    const name = nameOfClaim(claim);
    return fault(
      'ClaimExists',
      `The volume has been deleted, but claim ${keyOf(name)} still uses it, so nothing is destroyed.`,
      remedy('To keep the claim and its data', retain(volume)),
      remedy('To destroy the data', deleteClaimCommand(name), ...deletePodCommands(pods)),
    );
  }
  if (named(pools, poolName)?.spec.holdDeletion) {
    const lift = patchSpec('localpool', poolName, { holdDeletion: false });
    return fault(
      'DeletionHeld',
      `LocalPool ${poolName} holds deletion, so nothing in it is destroyed.`,
      retainToUnblock(volume),
      remedy('To destroy it, and all else that waits in the pool', lift),
    );
  }
  const approval = findCondition(volume, 'DeletionApproved');
  const blocked = approval && hasReason(approval, 'ClaimExists', 'VolumeIDInUse', 'PersistentVolumeRemains');
  return blocked ? fault(approval.reason, approval.message, retainToUnblock(volume)) : undefined;
}
