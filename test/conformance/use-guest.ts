import { expect } from 'chai';
import type { Json } from '../lab/api.ts';
import { claimsOf } from '../lab/claims.ts';
import { encryptedBy, type CsiClient } from '../lab/csi.ts';
import type { ApiProxy } from '../lab/proxy.ts';
import { useLab } from '../lab/use-lab.ts';
import { CSI_FLAGS, startAgentNode, type AgentNode } from '../lab/vm/agent-node.ts';
import { until } from '../lab/vm/pair.ts';

export { until };

/**
 * Call it inside a `describe`, whose tests then share a guest whose agent serves CSI, and no kubelet. The pools are
 * `default`, which is thin, and `thick`. The classes `thin`, `thick`, `encrypted` and `encrypted-xfs` use CSI.
 */
export function useGuest() {
  const lab = useLab({ per: 'suite' });
  const { createClass, createClaim } = claimsOf(lab);
  const guest = {
    lab,
    node: undefined as unknown as AgentNode,
    plugin: undefined as unknown as CsiClient,
    proxies: {} as Record<'controller' | 'agent', ApiProxy>,
    sh: (script: string) => guest.node.vm.sh(script),

    /** Makes a claim, and returns its PersistentVolume with the plugin's calls for it. */
    claim: async (name: string, storageClassName: string, spec: Json = {}, namespace = 'default') => {
      await createClaim(name, { size: '32Mi', storageClassName, ...spec }, { namespace });
      return guest.untilBound(name, namespace);
    },

    untilBound: async (name: string, namespace = 'default') => {
      const pv = await until(async () => {
        const { spec, status } = await lab.api.get('PersistentVolumeClaim', name, { namespace });
        expect(status.phase, `claim ${name}`).to.equal('Bound');
        return lab.api.get('PersistentVolume', spec.volumeName);
      });
      const device: string = (await lab.api.get('LocalVolume', pv.metadata.name)).status.path;
      return { pv, device, ...guest.plugin.callsFor(pv, '/mnt') };
    },

    /** Mounts a volume for the time of one script, which finds it in `$volume`. */
    using: async (volume: Json, script: string, secrets = {}) => {
      await volume.mount(secrets);
      return guest.sh(`volume=${volume.path}; ${script}`).finally(volume.unmount);
    },
  };

  before('boot the guest', async () => {
    guest.proxies = { controller: await lab.startProxy(), agent: await lab.startProxy() };
    guest.node = await startAgentNode(lab, 'a', guest.proxies.agent.url, { thick: '1G' });
    await guest.sh('vgcreate plain /dev/disk/by-id/virtio-thick');
    await lab.addPool('default', { lvm: { volumeGroup: 'data', thin: { name: 'thin', overcommitPercent: 1000 } } });
    await lab.addPool('thick', { lvm: { volumeGroup: 'plain' } });
    const classes = {
      thin: {},
      thick: { poolName: 'thick' },
      encrypted: encryptedBy('key'),
      'encrypted-xfs': { ...encryptedBy('key'), fsType: 'xfs' },
    };
    for (const [name, parameters] of Object.entries(classes))
      await createClass(name, {
        metadata: { annotations: { 'localvolume.io/key-is-backed-up': 'true' } },
        volumeBindingMode: 'Immediate',
        parameters: { publish: 'CSI', ...parameters },
      });
    const flags = [...CSI_FLAGS, '--log-level', 'debug'];
    await Promise.all([guest.node.agent.start({ flags }), lab.startController({ proxy: guest.proxies.controller })]);
    guest.plugin = await guest.node.connectToPlugin();
  });
  afterEach('show the guest after a failure', async function () {
    if (this.currentTest?.state !== 'failed') return;
    console.log(await lab.kubectl('get lvol,lsnap,lleak,pvc --all-namespaces --output wide'.split(' ')));
    console.log(
      await guest.sh('journalctl --unit agent --output cat | grep -v \'"debug"\' | tail -20; lvs; dmsetup info -c'),
    );
  });
  after('stop the guest', () => guest.node?.vm.stop());
  return guest;
}
