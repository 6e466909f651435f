// What a claim takes with no operator and no disk: the part of its time that any provisioner must leave to Kubernetes.
import { claimsOf, SELECTED_NODE } from '../lab/claims.ts';
import type { Lab } from '../lab/lab.ts';
import * as rig from './rig.ts';

const SAMPLES = 35;
const PROVISIONER = 'example.com/direct';

function createReserved(lab: Lab, { name, namespace, uid }) {
  const spec = {
    storageClassName: 'direct',
    claimRef: { namespace, name, uid },
    accessModes: ['ReadWriteOnce'],
    capacity: { storage: '8Mi' },
    hostPath: { path: '/unused' },
  };
  const annotations = { 'pv.kubernetes.io/provisioned-by': PROVISIONER };
  return lab.api.create('PersistentVolume', name, { metadata: { annotations }, spec });
}

/** A provisioner may begin only when the binder has found no PersistentVolume for the claim, and has said so on it. */
async function timeToBindOne(lab: Lab, name: string) {
  const storageClass = { provisioner: PROVISIONER, volumeBindingMode: 'WaitForFirstConsumer' };
  if (!(await lab.api.get('StorageClass', 'direct'))) await lab.api.create('StorageClass', 'direct', storageClass);
  const handedOver = Promise.withResolvers<Parameters<typeof createReserved>[1]>();
  const isDone = (_, { metadata, status }) => {
    if (metadata.name !== name) return false;
    if (metadata.annotations['volume.kubernetes.io/storage-provisioner']) handedOver.resolve(metadata);
    return status.phase === 'Bound';
  };
  return rig.timeUntil(lab, { kind: 'PersistentVolumeClaim', count: 1, isDone }, async () => {
    const annotations = { [SELECTED_NODE]: rig.NODE };
    await claimsOf(lab).createClaim(name, { storageClassName: 'direct', size: '8Mi' }, { annotations });
    await createReserved(lab, await handedOver.promise);
  });
}

export async function timeToBindDirectly(lab: Lab) {
  const times: number[] = [];
  for (const name of rig.freshNames(SAMPLES)) times.push(await timeToBindOne(lab, name));
  return rig.median(times);
}
