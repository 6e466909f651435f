import { degradation, findCondition, type Finding } from '../../api/conditions.ts';
import { isBeingFilled } from '../../api/copy.ts';
import { poolReport } from '../../api/local-node.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import { isDeleting, servingNode } from '../../api/owner.ts';
import { describeBytes, toBytes, toQuantity } from '../../api/quantity.ts';
import { hasReason, isStorageLost, type Reason } from '../../api/reasons.ts';
import { writeFault } from '../../binding/write-fault.ts';
import { nameOfClaim } from '../shared/claims.ts';
import { named } from '../shared/cluster.ts';
import { sentence } from '../shared/text.ts';
import { fault, type Facts, type Fault, type Link, type Remedy } from './chain.ts';
import { growthFault } from './claim.ts';
import { heldByDeleted } from './deleted.ts';
import {
  checkHosts,
  deleteClaimCommand,
  deletePodCommands,
  leakOfVolume,
  patchSpec,
  recover,
  remedy,
  retain,
  retainToUnblock,
  reviewLeaks,
} from './remedies.ts';

const UNDER_WAY: Reason[] = ['Creating', 'Wiping', 'Destroying', 'NoStorage', 'Copying', 'Copied'];

export function storageLink(facts: Facts, volume: LocalVolume): Link {
  const storage = findCondition(volume, 'StorageReady');
  const link = { kind: 'Storage', name: `pool ${volume.spec.poolName}` } as const;
  if (!facts.operator.liveAgents.has(servingNode(volume)) || !storage) {
    return { ...link, detail: storage ? 'unknown while the agent is silent' : 'not reported', waiting: true };
  }
  const inUse = findCondition(volume, 'InUse')?.status === 'True';
  return {
    ...link,
    detail: [storage.reason, copied(volume), inUse && 'open', volume.status?.path].filter(Boolean).join(', '),
    waiting: storage.status !== 'True',
    fault:
      holderFault(volume) ?? storageFault(facts, volume, storage) ?? spaceFault(facts, volume) ?? raidFault(volume),
  };
}

function copied(volume: LocalVolume): string | undefined {
  const copy = isBeingFilled(volume) ? volume.status?.copy : undefined;
  return copy && `${describeBytes(copy.bytesDone)} of ${describeBytes(copy.bytesTotal)} (${copy.step})`;
}

function holderFault(volume: LocalVolume): Fault | undefined {
  const inUse = findCondition(volume, 'InUse');
  if (inUse?.status !== 'True') return undefined;
  if (inUse.reason === 'NestedMount') return fault(inUse.reason, inUse.message, retainToUnblock(volume));
  if (!isDeleting(volume)) return undefined;
  const advice = `Close it on node ${servingNode(volume)}, and the deletion goes on by itself.`;
  return fault(
    'InUse',
    `Open storage is never destroyed. ${sentence(inUse.message)} ${advice}`,
    retainToUnblock(volume),
  );
}

const listDisks = ({ spec }: LocalVolume) =>
  remedy("To see the node's disks", ['localvolume', 'disks', '--node', spec.nodeName]);

function raidFault(volume: LocalVolume): Fault | undefined {
  const degraded = degradation(volume);
  return degraded && fault(degraded.reason, `It works, but is degraded. ${degraded.message}`, listDisks(volume));
}

function storageFault(facts: Facts, volume: LocalVolume, storage: Finding): Fault | undefined {
  const working = storage.status === 'True' && storage.reason !== 'GrowthFailed';
  if (working || hasReason(storage, ...UNDER_WAY)) return undefined;
  const remedies = isDeleting(volume) ? [retainToUnblock(volume), checkHosts] : remediesFor(facts, volume, storage);
  const kept = `Node ${volume.spec.nodeName} keeps the data of an earlier volume of this name, so no empty one is made.`;
  const recorded = storage.reason === 'PreviousDataFound' && remedies.length > 0;
  const held = hasReason(storage, 'NoRoom', 'GrowthFailed')
    ? heldByDeleted(facts, volume.spec.poolName, volume.spec.nodeName)
    : '';
  const message = held ? sentence(storage.message) + held : storage.message;
  return fault(storage.reason, recorded ? kept : message, ...remedies);
}

function remediesFor(facts: Facts, volume: LocalVolume, storage: Finding): (Remedy | false)[] {
  const { nodeName, poolName } = volume.spec;
  const hasMissingDisk = poolReport(named(facts.localNodes, nodeName), poolName)?.group?.members?.some(
    ({ path }) => !path,
  );
  if (isStorageLost(storage))
    return [hasMissingDisk ? listDisks(volume) : checkHosts, abandonLostVolume(facts, volume)];
  switch (storage.reason) {
    case 'NoRoom': {
      const fits = poolReport(named(facts.localNodes, nodeName), poolName)?.largestVolume;
      return [resize(volume, fits, 'To take what fits'), ...reviewLeaks(facts, poolName, nodeName)];
    }
    case 'GrowthFailed':
      return [resize(volume, volume.status?.capacity, 'To stay as it is'), ...reviewLeaks(facts, poolName, nodeName)];
    case 'RestartNeeded':
      return [facts.pods.length > 0 && remedy('To mount it anew', ...deletePodCommands(facts.pods))];
    case 'NodeNotSelected':
      return [labelNode(facts, volume)];
    case 'PoolNotFound':
      return [remedy('To see the pools', ['get', 'localpools'])];
    case 'PreviousDataFound':
      return previousDataRemedies(facts, volume);
    default:
      return [checkHosts];
  }
}

