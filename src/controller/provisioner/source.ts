import { findCondition } from '../../api/conditions.ts';
import type { LocalPool } from '../../api/local-pool.ts';
import { localSnapshots, type LocalSnapshot } from '../../api/local-snapshot.ts';
import type { LocalVolume, LocalVolumeSpec } from '../../api/local-volume.ts';
import { GROUP } from '../../api/names.ts';
import { describeOwner, isDeleting, isVolume } from '../../api/owner.ts';
import { toBytes } from '../../api/quantity.ts';
import { publishes } from '../../binding/annotation.ts';
import { isBound } from '../../binding/claims.ts';
import { whyNoMoves } from '../../binding/movable.ts';
import { classNameOf, copiesAcrossNodes, type Request } from '../../binding/request.ts';
import { SNAPSHOT_GROUP, volumeSnapshots } from '../../kube/csi-types.ts';
import { keyOf, type Claim, type ObjectName } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { sourceOfVolumeSnapshot } from '../csi/links.ts';

export type Copy = Pick<LocalVolumeSpec, 'nodeName' | 'source' | 'fsType'> & {
  /** Set if the copy may be made on any node. `nodeName` is always that of its source. */
  sourcePool?: LocalPool;
  /** With `sourcePool`: a size that holds the source, however the target rounds. */
  wholeSize?: LocalVolumeSpec['size'];
};

/** The volume that a claim is really bound to, or why there is none. A tenant can write any volumeName. */
export function volumeOfClaim({ view }: Context, name: ObjectName): LocalVolume | string {
  const claim = view.claims.get(keyOf(name));
  if (!claim) return `Claim ${keyOf(name)} does not exist.`;
  const pv = view.persistentVolumes.get(claim.spec.volumeName ?? '');
  if (!isBound(pv, claim)) return `Claim ${keyOf(name)} is not bound yet.`;
  const volume = view.volumes.get(pv?.metadata.name ?? '');
  if (!volume || !publishes(pv, volume.spec.volumeID)) return `Claim ${keyOf(name)} is not bound to a LocalVolume.`;
  return isDeleting(volume) ? `The volume of claim ${keyOf(name)} is being deleted.` : volume;
}

/** What the claim is to be a copy of: nothing, a source, or the reason why its source cannot be served. */
export function resolveSource(context: Context, claim: Claim, request: Request): Copy | string | undefined {
  const found = findSource(context, claim);
  if (typeof found !== 'object') return found;
  const { owner } = found;
  const copy = copyOf(found, request);
  if (typeof copy === 'string') return copy;
  const { poolName = '' } = owner.spec;
  const it = describeOwner(owner);
  if (!mayCopyAcross(context, claim)) {
    const advice = 'Use a StorageClass of that pool, or one with copyAcrossNodes: "true".';
    return poolName === request.poolName ? copy : `${it} is in pool ${poolName}. ${advice}`;
  }
  const pool = context.view.pools.get(poolName);
  if (!pool?.spec.lvm?.thin)
    return `Snapshots and clones need a thin pool, and ${it} is in pool ${poolName}, which is not one.`;
  const { capacity = '0' } = owner.status ?? {};
  const wholeSize = toBytes(capacity) > toBytes(request.size) ? capacity : request.size;
  return { ...copy, source: { ...copy.source, copyAcrossNodes: true }, sourcePool: pool, wholeSize };
}

function mayCopyAcross({ view }: Context, claim: Claim): boolean {
  return copiesAcrossNodes(view.classes.get(classNameOf(claim)));
}

/**
 * What a volume on this node takes from its source, or why it cannot. Beside its source, it shares that one's blocks
 * and nothing is sent.
 */
export function copyOn({ view }: Context, copy: Copy, pool: LocalPool, nodeName: string) {
  const { source, fsType, sourcePool = pool, wholeSize } = copy;
  const fields = { nodeName, fsType, mkfsOptions: undefined };
  if (nodeName === copy.nodeName && sourcePool === pool)
    return { ...fields, source: { ...source, copyAcrossNodes: undefined } };
  const refusalOf = (name: string) => whyNoMoves(name, view.localNodes.get(name), pool);
  return (
    refusalOf(copy.nodeName) ?? refusalOf(nodeName) ?? { ...fields, source, ...(wholeSize && { size: wholeSize }) }
  );
}

