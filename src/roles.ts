// The two long-running commands.
import { Option, type Command } from 'commander';
import { posix } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { agentShutdownMs, runAgent } from './agent/index.ts';
import type { MoveAddresses } from './agent/replica/transfers.ts';
import { DEFAULT_NAMESPACE, DEFAULT_TOPOLOGY_KEY } from './api/names.ts';
import type { NodeLimit } from './controller/deletion/judge-eviction.ts';
import { runController } from './controller/index.ts';
import type { JobSettings } from './controller/job/view.ts';
import type { CsiAddresses } from './csi/plugin.ts';
import { Client } from './kube/client.ts';
import { loadKubeConfig } from './kube/config.ts';
import { durationFlag, matching, parseCount, parsedFlag, parseName } from './runtime/flags.ts';
import { createLog, LOG_LEVELS } from './runtime/log.ts';
import { Role } from './runtime/role.ts';
import { parseAddress, serve, type Address } from './runtime/server.ts';
import { VERSION } from './runtime/version.ts';

interface CommonFlags {
  kubeconfig?: string;
  namespace: string;
  logLevel: string;
  listen?: Address;
  watchTimeout: number;
}

interface ControllerFlags extends CommonFlags {
  leaderElect: boolean;
  leaseDuration: number;
  nodeGrace: number;
  leakRetention: number;
  maxMissingNodes: NodeLimit;
  topologyKey: string;
  capacity: boolean;
  protectNodes: boolean;
  backupImage?: string;
  backupPullPolicy: string;
  backupResources: JobSettings['resources'];
  backupPatience: number;
  backupsPerNode: number;
}

interface AgentFlags extends CommonFlags {
  nodeName: string;
  scanInterval: number;
  commandTimeout: number;
  maxVolumes: number;
  nsenter: boolean;
  metadataOnly: boolean;
  moveListen?: Address;
  moveHost?: string;
  csiEndpoint?: string;
  kubeletRoot?: string;
}

/** Each of the controller's steps can be resumed, so work that outlasts this is left unfinished. */
const CONTROLLER_SHUTDOWN_MS = 20_000;

const PULL_POLICIES = ['Always', 'IfNotPresent', 'Never'];

