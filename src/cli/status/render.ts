import { describeBytes } from '../../api/quantity.ts';
import { keyOf } from '../../kube/types.ts';
import type { Style } from '../shared/terminal.ts';
import { count, firstFew, table, wrap } from '../shared/text.ts';
import { bar } from './bar.ts';
import type { Problem } from './problem.ts';
import { protectionLines, protectionTotals } from './protection.ts';
import type { StatusSummary } from './summary.ts';

const HEADINGS = ['NODE', 'POOL', 'HEALTH', 'USED', 'FREE', 'SIZE', 'VOLUMES'];
const MOST_CAUSES = 20;
const MOST_NAMES = 10;

/** `byClaim` adds a row for each claim, which suits only one namespace. */
export function render(status: StatusSummary, style: Style, byClaim: boolean): string[] {
  const { pools, volumes, snapshots, pendingClaims, deleted, leaks, attention, protection, temporaryVolumes } = status;
  const totals = [
    ['Volumes:', phases(volumes)],
    ...(temporaryVolumes > 0 ? [['Temporary:', `${count(temporaryVolumes, 'volume')} of backups or restores`]] : []),
    ...(Object.values(snapshots).some(Boolean) ? [['Snapshots:', phases(snapshots)]] : []),
    ...(pendingClaims > 0 ? [['Claims:', `${pendingClaims} Pending`]] : []),
    ...protectionTotals(protection),
    ...(protection.claims.length > 0 && !byClaim ? [['', 'For a row for each claim, add -n NAMESPACE.']] : []),
    ...status.moves.map(({ name, phase, progress }, index) => [
      index ? '' : 'Moves:',
      `${name} (${phase}): ${progress}`,
    ]),
    ...restoreRows(status.restores),
    ...(deleted.count > 0 ? [['Deleted:', describeDeleted(deleted)]] : []),
    ['Leaks:', leaks.count > 0 ? `${leaks.count} on record, ${describeBytes(leaks.bytes)}` : 'none'],
  ];
  const held = (cell: string) => (deleted.count > 0 ? [cell] : []);
  const rows = pools.map((pool) => [...poolRow(pool, style), ...held(describeBytes(pool.deletedBytes))]);
  const poolLines = table([[...HEADINGS, ...held('DELETED')], ...rows]);
  return [
    ...(pools.length > 0 ? poolLines : ['No agent reports a pool. See: kubectl localvolume doctor']),
    '',
    ...table(totals),
    '',
    ...(byClaim ? protectionLines(protection, style) : []),
    ...attentionLines(attention, style),
  ];
}

function describeDeleted({ count, bytes, nextPurge }: StatusSummary['deleted']): string {
  const until = nextPurge ? `, the first until ${nextPurge}` : '';
  return `${count} kept, ${describeBytes(bytes)}${until}. To bring back or free: kubectl localvolume undelete`;
}

function poolRow(row: StatusSummary['pools'][number], style: Style): string[] {
  const size = (bytes?: number) => (bytes === undefined ? '-' : describeBytes(bytes));
  return [
    row.node,
    row.thin ? `${row.pool} (thin)` : row.pool,
    row.health === 'Healthy' ? style.good(row.health) : style.bad(row.health),
    row.usedPercent === undefined ? '-' : bar(row.usedPercent, style),
    // What a thin pool can still promise may exceed its size, so it is not called free.
    row.thin ? `${size(row.freeBytes)} to give` : size(row.freeBytes),
    ...[size(row.sizeBytes), String(row.volumes)],
  ];
}

export function restoreRows(restores: StatusSummary['restores']): string[][] {
  return restores.map(({ phase, progress, ...name }, index) => [
    index ? '' : 'Restores:',
    `${keyOf(name)} (${phase}): ${progress}`,
  ]);
}

export function phases(counts: Record<string, number>): string {
  const present = Object.entries(counts).filter(([, number]) => number > 0);
  return present.map(([phase, number]) => `${number} ${phase}`).join(', ') || 'none';
}

/** People know their data by namespace and claim, and a provisioned volume's name tells them nothing. */
function heading({ subject, claim, snapshot }: Pick<Problem, 'subject' | 'claim' | 'snapshot'>): string {
  if (snapshot) return `snapshot ${snapshot}`;
  if (!claim) return subject;
  return subject.startsWith('pvc/') ? `claim ${claim}` : `claim ${claim} (${subject})`;
}

type Attention = StatusSummary['attention'];

export function attentionLines(attention: Attention, style: Style): string[] {
  if (attention.length === 0) return [style.good('Nothing needs attention.')];
  const causes = [...Map.groupBy(attention, ({ cause }) => cause).values()];
  const shown = causes.slice(0, MOST_CAUSES).flatMap((problems) => causeLines(problems, style));
  const hidden = causes.length - MOST_CAUSES;
  return ['Needs attention:', ...shown, ...(hidden > 0 ? [`  and ${hidden} more, which -o yaml lists`] : [])];
}

/** Describes one cause by a node's problem, which names it best, and shows the command of the worst problem. */
function causeLines(problems: Attention, style: Style): string[] {
  const [worst] = problems;
  if (!worst) return [];
  const first = problems.find(({ subject }) => subject.startsWith('node/')) ?? worst;
  const others = Map.groupBy(
    problems.filter((problem) => problem !== first),
    ({ reason, phase, severity }) => (severity === 'DataUnavailable' && phase ? `${reason} (${phase})` : reason),
  );
  const also = [...others].map(([reason, alike]) => `Also ${reason}: ${namesOf(alike)}`);
  return [
    `  ${style.bold(heading(first))}: ${style.bad(first.reason)}`,
    ...[first.message, ...also].flatMap((text) => wrap(text, 96)).map((line) => `    ${line}`),
    `    ${style.command(worst.command)}`,
  ];
}

function namesOf(problems: Attention): string {
  const names = [...new Set(problems.map((problem) => (problem.claim ? `claim ${problem.claim}` : heading(problem))))];
  return firstFew(names, MOST_NAMES);
}
