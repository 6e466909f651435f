// Calls a node plugin as a kubelet would. That the messages are the specification's is shown by csi-sanity.
import { credentials, makeGenericClientConstructor } from '@grpc/grpc-js';
import { promisify } from 'node:util';
import { services } from '../../src/csi/protocol.ts';
import type { Json } from './api.ts';

/** CSI's numbers for Kubernetes' access modes. The kubelet sends only the first mode of a PersistentVolume. */
const ACCESS_MODES = { ReadWriteOnce: 1, ReadWriteOncePod: 1, ReadOnlyMany: 3, ReadWriteMany: 5 };

export type CsiClient = ReturnType<typeof csiClient>;

export function csiClient(address: string) {
  function call(method: string, request: Json = {}): Promise<Json> {
    const service = Object.values(services).find((each) => method in each)!;
    const Client = makeGenericClientConstructor(service, method);
    const options = { 'grpc.enable_http_proxy': 0, 'grpc.use_local_subchannel_pool': 1 };
    const client: Json = new Client(address, credentials.createInsecure(), options);
    return promisify(client[method].bind(client))(request).finally(() => client.close());
  }

  /** The calls for one PersistentVolume, whose paths lie in `directory`. The caller makes that. */
  function callsFor({ metadata, spec }: Json, directory: string) {
    const isBlock = spec.volumeMode === 'Block';
    const mode = isBlock ? { block: {} } : { mount: { mountFlags: spec.mountOptions } };
    const capability = { ...mode, accessMode: { type: ACCESS_MODES[spec.accessModes[0]] } };
    const common = { volumeId: spec.csi.volumeHandle, volumeContext: spec.csi.volumeAttributes, capability };
    const [stagingPath, path] = ['staged', 'pod'].map((name) => `${directory}/${metadata.name}-${name}`);
    const calls = {
      ...{ stagingPath, path },
      stage: (fields = {}) => call('NodeStageVolume', { ...common, path: stagingPath, ...fields }),
      publish: (fields = {}) => call('NodePublishVolume', { ...common, stagingPath, path, ...fields }),
      unpublish: (fields = {}) => call('NodeUnpublishVolume', { ...common, path, ...fields }),
      unstage: () => call('NodeUnstageVolume', { ...common, path: stagingPath }),
      expand: () => call('NodeExpandVolume', { ...common, path, stagingPath }),
      statistics: () => call('NodeGetVolumeStats', { ...common, path }),
      mount: (secrets = {}) => calls.stage({ secrets }).then(() => calls.publish()),
      unmount: () => calls.unpublish().then(() => calls.unstage()),
    };
    return calls;
  }
  return { address, call, callsFor };
}

export const failureOf = (work: Promise<unknown>) => work.then(() => 'no failure', String);

export const encryptedBy = (secretName: string) => ({
  encrypted: 'true',
  'csi.storage.k8s.io/node-stage-secret-name': secretName,
  'csi.storage.k8s.io/node-stage-secret-namespace': '${pvc.namespace}',
});
