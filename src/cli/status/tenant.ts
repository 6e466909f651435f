// `status` for users who may read only one namespace.
import { claimNamesOf } from '../../kube/objects.ts';
import { keyOf } from '../../kube/types.ts';
import { diagnoseClaim, LIMITED_VIEW, readTenantView } from '../explain/tenant.ts';
import { isTemporaryClaim } from '../shared/backups.ts';
import type { Session } from '../shared/session.ts';
import type { Style } from '../shared/terminal.ts';
import { table, wrap } from '../shared/text.ts';
import { backupProblems } from './backups.ts';
import { troubleOf } from './owners.ts';
import { rank, type Problem } from './problem.ts';
import { protectionLines, protectionTotals, summarizeProtection } from './protection.ts';
import { attentionLines, phases, restoreRows } from './render.ts';
import { restoreProblems, summarizeRestores } from './restores.ts';
import { listSchedules, scheduleProblems } from './schedules.ts';
import { byPhase } from './summary.ts';

export async function summarizeForTenant(session: Session) {
  const view = await readTenantView(session);
  const { namespace, now, snapshots, restores, backups } = view;
  const claims = view.claims.filter((claim) => !isTemporaryClaim(claim));
  const explain = (subject: string) => ['localvolume', 'explain', subject, '-n', namespace];
  const ofClaims = claims.flatMap(({ metadata }): Problem[] => {
    const users = view.pods.filter((pod) => claimNamesOf(pod).includes(metadata.name));
    // The troubles of a pod are not those of storage, and a restore is listed by itself.
    const link = diagnoseClaim(view, metadata.name, users).links.find(
      ({ kind, fault }) => fault && kind !== 'Pod' && kind !== 'Restore',
    );
    if (!link?.fault) return [];
    const [subject, { reason, message }] = [`pvc/${metadata.name}`, link.fault];
    return [{ subject, claim: keyOf(metadata), reason, message, command: explain(subject) }];
  });
  const ofSnapshots = snapshots.flatMap((snapshot): Problem[] => {
    const { reason, message = '' } = troubleOf(snapshot, now) ?? {};
    const { metadata, status } = snapshot;
    const names = { subject: `lsnap/${metadata.name}`, snapshot: keyOf(metadata), phase: status?.phase };
    return reason ? [{ ...names, reason, message, command: explain(`snapshot/${metadata.name}`) }] : [];
  });
  const ofSchedules = scheduleProblems({ schedules: await listSchedules(session.client, namespace), backups }, now);
  const claimsByPhase = Map.groupBy(claims, ({ status }) => status?.phase ?? 'Pending');
  const problems = rank([
    ...ofClaims,
    ...ofSnapshots,
    ...ofSchedules,
    ...backupProblems(backups, now),
    ...restoreProblems(restores, now),
  ]);
  return {
    namespace,
    claims: Object.fromEntries(
      ['Bound', 'Pending', 'Lost'].map((phase) => [phase, claimsByPhase.get(phase)?.length ?? 0]),
    ),
    snapshots: byPhase(snapshots),
    protection: summarizeProtection(view, now),
    restores: summarizeRestores(restores),
    attention: problems.map((problem) => ({ ...problem, command: session.kubectl(problem.command) })),
  };
}

export function renderForTenant(status: Awaited<ReturnType<typeof summarizeForTenant>>, style: Style): string[] {
  const totals = [
    ['Namespace:', status.namespace],
    ['Claims:', phases(status.claims)],
    ['Snapshots:', phases(status.snapshots)],
    ...protectionTotals(status.protection),
    ...restoreRows(status.restores),
  ];
  return [
    ...table(totals),
    '',
    ...protectionLines(status.protection, style),
    ...attentionLines(status.attention, style),
    '',
    ...wrap(LIMITED_VIEW).map(style.dim),
  ];
}
