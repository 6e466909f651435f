// What a claim takes with no operator: one write of its PersistentVolume, and then Kubernetes' own binder.
import { claimsOf } from '../lab/claims.ts';
import type { Lab } from '../lab/lab.ts';
import * as rig from './rig.ts';

const SAMPLES = 35;
const OTHERS = 50_000;

function createReserved(lab: Lab, name: string, uid?: string) {
  const spec = {
    storageClassName: 'direct',
    claimRef: { namespace: 'default', name, uid },
    accessModes: ['ReadWriteOnce'],
    capacity: { storage: '8Mi' },
    hostPath: { path: '/unused' },
  };
  const annotations = { 'pv.kubernetes.io/provisioned-by': 'example.com/none' };
  return lab.api.create('PersistentVolume', name, { metadata: { annotations }, spec });
}

function timeToBindOne(lab: Lab, name: string) {
  const isDone = (_, { metadata, status }) => status.phase === 'Bound' && metadata.name === name;
  return rig.timeUntil(lab, { kind: 'PersistentVolumeClaim', count: 1, isDone }, async () => {
    const { metadata } = await claimsOf(lab).createClaim(name, { storageClassName: 'direct', size: '8Mi' });
    await createReserved(lab, name, metadata.uid);
  });
}

export async function timeToBindDirectly(lab: Lab) {
  const times: number[] = [];
  for (const name of rig.freshNames(SAMPLES)) times.push(await timeToBindOne(lab, name));
  return rig.median(times);
}

/** The binder searches all PersistentVolumes each time that it looks at an unbound claim. */
export async function binder(lab: Lab) {
  const emptyMs = await timeToBindDirectly(lab);
  const isDone = (_, { status }) => status.phase === 'Available';
  await rig.timeUntil(lab, { kind: 'PersistentVolume', count: OTHERS, isDone }, () =>
    rig.inParallel(rig.freshNames(OTHERS, 'other'), (name) => createReserved(lab, name)),
  );
  const title = `Kubernetes' own binding beside ${OTHERS} PersistentVolumes, with no operator`;
  rig.ratioRow(title, await timeToBindDirectly(lab), ['an empty cluster', emptyMs]);
}
