import { formatDuration } from '../../api/duration.ts';
import type { LeakedVolume } from '../../api/leaked-volume.ts';
import { isPresent, poolReport } from '../../api/local-node.ts';
import { deletionDelayMs, poolRefusal, type LocalPool } from '../../api/local-pool.ts';
import { GROWTH_BLOCKED, KubernetesAnnotation, PROVISIONER } from '../../api/names.ts';
import { isDeleting, ownerOfRecord } from '../../api/owner.ts';
import { describeBytes, toBytes } from '../../api/quantity.ts';
import { matchesSelector } from '../../api/selector.ts';
import { sameClaimName } from '../../binding/claims.ts';
import { deletedRecordsOf } from '../../binding/records.ts';
import { classNameOf, readRequest } from '../../binding/request.ts';
import { keyOf, type Claim, type StorageClass } from '../../kube/types.ts';
import { bindingSpecOf, mismatch, type ClaimName } from '../shared/claims.ts';
import { named } from '../shared/cluster.ts';
import { mayBeDestroyedWithClaim } from '../shared/policy.ts';
import { sentence } from '../shared/text.ts';
import { backupDetail } from './backup.ts';
import { fault, type Facts, type Fault, type Link } from './chain.ts';
import { deletedFault, heldByDeleted } from './deleted.ts';
import { isNodeDown } from './node.ts';
import { checkHosts, controllerFault, deletePodCommands, recover, remedy, reviewLeaks } from './remedies.ts';

export function claimLink(facts: Facts, name: ClaimName): Link {
  const { claim } = facts;
  const link = { kind: 'Claim', name: keyOf(name) } as const;
  if (!claim) return { ...link, detail: 'does not exist', waiting: true, fault: absenceFault(facts, name) };
  const phase = isDeleting(claim) ? 'Terminating' : (claim.status?.phase ?? 'Pending');
  const idle = awaitsPod(facts) && !facts.volumeName ? ': its volume is made when a pod uses it' : '';
  return {
    ...link,
    detail: `${phase}, ${describeSize(claim)}${idle}${backupDetail(facts.backup, facts.operator.now)}`,
    waiting: phase !== 'Bound',
    fault: isDeleting(claim) ? terminationFault(facts) : bindingFault(facts, claim),
  };
}

/** A claim's real size is in its status. Its request is larger until the storage and the filesystem have grown. */
export function describeSize({ spec, status }: Claim): string {
  const [asked = '0', has] = [spec.resources?.requests?.storage, status?.capacity?.storage];
  if (has === undefined) return `asks for ${asked}`;
  return toBytes(asked) > toBytes(has) ? `${has}, asks for ${asked}` : has;
}

/** The kubelet grows the filesystem, and reports a failure on the claim alone. */
export function filesystemGrowthFault({ status }: Claim): Fault | undefined {
  const failure = status?.conditions?.find((each) => each.type === 'NodeResizeError' && each.status === 'True');
  return failure && fault('GrowthFailed', `The kubelet cannot grow its filesystem: ${sentence(failure.message ?? '')}`);
}

/** Returns why a claim that is filling up does not grow by itself, as the controller has noted it on the claim. */
export function growthFault(claim: Claim | undefined): Fault | undefined {
  const { reason, message = '' } = claim?.status?.conditions?.find(({ type }) => type === GROWTH_BLOCKED) ?? {};
  return reason ? fault(reason, message) : undefined;
}

export function awaitsPod({ storageClass, pods }: Facts): boolean {
  return storageClass?.volumeBindingMode === 'WaitForFirstConsumer' && pods.length === 0;
}

function absenceFault(facts: Facts, name: ClaimName): Fault | undefined {
  const { volume, leaks, pods } = facts;
  // A volume may well outlive its claim, or be reserved ahead of it.
  if (volume && pods.length === 0) return undefined;
  const missing = `Claim ${keyOf(name)} does not exist.`;
  if (volume) {
    const command = ['localvolume', 'rebind', volume.metadata.name, '--create-claim'];
    const message = `${missing} LocalVolume ${volume.metadata.name} is kept for a claim of that name.`;
    return fault('ClaimNotFound', message, remedy('To create the claim, with that data', command));
  }
  const deleted = deletedRecordsOf(leaks, { kind: 'claim', ...name });
  if (deleted.length > 0) return deletedFault('ClaimNotFound', missing, deleted, facts.operator.now);
  const isOfClaim = ({ spec }: LeakedVolume) => sameClaimName(spec.formerClaim, name);
  const leak = leaks.find((each) => isOfClaim(each) && ownerOfRecord(each)?.kind !== 'LocalSnapshot');
  if (!leak) return fault('ClaimNotFound', `${missing} Create it.`);
  const message = `${missing} Its data is on record as LeakedVolume ${leak.metadata.name}.`;
  return fault('ClaimNotFound', message, recover(leak, name, '--create-claim'));
}