/** Suggests another size, unless the size comes from a claim and so has to be changed on the claim. */
function resize({ metadata }: LocalVolume, size: string | undefined, purpose: string): Remedy | false {
  const fromClaim = metadata.annotations?.[Annotation.provisionedFor] ?? metadata.annotations?.[Annotation.claimedSize];
  if (fromClaim || !size || toBytes(size) === 0) return false;
  return remedy(purpose, patchSpec('localvolume', metadata.name, { size }));
}

function labelNode({ pools }: Facts, { spec }: LocalVolume): Remedy | false {
  const { matchLabels = {}, matchExpressions = [] } = named(pools, spec.poolName)?.spec.nodeSelector ?? {};
  const labels = Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`);
  if (matchExpressions.length > 0 || labels.length === 0) return false;
  return remedy('To add the node to the pool', ['label', 'node', spec.nodeName, ...labels, '--overwrite']);
}

function previousDataRemedies(facts: Facts, { metadata, spec }: LocalVolume): Remedy[] {
  const leaks = facts.leaks.filter(
    ({ spec: kept }) =>
      kept.nodeName === spec.nodeName && kept.poolName === spec.poolName && kept.deletionPolicy === 'Retain',
  );
  const leak = leakOfVolume(leaks, metadata.name);
  if (!leak) return [];
  const purge = ['localvolume', 'leaks', 'purge', leak.metadata.name];
  return [recover(leak), remedy('To destroy it and start empty', purge)];
}

function abandonLostVolume({ claim, pods, pv }: Facts, volume: LocalVolume): Remedy {
  const bound = claim?.spec.volumeName === volume.metadata.name;
  const reclaimed = pv?.spec.persistentVolumeReclaimPolicy === 'Delete';
  return remedy(
    'If it will not come back, give the volume up; data that does return is kept',
    retain(volume),
    ...(bound ? [deleteClaimCommand(nameOfClaim(claim)), ...deletePodCommands(pods)] : []),
    // A volume that is deleted while its PV is still bound would be rebuilt.
    ...(bound && !reclaimed ? [['wait', `pv/${volume.metadata.name}`, '--for=jsonpath={.status.phase}=Released']] : []),
    ...(bound && reclaimed ? [] : [['delete', 'localvolume', volume.metadata.name]]),
  );
}

/** Returns the fault of a thin pool or a filesystem that is full or has failed, on storage that is whole. */
function spaceFault(facts: Facts, volume: LocalVolume): Fault | undefined {
  const { nodeName, poolName } = volume.spec;
  const finding = writeFault(volume, named(facts.localNodes, nodeName));
  if (!finding) return undefined;
  if (!hasReason(finding, 'PoolFull', 'PoolNearlyFull')) return filesystemTrouble(facts, volume, finding);
  const top = ['localvolume', 'top', '--node', nodeName, '--pool', poolName];
  return fault(finding.reason, finding.message, remedy('To see what fills it', top));
}

function filesystemTrouble(facts: Facts, volume: LocalVolume, { reason, message }: Finding): Fault {
  const pool = named(facts.pools, volume.spec.poolName)?.spec;
  const node = servingNode(volume);
  if (reason === 'FilesystemFailed') {
    // A pod that is merely replaced can find the old mount still in place, and takes it over.
    const advice = pool?.lvm
      ? 'Scale its workload to zero, wait until the volume is no longer open, and scale it up: it is checked as it is mounted.'
      : `Stop the pods that use it, and on node ${node} unmount the filesystem of ${volume.status?.path ?? 'the pool'}, run fsck and mount it.`;
    return fault(reason, `${message} ${advice}`, pool?.lvm !== undefined && waitUntilClosed(volume));
  }
  if (pool?.discovery)
    return fault(reason, `${message} A whole disk cannot grow, so that means copying the data to a larger claim.`);
  if (volume.status?.sizeEnforced === false && reason !== 'SizeExceeded')
    return fault(reason, `${message} It has no quota, so it is the pool's filesystem on node ${node} that must grow.`);
  // Whatever keeps the claim from growing by itself would stand in the way of that too.
  return fault(reason, message, !growthFault(facts.claim) && double(facts, volume));
}

function waitUntilClosed({ metadata }: LocalVolume): Remedy {
  const wait = ['wait', `localvolume/${metadata.name}`, '--for=condition=InUse=False', '--timeout=5m'];
  return remedy('To wait until it is no longer open', wait);
}

/** Kubernetes lets a claim grow only if its class allows that. Any other volume grows by its own size. */
function double({ claim, storageClass }: Facts, { metadata, spec, status }: LocalVolume): Remedy {
  const size = toQuantity(2 * toBytes(status?.capacity ?? spec.size));
  if (!claim || !storageClass?.allowVolumeExpansion)
    return remedy('To double its size', patchSpec('localvolume', metadata.name, { size }));
  const patch = patchSpec('pvc', claim.metadata.name, { resources: { requests: { storage: size } } });
  return remedy('To double its size', [...patch, '-n', claim.metadata.namespace ?? '']);
}
