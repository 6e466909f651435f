import { join } from 'node:path';
import { csiClient } from '../csi.ts';
import { formatRule, wrapper, type Fault, type FaultOptions } from '../faults.ts';
import { namespace, type Lab } from '../lab.ts';
import { registerNode } from '../node.ts';
import { freePort, repository } from '../process.ts';
import { listVolumes } from '../volume-group.ts';
import { eventually } from '../wait.ts';
import { API_ADDRESS, networkCards, networkCommands, type Seat } from './network.ts';
import { Vm } from './vm.ts';

/** First on the agent's PATH, so a program in it stands in for the guest's own. */
export const FAULTS = '/opt/faults';

const CSI_SOCKET = '/run/csi.sock';
export const CSI_FLAGS = ['--csi-endpoint', `unix://${CSI_SOCKET}`];

export type AgentNode = Awaited<ReturnType<typeof startAgentNode>>;

/**
 * A lab node whose agent runs in a guest, with device-mapper, udev and mkfs, but with no kubelet.
 * It has the volume group `data`, and any further `disks` are blank.
 */
export async function startAgentNode(lab: Lab, name: string, apiURL = lab.cluster.url, disks = {}, seat: Seat = 1) {
  const csiPort = await freePort();
  const vm = await Vm.start({
    disks: { data: '8G', ...disks },
    ...networkCards(lab.cluster, seat, new URL(apiURL).port, csiPort),
  });
  try {
    const kubeconfig = lab.cluster.writeKubeconfig(lab.installation.agentCredentials(name), `https://${API_ADDRESS}`);
    await vm.copyIn(kubeconfig, '/opt/kubeconfig');
    await vm.writeFile(`${FAULTS}/lvm`, wrapper(FAULTS, '/usr/sbin/lvm'));
    await vm.sh(`
      chmod +x ${FAULTS}/lvm
      ${networkCommands(seat).join('\n')}
      vgcreate data /dev/disk/by-id/virtio-data`);
    await registerNode(lab.api, name);
  } catch (error) {
    await vm.stop();
    throw error;
  }
  const group = { name: 'data', lvm: (...args: string[]) => vm.sh(`lvm ${args.join(' ')}`) };
  /** Powers on again after a power cut. The agent is left for the caller to start. */
  const boot = () => vm.boot().then(() => vm.sh(networkCommands(seat).join('\n')));
  /** Connects to the node plugin of an agent that has CSI_FLAGS, through a port on the host's loopback. */
  const connectToPlugin = async () => {
    await vm.sh(
      `systemctl is-active relay || systemd-run --unit relay socat TCP-LISTEN:${csiPort},fork,nodelay UNIX:${CSI_SOCKET}`,
    );
    // QEMU's own address lies in the first seat's pod network, which the second routes over the cable.
    await vm.sh('ip route replace 10.96.2.2 dev eth0');
    await vm.sh(`until (: </dev/tcp/127.0.0.1/${csiPort}) 2>/dev/null; do sleep 0.2; done`);
    return csiClient(`127.0.0.1:${csiPort}`);
  };
  return {
    name,
    vm,
    boot,
    connectToPlugin,
    group,
    agent: agentIn(vm, name),
    faults: faultsIn(vm),
    volumes: () => listVolumes(group),
  };
}

function agentIn(vm: Vm, name: string) {
  const common = `--node-name ${name} --namespace ${namespace} --kubeconfig /opt/kubeconfig --listen 127.0.0.1:8080`;
  const request = (path: string) => `exec 3<>/dev/tcp/127.0.0.1/8080; printf 'GET ${path} HTTP/1.0\\r\\n\\r\\n' >&3`;
  const ask = (path: string) => `${request(path)}; grep ' 200 ' <&3`;
  let copied: string | undefined;
  let lastFlags: string[] = [];
  return {
    /**
     * Runs the program of the built checkout `source`. The `flags` follow the lab's own, and so override them. Without
     * any, it gets those of its last start.
     */
    async start({ source = repository, flags = lastFlags, waitFor = '/readyz' } = {}) {
      lastFlags = flags;
      if (source !== copied) await vm.copyIn(join(source, 'dist/localvolume.js'), '/opt/localvolume.mjs');
      copied = source;
      // Only the agent itself is killed: a command that it has begun runs on, as on the host.
      // systemd forgets the last agent's unit a moment after it has stopped.
      await eventually(
        () =>
          vm.sh(`
        systemd-run --unit agent --collect --property KillMode=process --setenv PATH=${FAULTS}:$PATH \\
          --setenv NODE_COMPILE_CACHE=/opt/cache node /opt/localvolume.mjs agent ${common} \\
          --scan-interval 1h ${flags.join(' ')}`),
        { interval: 500 },
      );
      await eventually(() => vm.sh(ask(waitFor)), { timeout: 120_000, interval: 500 });
    },
    kill: () => vm.sh('systemctl kill --signal KILL --kill-whom main agent; systemctl stop agent || true'),
    /** Also kills the commands that it has begun, as the end of its container would. */
    killWithCommands: () => vm.sh('systemctl kill --signal KILL agent; systemctl stop agent || true'),
    metrics: async () => (await vm.sh(request('/metrics') + '; cat <&3')).replace(/^[^]*?\r\n\r\n/, '') + '\n',
    log: () => vm.sh('journalctl --unit agent --output cat --lines 60'),
    get running() {
      return vm.run(['test', '-L', '/run/systemd/units/invocation:agent.service']).then(({ code }) => code === 0);
    },
  };
}

function faultsIn(vm: Vm) {
  return {
    inject: (subcommand: string, fault: Fault, options?: FaultOptions) =>
      vm.writeFile(`${FAULTS}/rule-${subcommand}`, formatRule(fault, options)),
    clear: () => vm.sh(`rm -f ${FAULTS}/rule-*`),
    commands: async () => (await vm.sh(`cat ${FAULTS}/commands`)).split('\n').filter(Boolean),
    forgetCommands: () => vm.sh(`: >${FAULTS}/commands`),
  };
}
