// Ranks problems, and tells which of them have one cause. A missing disk shows on its pool, its node and each volume.
import type { PoolReport } from '../../api/local-node.ts';
import { isNodeSilent } from '../../kube/objects.ts';
import { named, type Cluster } from '../shared/cluster.ts';
import type { Problem } from './problem.ts';

/** The worst first. */
const SEVERITIES = ['DataUnavailable', 'DataAtRisk', 'Waiting', 'Upkeep'] as const;
export type Severity = (typeof SEVERITIES)[number];

/** Any other reason is that of something which waits. */
const REASONS: Record<Exclude<Severity, 'Waiting'>, string[]> = {
  DataUnavailable: ['ClaimLost', 'KeyMissing', 'KeyMismatch', 'FilesystemFailed', 'Suspended', 'LegDiverged'],
  DataAtRisk: [
    ...['ControllerSilent', 'NodeNotReady', 'PoolMissing', 'PoolDegraded', 'ThinPoolFilling'],
    ...['LegMissing', 'LegFailed', 'RaidMismatches', 'FilesystemFull', 'OutOfInodes', 'RenameWaiting'],
  ],
  Upkeep: ['PoolFull', 'Leaked', 'PartlyDestroyed', 'KeyNotBackedUp', 'NoNodes'],
};

/** What a pool that is not healthy on a node does to the volumes in it. */
const OF_POOL = [
  ...['PoolDegraded', 'PoolMissing', 'PoolReplaced', 'PoolUnknown', 'DiskUnavailable', 'InventoryFailed'],
  ...['LegMissing', 'NoRoom', 'GrowthFailed'],
];

export type RankedProblem = Problem & {
  severity: Severity;
  /** The same for all problems that have one cause. */
  cause: string;
};

const bySeverity = (first: { severity: Severity }, second: { severity: Severity }) =>
  SEVERITIES.indexOf(first.severity) - SEVERITIES.indexOf(second.severity);

/** Returns the problems with the worst first. */
export function rank(problems: Problem[], cluster: Cluster): RankedProblem[] {
  return problems
    .map((problem) => ({ ...problem, severity: severityOf(problem), cause: causeOf(problem, cluster) }))
    .sort(bySeverity);
}

function severityOf({ reason, phase }: Problem): Severity {
  if (phase === 'Lost' || phase === 'Orphaned') return 'DataUnavailable';
  return SEVERITIES.find((severity) => severity !== 'Waiting' && REASONS[severity].includes(reason)) ?? 'Waiting';
}

function causeOf(problem: Problem, cluster: Cluster): string {
  const { subject, reason, message, command, nodeName, poolName } = problem;
  if (reason === 'AgentSilent' || reason === 'NodeNotReady') {
    const node = named(cluster.nodes, nodeName);
    return node && isNodeSilent(node) ? 'nodes that are not ready' : 'silent agents';
  }
  const isPool = subject.startsWith('lpool/');
  const [fault] = isPool || (nodeName && OF_POOL.includes(reason)) ? unhealthy(cluster, poolName, nodeName) : [];
  // Pools that share a volume group share its faults.
  if (fault) return `${fault.report.location} on node ${fault.nodeName}`;
  // Only one command is shown for a cause, so one that mends a single object must not hide that of another.
  const onlyLooks = command.includes('explain') || command.includes('doctor');
  return [`${reason}: ${message}`, ...(onlyLooks ? [] : command)].join(' ');
}

/** Where live agents report that the pool is not healthy: on this node, or else on any. */
function unhealthy({ localNodes, operator }: Cluster, poolName?: string, only?: string) {
  const isFaulty = ({ name, health }: PoolReport) => name === poolName && health !== 'Healthy';
  return localNodes
    .filter(({ metadata: { name } }) => name === (only ?? name) && operator.liveAgents.has(name))
    .flatMap(({ metadata, status }) =>
      (status?.pools ?? []).filter(isFaulty).map((report) => ({ nodeName: metadata.name, report })),
    );
}
