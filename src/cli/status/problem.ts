// A problem that `status` lists, how bad it is, and which problems share a cause. One missing disk, for instance,
// shows as a problem of its pool, of its node and of each volume.
import type { Phase } from '../../api/fields.ts';
import type { PoolReport } from '../../api/local-node.ts';
import { isNodeSilent } from '../../kube/objects.ts';
import { named, type Cluster } from '../shared/cluster.ts';

export interface Problem {
  /** The object, as kubectl names it. */
  subject: string;
  /** The claim or the snapshot that it concerns, as NAMESPACE/NAME. */
  claim?: string;
  snapshot?: string;
  /** Where it is, and for a volume or snapshot its phase. They decide how bad it is, and what shares its cause. */
  nodeName?: string;
  poolName?: string;
  phase?: Phase;
  reason: string;
  message: string;
  /** The arguments of a kubectl command. */
  command: string[];
}

/** A passing state, such as a volume being made, is a problem only once it has lasted this long. */
export const STALLED_AFTER_MS = 60_000;

/** The worst first. */
const SEVERITIES = ['DataUnavailable', 'DataAtRisk', 'Waiting', 'Upkeep'] as const;
export type Severity = (typeof SEVERITIES)[number];

/** Every other reason has the severity Waiting. */
const REASONS: Record<Exclude<Severity, 'Waiting'>, string[]> = {
  DataUnavailable: ['ClaimLost', 'KeyMissing', 'KeyMismatch', 'FilesystemFailed', 'Suspended', 'LegDiverged'],
  DataAtRisk: [
    ...['ControllerSilent', 'NodeNotReady', 'PoolMissing', 'PoolDegraded', 'ThinPoolFilling'],
    ...['LegMissing', 'LegFailed', 'RaidMismatches', 'FilesystemFull', 'OutOfInodes', 'RenameWaiting'],
    ...['PoolNearlyFull', 'AtCeiling', 'GrowthRefused', 'InvalidSchedule', 'ClaimsNotServed', 'NoClaims'],
    ...['BackupsFailing', 'BackupOverdue', 'RepositoryDamaged'],
  ],
  Upkeep: ['PoolFull', 'Leaked', 'PartlyDestroyed', 'KeyNotBackedUp', 'NoNodes', 'UpkeepFailing'],
};

/** A problem with one of these reasons may be caused by an unhealthy pool on its node. */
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

/** Returns the problems with the worst first. Without `cluster`, none is traced to a node or a pool. */
export function rank(problems: Problem[], cluster?: Cluster): RankedProblem[] {
  return problems
    .map((problem) => ({ ...problem, severity: severityOf(problem), cause: causeOf(problem, cluster) }))
    .sort(bySeverity);
}

function severityOf({ reason, phase }: Problem): Severity {
  if (phase === 'Lost' || phase === 'Orphaned') return 'DataUnavailable';
  return SEVERITIES.find((severity) => severity !== 'Waiting' && REASONS[severity].includes(reason)) ?? 'Waiting';
}

function causeOf(problem: Problem, cluster: Cluster | undefined): string {
  const { subject, reason, message, command, nodeName, poolName } = problem;
  if (cluster && (reason === 'AgentSilent' || reason === 'NodeNotReady')) {
    const node = named(cluster.nodes, nodeName);
    return node && isNodeSilent(node) ? 'nodes that are not ready' : 'silent agents';
  }
  const isOfPool = subject.startsWith('lpool/') || (nodeName && OF_POOL.includes(reason));
  const [fault] = cluster && isOfPool ? unhealthy(cluster, poolName, nodeName) : [];
  // Pools that share a volume group share its faults.
  if (fault) return `${fault.report.location} on node ${fault.nodeName}`;
  // Only one command is shown for each cause. So problems that need different commands to mend them are kept apart.
  const onlyLooks = command.includes('explain') || command.includes('doctor');
  return [`${reason}: ${message}`, ...(onlyLooks ? [] : command)].join(' ');
}

/** Returns the live agents' reports that the pool is not healthy: from the node `only`, if given, else from all. */
function unhealthy({ localNodes, operator }: Cluster, poolName?: string, only?: string) {
  const isFaulty = ({ name, health }: PoolReport) => name === poolName && health !== 'Healthy';
  return localNodes
    .filter(({ metadata: { name } }) => name === (only ?? name) && operator.liveAgents.has(name))
    .flatMap(({ metadata, status }) =>
      (status?.pools ?? []).filter(isFaulty).map((report) => ({ nodeName: metadata.name, report })),
    );
}
