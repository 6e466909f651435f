import { fsType } from '../api/fields.ts';
import { localVolumes, type LocalVolumeSpec } from '../api/local-volume.ts';
import { DEFAULT_POOL } from '../api/names.ts';
import type { Claim, StorageClass } from '../kube/types.ts';
import { ceilingOfClass } from './ceiling.ts';
import { PUBLISHING_PARAMETERS, readPublishing } from './class-publishing.ts';

/** The spec of the volume that a claim asks for, before a node is chosen. */
export type Request = Omit<LocalVolumeSpec, 'nodeName'>;

const requestSchema = localVolumes.schema.shape.spec.omit({ nodeName: true });

/** This is how every CSI driver's classes name the filesystem. */
const CSI_FS_TYPE = 'csi.storage.k8s.io/fstype';
export const PARAMETERS = [
  'poolName',
  'fsType',
  'mkfsOptions',
  'copyAcrossNodes',
  'growUpTo',
  CSI_FS_TYPE,
  ...PUBLISHING_PARAMETERS,
];

/** Kubernetes still honours this annotation, ahead of spec.storageClassName. */
const LEGACY_CLASS_ANNOTATION = 'volume.beta.kubernetes.io/storage-class';

export const provisionedName = (claim: Claim) => `pvc-${claim.metadata.uid}`;

export function classNameOf({ metadata, spec }: Claim): string {
  return metadata.annotations?.[LEGACY_CLASS_ANNOTATION] ?? spec.storageClassName ?? '';
}

export function poolNameOf(storageClass: StorageClass): string {
  return storageClass.parameters?.poolName ?? DEFAULT_POOL;
}

export function copiesAcrossNodes(storageClass: StorageClass | undefined): boolean {
  return storageClass?.parameters?.copyAcrossNodes?.trim().toLowerCase() === 'true';
}

function parameterRefusal(storageClass: StorageClass): string | undefined {
  const [className, parameters = {}] = [storageClass.metadata.name, storageClass.parameters];
  const unknown = Object.keys(parameters).find((name) => !PARAMETERS.includes(name));
  if (unknown) return `StorageClass ${className} has the unknown parameter "${unknown}". Use ${PARAMETERS.join(', ')}.`;
  const ceiling = ceilingOfClass(storageClass);
  if (ceiling && 'problem' in ceiling) return ceiling.problem;
  if (ceiling && !storageClass.allowVolumeExpansion)
    return `StorageClass ${className} has growUpTo, which needs allowVolumeExpansion: true.`;
  const { copyAcrossNodes = 'false' } = parameters;
  if (/^(true|false)$/i.test(copyAcrossNodes.trim())) return undefined;
  return `StorageClass ${className} has copyAcrossNodes "${copyAcrossNodes}". Use "true" or "false".`;
}

function selectsSomething({ spec: { selector } }: Claim): boolean {
  return Object.keys(selector?.matchLabels ?? {}).length + (selector?.matchExpressions?.length ?? 0) > 0;
}

/** Returns the volume that a claim and its class ask for, or a message that says why it cannot be provisioned. */
export function readRequest(claim: Claim, storageClass: StorageClass): Request | string {
  const className = storageClass.metadata.name;
  const parameters = storageClass.parameters ?? {};
  const refusal = parameterRefusal(storageClass);
  if (refusal) return refusal;
  const [named, other] = new Set([parameters.fsType, parameters[CSI_FS_TYPE]].filter((value) => value !== undefined));
  if (other !== undefined)
    return `StorageClass ${className} has both fsType "${named}" and ${CSI_FS_TYPE} "${other}". Keep one.`;
  const filesystem = fsType.optional().safeParse(named);
  if (!filesystem.success) return `StorageClass ${className} has fsType "${named}". Use ext4 or xfs.`;
  if (selectsSomething(claim))
    return 'A claim with a selector cannot be provisioned. Remove it, or write a matching volume.';
  const published = readPublishing(claim, storageClass);
  if (typeof published === 'string') return `StorageClass ${className} ${published}`;

  const { namespace = '', name, uid } = claim.metadata;
  const formatting = {
    fsType: filesystem.data,
    mkfsOptions: parameters.mkfsOptions?.match(/\S+/g) ?? undefined,
    mountOptions: storageClass.mountOptions,
  };
  const request = requestSchema.safeParse({
    size: claim.spec.resources?.requests?.storage,
    poolName: poolNameOf(storageClass),
    volumeMode: claim.spec.volumeMode,
    accessModes: claim.spec.accessModes,
    storageClassName: className,
    claimRef: { namespace, name, uid },
    deletionPolicy: storageClass.reclaimPolicy,
    ...published,
    ...(claim.spec.volumeMode !== 'Block' && formatting),
  });
  if (request.success) return request.data;
  const problems = request.error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`);
  return `The claim and StorageClass ${className} make no valid volume. ${problems.join('; ')}`;
}
