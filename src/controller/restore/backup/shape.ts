// What kind of volume a claim's backup is restored into.
import { poolRefusal, type LocalPool } from '../../../api/local-pool.ts';
import type { LocalVolume, LocalVolumeSpec } from '../../../api/local-volume.ts';
import { PROVISIONER } from '../../../api/names.ts';
import { isDeleting } from '../../../api/owner.ts';
import { publishingOf } from '../../../api/publishing.ts';
import { classNameOf, readRequest } from '../../../binding/request.ts';
import type { Claim, StorageClass } from '../../../kube/types.ts';
import type { Context } from '../../context.ts';
import { keyRefusal } from '../../provisioner/refusals.ts';

export interface Shape {
  pool: LocalPool;
  storageClass: StorageClass | undefined;
  spec: Pick<
    LocalVolumeSpec,
    'volumeMode' | 'fsType' | 'mkfsOptions' | 'mountOptions' | 'publish' | 'ioLimits' | 'encryption'
  >;
}

const specLike = ({ spec, status }: LocalVolume) => ({
  ...spec,
  source: undefined,
  fsType: status?.fsType ?? spec.fsType,
});

/** A claim that has a volume gets one like it, and any other gets what its class would give it. Returns why not, if so. */
export function shapeFor({ view }: Context, claim: Claim, present: LocalVolume | undefined): Shape | string {
  const className = classNameOf(claim);
  const storageClass = view.classes.get(className);
  const advice = 'Name a class of ours in backup.storageClassName, or create the claim with one first.';
  const ofClass = storageClass?.provisioner === PROVISIONER ? readRequest(claim, storageClass) : undefined;
  const wanted = present ? specLike(present) : ofClass;
  if (!wanted) return `Its StorageClass "${className}" does not exist, or makes no LocalVolumes. ${advice}`;
  if (typeof wanted === 'string') return wanted;
  const pool = view.pools.get(wanted.poolName);
  if (!pool || isDeleting(pool)) return `LocalPool ${wanted.poolName} does not exist or is being deleted. Create it.`;
  if (pool.spec.discovery)
    return `Pool ${wanted.poolName} offers whole disks, which no restore fills. Delete the claim. ${advice}`;
  const refusal = poolRefusal(pool, wanted) ?? (!present && storageClass && keyRefusal(wanted, storageClass, pool));
  if (refusal) return refusal;
  const { volumeMode, mkfsOptions, mountOptions } = wanted;
  const fsType = volumeMode === 'Filesystem' ? wanted.fsType : undefined;
  return { pool, storageClass, spec: { volumeMode, fsType, mkfsOptions, mountOptions, ...publishingOf(wanted) } };
}