function terminationFault(facts: Facts): Fault | undefined {
  const scheduledPods = facts.pods.filter((pod) => pod.spec.nodeName);
  if (scheduledPods.length === 0 || isNodeDown(facts)) return undefined;
  const destroys = mayBeDestroyedWithClaim(facts.volume, facts.pv);
  const delay = deletionDelayMs(named(facts.pools, facts.volume?.spec.poolName));
  const end = delay > 0 ? `; it can then be undeleted for ${formatDuration(delay)}` : ', which destroys the data';
  return fault(
    'ClaimTerminating',
    'The claim has been deleted, and Kubernetes keeps it while a pod uses it.',
    remedy(destroys ? `To let it go${end}` : 'To let it go; the data stays', ...deletePodCommands(scheduledPods)),
  );
}

function bindingFault(facts: Facts, claim: Claim): Fault | undefined {
  const { volume, volumeName, storageClass } = facts;
  if (claim.status?.phase === 'Bound') return filesystemGrowthFault(claim);
  const cause = volume?.status?.capacity && mismatch(claim, bindingSpecOf(volume));
  if (cause) {
    return fault('ClaimMismatch', `The claim cannot bind to ${volume.metadata.name}: ${cause}. Create it again.`);
  }
  if (volumeName) return undefined;
  if (storageClass?.provisioner === PROVISIONER) return provisioningFault(facts, claim, storageClass);
  if (awaitsPod(facts)) return undefined;
  const className = classNameOf(claim);
  const maker = className && !storageClass ? `StorageClass ${className} does not exist` : 'its class makes none';
  return fault(
    'NoVolume',
    `No volume has been found for the claim, and ${maker}. Write a LocalVolume for it, or use another class.`,
    remedy('To see what there is', ['get', 'storageclasses,localvolumes']),
  );
}

function provisioningFault(facts: Facts, claim: Claim, storageClass: StorageClass): Fault | undefined {
  const request = readRequest(claim, storageClass);
  if (typeof request === 'string') return fault('Unsupported', request);
  const pool = named(facts.pools, request.poolName);
  if (!pool) {
    const message = `StorageClass ${storageClass.metadata.name} names LocalPool ${request.poolName}, which does not exist.`;
    return fault('PoolNotFound', `${message} Create it.`, remedy('To see the pools', ['get', 'localpools']));
  }
  const refusal = poolRefusal(pool, request);
  if (refusal) return fault('Unsupported', refusal);
  if (awaitsPod(facts)) return undefined;
  if (facts.operator.controller === 'Silent') return controllerFault(facts, 'no volume is made');
  const warning = facts.warnings[claim.metadata.uid];
  return roomFault(facts, claim, pool) ?? (warning ? fault('ProvisioningFailed', warning) : undefined);
}

function roomFault(facts: Facts, claim: Claim, { metadata: { name: poolName }, spec }: LocalPool): Fault | undefined {
  const chosen = claim.metadata.annotations?.[KubernetesAnnotation.selectedNode];
  const rooms = facts.nodes.flatMap(({ metadata: { name, labels } }) => {
    const report = poolReport(named(facts.localNodes, name), poolName);
    const eligible = name === (chosen ?? name) && matchesSelector(spec.nodeSelector, labels);
    const usable = eligible && facts.operator.liveAgents.has(name) && isPresent(report);
    return usable ? [{ name, bytes: toBytes(report?.largestVolume ?? 0), limit: report?.limit }] : [];
  });
  const best = rooms.sort((first, second) => second.bytes - first.bytes)[0];
  if (!best) {
    const where = chosen ? `Node ${chosen}, which was chosen for it, lacks` : 'No selected node has';
    return fault('NoNodes', `${where} pool ${poolName} with a live agent.`, checkHosts);
  }
  const size = claim.spec.resources?.requests?.storage ?? 0;
  if (toBytes(size) <= best.bytes) return undefined;
  const sizes = `the claim needs ${size}, and the most that fits is ${describeBytes(best.bytes)}, on node ${best.name}`;
  const advice = best.limit ?? 'Add a disk, free some space, or create the claim again, smaller.';
  return fault(
    'NoRoom',
    `No room in pool ${poolName}: ${sizes}. ${advice}${heldByDeleted(facts, poolName, chosen)}`,
    ...reviewLeaks(facts, poolName, chosen),
    remedy('To see the pools', ['localvolume', 'status']),
  );
}