const parseLabelKey = matching(/^([-a-z0-9.]{1,253}\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/, 'a label key');

const parseHost = matching(/^[-\w.:]{1,253}$/, 'a host name or an IP address, with no port or brackets');

const parseDirectory = (text: string) => posix.resolve(matching(/^\//, 'an absolute path')(text));

function parseSocket(text: string): string {
  const form = 'a socket such as unix:///var/lib/kubelet/plugins/localvolume.io/csi.sock';
  return posix.resolve(matching(/^(unix:)?\/.*[^/]$/, form)(text).replace(/^unix:/, ''));
}

function parseNodeLimit(text: string): NodeLimit {
  const value = parseInt(matching(/^(\d{1,6}|\d{1,2}%|100%)$/, 'a count such as 3 or a percentage such as 10%')(text));
  return text.endsWith('%') ? { percent: value } : { count: value };
}

export function addRoleCommands(program: Command): void {
  addControllerCommand(program);
  addAgentCommand(program);
}

function addControllerCommand(program: Command): void {
  const grace = 'how long a node or disk must be gone before it is given up';
  const brake = "with more of an ephemeral pool's nodes gone, no claim is deleted";
  const topology = 'the Node label that ties a volume to its node';
  roleCommand(program, 'controller', 'Run the controller, which sees the cluster.', [
    new Option('--no-leader-elect', 'work at once, without taking the Lease; for a single replica'),
    durationFlag('--lease-duration', 'how long a silent leader keeps the Lease', '15s'),
    durationFlag('--node-grace', grace, '5m', { least: '0s', long: true }),
    durationFlag('--leak-retention', 'how long a Delete record waits for its storage', '168h', { long: true }),
    parsedFlag('--max-missing-nodes <limit>', brake, parseNodeLimit, '10%'),
    parsedFlag('--topology-key <label>', topology, parseLabelKey, DEFAULT_TOPOLOGY_KEY),
    new Option('--no-capacity', 'publish no CSIStorageCapacity objects, which keep cluster-autoscaler from scaling up'),
    new Option('--no-protect-nodes', 'let autoscalers remove a node that holds lasting data'),
    new Option('--backup-image <image>', "make backups, by Jobs that run this image; it must be the operator's own"),
    new Option('--backup-pull-policy <policy>', 'its pull policy').choices(PULL_POLICIES).default('IfNotPresent'),
    parsedFlag('--backup-resources <json>', "the Jobs' requests and limits", JSON.parse, '{}'),
    durationFlag('--backup-patience', 'how long a Job may fail to start, or its store to answer', '5m'),
    parsedFlag('--backups-per-node <count>', 'the most backups that are at work on one node', parseCount, '2'),
  ]).action((flags: ControllerFlags) => {
    const { nodeGrace: nodeGraceMs, leakRetention: leakRetentionMs, leaseDuration: leaseDurationMs } = flags;
    const settings = {
      ...flags,
      nodeGraceMs,
      leakRetentionMs,
      leaseDurationMs,
      publishCapacity: flags.capacity,
      jobs: jobsOf(flags),
    };
    return runRole({ role: 'controller' }, flags, CONTROLLER_SHUTDOWN_MS, (role, signal) =>
      runController(role, settings, signal),
    );
  });
}

function jobsOf(flags: ControllerFlags): JobSettings | undefined {
  const { backupImage: image, backupPullPolicy: pullPolicy, backupResources: resources } = flags;
  return image
    ? { image, pullPolicy, resources, patienceMs: flags.backupPatience, perNode: flags.backupsPerNode }
    : undefined;
}

function addAgentCommand(program: Command): void {
  const limit = 'the most volumes and snapshots that the node accepts; a volume group may hold fewer';
  roleCommand(program, 'agent', "Run the agent, which sees one node's disks.", [
    parsedFlag('--node-name <name>', 'the Node that this machine is', parseName).makeOptionMandatory(),
    durationFlag('--scan-interval', 'how often the disks are read when nothing happens', '60s', { least: '100ms' }),
    durationFlag('--command-timeout', 'the deadline of one command on the host', '2m'),
    parsedFlag('--max-volumes <count>', limit, parseCount, '2000'),
    new Option('--nsenter', "run the host's own tools in the host's namespaces").default(false),
    new Option('--metadata-only', 'for kernels without device-mapper: activate, wipe and format no LV').default(false),
    parsedFlag('--move-listen <host:port>', 'take part in moves, and serve other agents here', parseAddress),
    parsedFlag('--move-host <host>', 'the host at which they reach it, if that is another', parseHost),
    parsedFlag('--csi-endpoint <unix://path>', 'serve the CSI node plugin on this socket of the host', parseSocket),
    parsedFlag('--kubelet-root <path>', 'register it with the kubelet that has this directory', parseDirectory),
  ]).action((flags: AgentFlags) => {
    const { nodeName: node, scanInterval: scanIntervalMs, commandTimeout: commandTimeoutMs } = flags;
    const settings = { ...flags, scanIntervalMs, commandTimeoutMs, moves: movesOf(flags), csi: csiOf(flags) };
    return runRole({ role: 'agent', node }, flags, agentShutdownMs(commandTimeoutMs), (role, signal) =>
      runAgent(role, settings, signal),
    );
  });
}

function movesOf({ moveListen: listen, moveHost: host }: AgentFlags): MoveAddresses | undefined {
  if (host && !listen) throw new Error('--move-host needs --move-listen');
  if (listen && !host && /^[0.:]*$/.test(listen.host ?? ''))
    throw new Error('--move-listen names no address that other agents can reach: give one there, or in --move-host');
  return listen && { listen, host };
}

function csiOf({ csiEndpoint: socket, kubeletRoot }: AgentFlags): CsiAddresses | undefined {
  if (kubeletRoot && !socket) throw new Error('--kubelet-root needs --csi-endpoint');
  return socket ? { socket, kubeletRoot } : undefined;
}

function roleCommand(program: Command, name: string, description: string, own: Option[]): Command {
  const command = program.command(name).helpGroup('Roles:').description(description);
  const common = [
    new Option('--kubeconfig <file>', "else the pod's service account, else kubectl's defaults"),
    parsedFlag('--namespace <name>', 'where Leases and capacity objects are kept', parseName, DEFAULT_NAMESPACE),
    new Option('--log-level <level>', 'the least level that is logged').choices(LOG_LEVELS).default('info'),
    parsedFlag('--listen <host:port>', 'serve /metrics, /healthz and /readyz here', parseAddress),
    durationFlag('--watch-timeout', 'how soon a silent watch is noticed', name === 'agent' ? '3m' : '60s'),
  ];
  for (const option of [...common, ...own]) command.addOption(option);
  return command;
}

async function runRole(
  fields: { role: string; node?: string },
  flags: CommonFlags,
  shutdownMs: number,
  run: (role: Role, signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const log = createLog(flags.logLevel, fields);
  const client = new Client(loadKubeConfig(flags));
  const role = new Role({ client, log, watchTimeoutMs: flags.watchTimeout }, { role: fields.role, version: VERSION });
  if (flags.listen) await serve(flags.listen, role);

  const stop = new AbortController();
  const overdue = new Promise((resolve) => stop.signal.addEventListener('abort', () => resolve(sleep(shutdownMs))));
  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => stop.abort());
  log.info('started', { version: VERSION });
  await Promise.race([run(role, stop.signal), overdue]);
  log.info('stopped');
  // A command that is stuck on a dead disk would keep the process alive for ever.
  process.stdout.write('', () => process.exit(0));
}
