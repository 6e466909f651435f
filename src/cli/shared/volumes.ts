import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { isGenericEphemeral } from '../../binding/claim-copy.ts';
import { claimKeysOf } from '../../kube/objects.ts';
import { claims, pods } from '../../kube/types.ts';
import { Session } from './session.ts';
import type { Target } from './target.ts';

/** The LocalVolumes that a target stands for. Of a pod's, it leaves out the shared and the generic ephemeral ones. */
export async function volumesOf(session: Session, { kind, name }: Target): Promise<LocalVolume[]> {
  const { client, namespace } = session;
  const ofClaim = async (claimName: string) => {
    const claim = await client.get(claims, { namespace, name: claimName });
    if (!claim) throw new Error(`there is no claim ${claimName} in namespace ${namespace}`);
    const volume = claim.spec.volumeName ? await client.get(localVolumes, { name: claim.spec.volumeName }) : undefined;
    return volume?.spec.claimRef?.uid === claim.metadata.uid ? [{ volume, claim }] : [];
  };
  if (kind === 'volume') {
    const volume = await client.get(localVolumes, { name });
    if (!volume) throw new Error(`there is no LocalVolume ${name}; write pvc/${name} or pod/${name} for one of those`);
    session.requireCovered(`LocalVolume ${name}`, volume.spec.claimRef?.namespace);
    return [volume];
  }
  const pod = kind === 'pod' ? await client.get(pods, { namespace, name }) : undefined;
  if (kind === 'pod' && !pod) throw new Error(`there is no pod ${name} in namespace ${namespace}`);
  const claimNames = pod ? claimKeysOf(pod).map((key) => key.slice(namespace.length + 1)) : [name];
  const found = (await Promise.all(claimNames.map(ofClaim))).flat();
  const lasting = found.filter(({ volume, claim }) => !pod || !(isGenericEphemeral(claim) || volume.status?.servedBy));
  if (lasting.length === 0) throw new Error(`${kind} ${name} has no LocalVolume of its own`);
  return lasting.map(({ volume }) => volume);
}