/** The one node on which the claim can be served, because its source is there. */
export function sourceNode(context: Context, claim: Claim): string | undefined {
  const found = mayCopyAcross(context, claim) ? undefined : findSource(context, claim);
  return typeof found === 'object' ? found.owner.spec.nodeName : undefined;
}

/**
 * Names the program that brings the claim's volume, if there is one. It fills a temporary claim of its own, and then
 * moves the PV over.
 */
export function populatorOf({ spec }: Claim): string | undefined {
  if (spec.selector?.matchLabels?.['velero.io/dynamic-pv-restore'] !== undefined) return 'Velero';
  const { apiGroup, kind } = spec.dataSourceRef ?? {};
  const foreign = apiGroup && apiGroup !== GROUP && apiGroup !== SNAPSHOT_GROUP;
  // A LocalSnapshot under another group is a typing mistake, which `findSource` refuses.
  return foreign && kind !== localSnapshots.kind ? `the volume populator of ${kind}.${apiGroup}` : undefined;
}

interface Source {
  owner: LocalVolume | LocalSnapshot;
  mayChangeMode?: boolean;
}

function findSource(context: Context, claim: Claim): Source | string | undefined {
  const reference = claim.spec.dataSourceRef ?? claim.spec.dataSource;
  if (!reference) return undefined;
  const { apiGroup, kind, name } = reference;
  const namespace = claim.metadata.namespace ?? '';
  if ((claim.spec.dataSourceRef?.namespace ?? namespace) !== namespace)
    return 'A data source must be in the same namespace.';

  if (apiGroup === SNAPSHOT_GROUP && kind === volumeSnapshots.kind)
    return sourceOfVolumeSnapshot(context, { namespace, name });
  if (!apiGroup && kind === 'PersistentVolumeClaim') {
    const owner = volumeOfClaim(context, { namespace, name });
    return typeof owner === 'string' ? owner : { owner };
  }
  if (apiGroup === GROUP && kind === localSnapshots.kind) {
    const snapshot = context.view.snapshots.get(keyOf({ namespace, name }));
    return snapshot && !isDeleting(snapshot)
      ? { owner: snapshot }
      : `LocalSnapshot ${namespace}/${name} does not exist.`;
  }
  return `A ${kind} cannot be a data source here. Use a PersistentVolumeClaim, a VolumeSnapshot, or a LocalSnapshot of API group ${GROUP}.`;
}

function copyOf({ owner, mayChangeMode }: Source, request: Request): Copy | string {
  const { nodeName } = owner.spec;
  const { capacity = '0', volumeMode, fsType = request.fsType, encrypted = false } = owner.status ?? {};
  const it = describeOwner(owner);
  if (!nodeName || findCondition(owner, 'StorageReady')?.status !== 'True') return `${it} is not ready yet.`;
  const changeVolumeMode = volumeMode !== request.volumeMode || undefined;
  if (changeVolumeMode && !mayChangeMode) return `${it} has volumeMode ${volumeMode ?? ''}. Ask for the same.`;
  if (encrypted !== Boolean(request.encryption))
    return `${it} is ${encrypted ? '' : 'not '}encrypted, and a copy has the same bytes. Use a StorageClass that is alike.`;
  if (toBytes(request.size) < leastBytes(owner, capacity)) return `${it} holds ${capacity}. Ask for at least that.`;
  const source = { ...referenceTo(owner.metadata), changeVolumeMode };
  return { nodeName, source, fsType: request.volumeMode === 'Block' ? undefined : fsType };
}

/** LVM rounds each size up to whole extents, which are this large by default. */
const EXTENT_BYTES = 4 * 2 ** 20;

/**
 * The source may have been rounded up from the very size that a claim asks for. Data that has been undeleted or restored
 * no longer knows what was first asked for, so any size within its last extent does too.
 */
function leastBytes(owner: LocalVolume | LocalSnapshot, capacity: string): number {
  const claimedSize = isVolume(owner) ? owner.spec.size : owner.status?.request?.claimedSize;
  return Math.min(toBytes(capacity) - EXTENT_BYTES + 1, toBytes(claimedSize ?? capacity));
}

function referenceTo({ namespace, name }: ObjectName) {
  return namespace ? { snapshot: { namespace, name } } : { volumeName: name };
}
