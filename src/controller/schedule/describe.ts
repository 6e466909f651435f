import { fails, holds, type Finding } from '../../api/conditions.ts';
import type { Selection } from './claims.ts';

const MOST_NAMED = 10;

/** Says whether every selected claim gets its snapshots, or its backups. `troubles` is by the name of a served claim. */
export function describeService(
  { served, refused, unbound }: Selection,
  troubles: Map<string, string>,
  of: 'snapshots' | 'backups',
): Finding {
  const serves = of === 'backups' ? 'backs up' : 'serves';
  const problems = [...troubles, ...refused];
  if (problems.length > 0) {
    const named = problems.slice(0, MOST_NAMED).map(([name, cause]) => `Claim ${name}: ${cause}`);
    const more = problems.length > MOST_NAMED ? [`And ${problems.length - MOST_NAMED} more.`] : [];
    const others = `It ${serves} ${served.length - troubles.size} other claim(s).`;
    return fails(of === 'backups' ? 'BackupsFailing' : 'ClaimsNotServed', [...named, ...more, others].join(' '));
  }
  if (served.length + unbound.length === 0)
    return fails('NoClaims', "Its selector matches no claim of this namespace. Compare it with the claims' labels.");
  const later = unbound.length > 0 ? ` ${unbound.length} more are not bound yet.` : '';
  return holds('Scheduled', `It ${serves} ${served.length} claim(s).${later}`);
}
