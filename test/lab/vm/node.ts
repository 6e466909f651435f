import { join } from 'node:path';
import type { ControlPlane } from '../control-plane.ts';
import { containerImages } from './cache.ts';
import {
  API_ADDRESS,
  NETWORK,
  networkCards,
  networkCommands,
  nodeAddress,
  podNetwork,
  wayToHost,
  type Seat,
} from './network.ts';
import { Vm } from './vm.ts';

export const BUSYBOX_IMAGE = 'localhost/busybox:e2e';

const kubeletConfiguration = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  enableServer: false,
  authentication: { webhook: { enabled: false } },
  authorization: { mode: 'AlwaysAllow' },
  resolvConf: '',
  // Nothing answers there, but without one the kubelet warns at every sync.
  clusterDNS: ['127.0.0.1'],
  makeIPTablesUtilChains: false,
  // The kubelet grows a filesystem only when it syncs the pod.
  syncFrequency: '10s',
  runtimeRequestTimeout: '10m',
  evictionHard: { 'nodefs.available': '1Gi' },
  evictionPressureTransitionPeriod: '1s',
  crashLoopBackOff: { maxContainerRestartPeriod: '2s' },
  featureGates: { KubeletCrashLoopBackOffMax: true },
};

const cniConfiguration = (seat: Seat) => ({
  cniVersion: '0.4.0',
  name: 'pods',
  plugins: [
    {
      type: 'ptp',
      ipam: { type: 'host-local', dataDir: '/run/cni', subnet: podNetwork(seat), routes: [{ dst: NETWORK }] },
    },
  ],
});

const containerdConfiguration = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${BUSYBOX_IMAGE}"
disable_apparmor = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "/etc/cni/net.d" }
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { BinaryName = "crun" }
`;

// Go's thread switches and garbage collection are what emulation is slowest at.
const goTuning = `[Service]
Environment=GOMAXPROCS=1 GOGC=400 GODEBUG=asyncpreemptoff=1
`;

const kubeletUnit = (name: string, seat: Seat) => `[Unit]
Wants=containerd.service
After=containerd.service
[Service]
${networkCommands(seat)
  .map((command) => `ExecStartPre=${command}`)
  .join('\n')}
ExecStartPre=sysctl -q net.ipv4.ip_forward=1 net.ipv4.conf.eth0.proxy_arp=1 net.ipv4.neigh.eth0.proxy_delay=0
# A refused connection fails at once, however many there are.
ExecStartPre=sysctl -q -e net.ipv4.icmp_ratelimit=0 net.ipv4.route.error_cost=0
ExecStart=/usr/local/bin/kubelet --config=/etc/kubelet/config.json --kubeconfig=/etc/kubelet/kubeconfig \\
  --hostname-override=${name} --node-ip=${nodeAddress(seat)} --housekeeping-interval=60s
Restart=always
[Install]
WantedBy=multi-user.target
`;

/** Boots a guest with containerd and the lab's images, whose kubelet joins `cluster` at this boot and every later one. */
export async function startNode(
  cluster: ControlPlane,
  name: string,
  disks: Record<string, string>,
  seat: Seat = 1,
  storePort?: number,
) {
  const { network, cable } = networkCards(cluster, seat, cluster.port);
  const images = await containerImages();
  const vm = await Vm.start({
    disks,
    copies: { containerd: join(images, 'containerd.img') },
    memoryMiB: 3072,
    network: network + (storePort ? wayToHost(storePort) : ''),
    cable,
  });
  try {
    const kubeconfig = cluster.writeKubeconfig(await cluster.nodeCredentials(name), `https://${API_ADDRESS}`);
    await vm.copyIn(kubeconfig, '/etc/kubelet/kubeconfig');
    await vm.writeFile('/etc/kubelet/config.json', JSON.stringify(kubeletConfiguration));
    await vm.writeFile('/etc/cni/net.d/pods.conflist', JSON.stringify(cniConfiguration(seat)));
    await vm.writeFile('/etc/containerd/config.toml', containerdConfiguration);
    await vm.writeFile('/etc/systemd/system/kubelet.service', kubeletUnit(name, seat));
    for (const unit of ['kubelet', 'containerd']) {
      await vm.writeFile(`/etc/systemd/system/${unit}.service.d/go.conf`, goTuning);
    }
    // containerd does not flush what it notes of a pod's network in /var/lib/cni. If a power cut leaves such a file
    // empty, that pod can never be stopped. So the notes are kept in memory.
    await vm.sh(`
      ln --symbolic --force --no-dereference /run /var/lib/cni
      echo '/dev/disk/by-id/virtio-containerd /var/lib/containerd ext4 noatime 0 0' >>/etc/fstab
      mount --mkdir /var/lib/containerd
      systemctl enable --quiet --now kubelet
      sync`);
    return vm;
  } catch (error) {
    await vm.stop();
    throw error;
  }
}
