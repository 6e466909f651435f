import type { Command } from 'commander';
import { leakedVolumes } from '../../api/leaked-volume.ts';
import { localNodes } from '../../api/local-node.ts';
import { localPools } from '../../api/local-pool.ts';
import { localSnapshots } from '../../api/local-snapshot.ts';
import { localVolumes } from '../../api/local-volume.ts';
import { describeBytes } from '../../api/quantity.ts';
import { namespaceOfRecord } from '../../binding/records.ts';
import { parsedFlag, parseName } from '../../runtime/flags.ts';
import { named } from '../shared/cluster.ts';
import { allNamespacesFlag, readingCommand } from '../shared/command.ts';
import { withSession, type Session, type SessionFlags } from '../shared/session.ts';
import type { Style } from '../shared/terminal.ts';
import { count, table } from '../shared/text.ts';
import { bar } from '../status/bar.ts';
import { bookedBy, claimsByUse, describeKeptBlocks, keptIn, type ClaimUse } from './use.ts';

type Flags = SessionFlags & { node?: string; pool?: string };

const HEADINGS = ['CLAIM', 'NODE', 'POOL', 'FULL', 'USED', 'SIZE', 'IN THIN POOL', 'SNAPSHOTS'];
const MOST_ROWS = 50;

export function addTopCommand(program: Command): void {
  readingCommand(program, 'top', {
    summary: 'Show claims by the space that they take, and what frees space.',
    details:
      "Agents report a figure only when it has moved, so it can be off by 5% of the claim's size. A dash is less than that, or not known. The dashboard has exact figures.",
    examples: {
      'The largest claims of a namespace': 'top -n db',
      'What fills a pool': 'top --node worker-1 --pool thin',
    },
  })
    .addOption(parsedFlag('--node <name>', 'the claims on this node', parseName))
    .addOption(parsedFlag('--pool <name>', 'the claims in this pool', parseName))
    .addOption(allNamespacesFlag())
    .action((flags: Flags) => withSession(flags, (session) => showTop(session, flags)));
}

async function showTop(session: Session, { node, pool }: Flags): Promise<void> {
  const { client } = session;
  const onNode = { fieldSelector: node && `spec.nodeName=${node}` };
  const [volumes, snapshots, records, pools, report] = await Promise.all([
    client.list(localVolumes, onNode),
    client.list(localSnapshots, onNode),
    client.list(leakedVolumes, onNode),
    client.list(localPools),
    node && client.get(localNodes, { name: node }),
  ]);
  if (pool && !named(pools, pool)) throw new Error(`there is no LocalPool ${pool}: see kubectl get localpools`);
  if (node && !report && volumes.length === 0)
    throw new Error(`no agent has reported on a node ${node}: see kubectl get localnodes`);
  const inPool = ({ spec }: { spec: { poolName: string } }) => spec.poolName === (pool ?? spec.poolName);
  const chosen = volumes.filter((volume) => inPool(volume) && session.covers(volume.spec.claimRef?.namespace));
  // A volume that has moved to a thick pool keeps its last figure.
  const claims = claimsByUse(chosen, snapshots).map((use) =>
    named(pools, use.pool)?.spec.lvm?.thin ? use : { ...use, thinBytes: undefined },
  );
  const kept = keptIn(records.filter((record) => inPool(record) && session.covers(namespaceOfRecord(record))));
  const served = new Set(
    volumes.flatMap(({ spec }) => `${spec.poolName} ${spec.nodeName} ${spec.claimRef?.uid ?? ''}`),
  );
  const left = snapshots.filter(
    ({ metadata, spec: { poolName = '', nodeName = '' }, status }) =>
      status?.capacity &&
      inPool({ spec: { poolName } }) &&
      session.covers(metadata.namespace) &&
      !served.has(`${poolName} ${nodeName} ${status.request?.claimUID ?? 'unknown'}`),
  );
  const otherSnapshots = { count: left.length, bytes: bookedBy(left) };
  const reports = (report ? report.status?.pools : undefined) ?? [];
  const keptBlocks = reports.flatMap(
    (each) => (each.name === (pool ?? each.name) && describeKeptBlocks(each, volumes)) || [],
  );
  const advice = [...keptBlocks, ...waysToFree(session, { node, pool }, { claims, otherSnapshots, kept })];
  session.print({ claims, otherSnapshots, kept }, (style) => [
    ...(claims.length > 0
      ? table([HEADINGS, ...claims.slice(0, MOST_ROWS).map((use) => row(use, style))])
      : ['No volume matches.']),
    ...(claims.length > MOST_ROWS ? [`and ${claims.length - MOST_ROWS} smaller ones, which -o yaml lists`] : []),
    ...(advice.length > 0 ? ['', ...advice] : []),
  ]);
}

interface Use {
  claims: ClaimUse[];
  otherSnapshots: { count: number; bytes: number };
  kept: ReturnType<typeof keptIn>;
}

function waysToFree(session: Session, { node, pool }: Pick<Flags, 'node' | 'pool'>, use: Use): string[] {
  const { claims, otherSnapshots, kept } = use;
  const flags = (values: Record<string, string | undefined>) =>
    Object.entries({ ...values, '-n': session.scope }).flatMap(([flag, value]) => (value ? [flag, value] : []));
  const leaks = (...args: string[]) =>
    session.kubectl(['localvolume', 'leaks', ...args, ...flags({ '--node': node, '--pool': pool })]);
  const listSnapshots = `To list them: ${session.kubectl(['localvolume', 'snapshots', ...flags({})])}`;
  return [
    claims.some(({ snapshots }) => snapshots > 0) &&
      `Snapshots hold what their claim has since overwritten or deleted, up to what they book. ${listSnapshots}`,
    otherSnapshots.count > 0 &&
      `${count(otherSnapshots.count, 'snapshot')} of claims that have gone or moved book ${describeBytes(otherSnapshots.bytes)}. ${listSnapshots}`,
    kept.deletedSnapshots > 0 &&
      `${count(kept.deletedSnapshots, 'deleted snapshot')} still hold space. To free it: ${leaks('purge', '--deleted', '--snapshots')}`,
    kept.deletedClaims > 0 &&
      `${count(kept.deletedClaims, 'deleted claim')} still hold space. To destroy all deleted data: ${leaks('purge', '--deleted')}`,
    kept.leaks > 0 && `${count(kept.leaks, 'other record')} of kept data. To review: ${leaks('list')}`,
  ].filter((line) => line !== false);
}

function row(use: ClaimUse, style: Style): string[] {
  const size = (bytes?: number) => (bytes ? describeBytes(bytes) : '-');
  const { usedPercent, inodesPercent = 0 } = use;
  const inodes = inodesPercent > (usedPercent ?? 0) ? ` (${inodesPercent}% of inodes)` : '';
  return [
    ...[use.name, use.node, use.pool],
    usedPercent === undefined ? '-' : bar(usedPercent, style) + inodes,
    size(use.usedBytes),
    size(use.sizeBytes) + (use.growUpTo ? `, up to ${use.growUpTo}` : ''),
    size(use.thinBytes),
    use.snapshots > 0 ? `${use.snapshots}, booking ${describeBytes(use.snapshotBytes)}` : '-',
  ];
}
