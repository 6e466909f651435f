import type { LocalRestore } from '../../api/local-restore.ts';
import { keyOf } from '../../kube/types.ts';
import { describeRestore, isUnfinished, troubleOfRestore } from '../shared/restores.ts';
import { STALLED_AFTER_MS, type Problem } from './problem.ts';

export function restoreProblems(restores: LocalRestore[], now: number): Problem[] {
  return restores.flatMap((restore) => {
    const { name, namespace = '' } = restore.metadata;
    const trouble = troubleOfRestore(restore, now, STALLED_AFTER_MS);
    const [first] = restore.status?.claims ?? [];
    const claim = first && keyOf({ namespace, name: first.name });
    const command = ['describe', 'localrestore', name, '-n', namespace];
    return trouble
      ? { subject: `lrestore/${name}`, claim, reason: trouble.reason, message: trouble.message, command }
      : [];
  });
}

export function summarizeRestores(restores: LocalRestore[]) {
  return restores.filter(isUnfinished).map((restore) => {
    const { name, namespace } = restore.metadata;
    return { namespace, name, phase: restore.status?.phase ?? 'Pending', progress: describeRestore(restore) };
  });
}
