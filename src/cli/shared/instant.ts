// Which claims a snapshot or a backup is of. This reads only the namespace's own objects, so that its editors can run it.
import { MAX_GROUP_SIZE } from '../../api/local-snapshot.ts';
import { localVolumes } from '../../api/local-volume.ts';
import { KubernetesAnnotation, PROVISIONER } from '../../api/names.ts';
import { isForbidden } from '../../kube/errors.ts';
import { isTemporaryClaim } from './backups.ts';
import { requireClaim, requirePod } from './claims.ts';
import type { Session } from './session.ts';
import type { Target } from './target.ts';

/** A pod's generic ephemeral volumes are left out. */
export async function claimNamesOfPod({ client, namespace }: Session, name: string): Promise<string[]> {
  const { spec } = await requirePod(client, { namespace, name });
  const names = (spec.volumes ?? []).flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []);
  if (names.length === 0) throw new Error(`pod ${name} has no claim`);
  return names;
}

export async function claimsOfInstant(session: Session, targets: Target[]): Promise<string[]> {
  const { client, namespace } = session;
  const found = await Promise.all(
    targets.map(async ({ kind, name }) => (kind === 'pod' ? claimNamesOfPod(session, name) : [name])),
  );
  const names = [...new Set(found.flat())];
  if (names.length > MAX_GROUP_SIZE)
    throw new Error(`these are ${names.length} claims, and a group takes at most ${MAX_GROUP_SIZE}`);
  for (const claimName of names) {
    const claim = await requireClaim(client, { namespace, name: claimName });
    if (isTemporaryClaim(claim))
      throw new Error(`claim ${claimName} only serves a backup or a restore, and goes when that ends`);
    const provisioner = claim.metadata.annotations?.[KubernetesAnnotation.storageProvisioner] ?? PROVISIONER;
    // An imported claim still names its former provisioner. Whoever may read no volume is told by the snapshot instead.
    const isOurs = () =>
      client
        .get(localVolumes, { name: claim.spec.volumeName ?? claimName })
        .catch((error: unknown) => isForbidden(error) || Promise.reject(error as Error));
    if (provisioner !== PROVISIONER && !(await isOurs()))
      throw new Error(`claim ${claimName} is served by ${provisioner}: name the other claims, as pvc/NAME`);
  }
  return names;
}

/** Returns the first target's name, with the time. */
export function stampedName({ client }: Session, targets: Target[]): string {
  return `${targets[0]?.name ?? ''}-${new Date(client.now()).toISOString().replace(/\D/g, '').slice(0, 14)}`;
}
