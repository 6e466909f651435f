import { filesystemFault } from '../../api/conditions.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { servingNode } from '../../api/owner.ts';
import { toBytes, toQuantity } from '../../api/quantity.ts';
import { named } from '../shared/cluster.ts';
import { fault, type Facts, type Fault, type Remedy } from './chain.ts';
import { patchSpec, remedy } from './remedies.ts';

/** Returns the fault of a filesystem that is full or has failed, on storage that is whole. */
export function writeFault(facts: Facts, volume: LocalVolume): Fault | undefined {
  const condition = filesystemFault(volume);
  if (!condition) return undefined;
  const { reason, message } = condition;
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
  if (volume.status?.sizeEnforced === false)
    return fault(reason, `${message} It has no quota, so it is the pool's filesystem on node ${node} that must grow.`);
  return fault(reason, message, double(facts, volume));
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
