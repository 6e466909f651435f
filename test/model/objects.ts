// The objects that users write.
import { CLASS, type World } from './world.ts';

export function createVolume({ store }: World, name: string, fields: object = {}) {
  const shape = { size: '1Gi', volumeMode: 'Block', accessModes: ['ReadWriteOnce'], storageClassName: '' };
  const spec = { nodeName: 'a', poolName: 'default', deletionPolicy: 'Delete', ...shape, ...fields };
  if (store.get('LocalVolume', name) || store.terminating.has('LocalVolume')) return;
  store.create('LocalVolume', { metadata: { name }, spec });
}

/** Without a `volumeName`, the claim asks the class for a volume. */
export function createClaim(
  { store }: World,
  name: string,
  volumeName?: string,
  storageClassName = volumeName ? '' : CLASS,
) {
  const shape = { volumeMode: 'Block', accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  const spec = { ...shape, volumeName, storageClassName };
  if (!store.get('PersistentVolumeClaim', `db/${name}`))
    store.create('PersistentVolumeClaim', { metadata: { namespace: 'db', name }, spec });
}
