import { fails, holds, type Finding } from '../../api/conditions.ts';
import type { PoolReport } from '../../api/local-node.ts';
import { toBytes } from '../../api/quantity.ts';

export interface ReadinessFacts {
  /** The selected nodes that have the storage and a live agent, with their reports. */
  working: { nodeName: string; report?: PoolReport }[];
  /** Why the first selected node that has an agent does not work, if there is one. */
  refusal?: string;
  hasVolumes: boolean;
  /** In a shared pool: the selected nodes that do not find its filesystem. */
  lacking?: string[];
}

const MOST_NAMES = 10;

function describeLack(nodeNames: string[]): string {
  const more = nodeNames.length > MOST_NAMES ? ` and ${nodeNames.length - MOST_NAMES} more` : '';
  const advice = 'Mount it there. To give that filesystem up, delete the volumes and LeakedVolumes that are on it.';
  return `Its shared filesystem is not mounted on node ${nodeNames.slice(0, MOST_NAMES).join(', ')}${more}. ${advice}`;
}

/** The Ready condition of a pool that is not being deleted. */
export function judgeReadiness({ working, refusal, hasVolumes, lacking = [] }: ReadinessFacts): Finding {
  const lack = lacking.length > 0 ? [describeLack(lacking)] : [];
  if (working.length === 0) {
    // Helm, Flux and Argo CD wait for Ready, and a cluster that scales from zero has no node until a pod needs one.
    if (!refusal && !hasVolumes) return holds('NoNodes', 'It selects no node with an agent yet, and waits for one.');
    const causes = [refusal ?? 'It selects no node with an agent.', ...lack];
    return fails('NoNodes', `No selected node has this storage and a live agent. ${causes.join(' ')}`);
  }
  const degraded = working.filter(({ report }) => report?.health === 'Degraded');
  const [first] = degraded;
  if (!first) return lack[0] ? holds('Degraded', lack[0]) : holds('Available', 'At least one node has the storage.');
  const serves = ({ report }: typeof first) => report?.health !== 'Degraded' || toBytes(report.largestVolume ?? 0) > 0;
  const message = `It is degraded on ${degraded.length} of ${working.length} node(s). On ${first.nodeName}: ${first.report?.message ?? ''}`;
  return (working.some(serves) ? holds : fails)('Degraded', [message, ...lack].join(' '));
}
