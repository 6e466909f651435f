// The dangerous decisions, each with all of its verdicts. To cover a new one, add it to this table.
import type { Json } from '../lab/api.ts';
import { wrap } from './wrap.ts';

interface Decision {
  file: string;
  describe: (verdict: Json) => string;
  verdicts: string[];
  /** Those that random histories reach too seldom to be demanded. The decision's table has them. */
  rare?: string[];
}

const join = (...parts: unknown[]) => parts.filter(Boolean).join(' ');
const each = (prefix: string, words: string) => words.split(/\s+/).map((word) => `${prefix} ${word}`);
const yesOrNo = { describe: String, verdicts: ['true', 'false'] };

export const decisions: Record<string, Decision> = {
  decideFate: {
    file: 'binding/fate.ts',
    describe: ({ action, reason }) => join(action, reason),
    verdicts: [
      ...each('Keep', 'CrdDeleted Evicted FormerOwnerRetains PolicyRetains TargetLost SourceLost'),
      ...each('Destroy', 'PolicyDeletes DelayOver'),
      'KeepUntil DeletionDelayed',
    ],
    rare: each('Keep', 'RecordRetains ClassRetains ClassNotFound'),
  },
  decidePolicy: {
    file: 'binding/policy.ts',
    describe: ({ policy, reason }) => join(policy, reason),
    verdicts: [
      ...each('Retain', 'ClassRetains ClassNotFound ReclaimPolicyRetains ReclaimPolicyUnknown'),
      ...each('Retain', 'EditOrderUnknown PolicyRetains'),
      ...each('Delete', 'PolicyDeletes ReclaimPolicyDeletes ClassDeletes'),
    ],
  },
  judgeDestruction: {
    file: 'controller/deletion/judge-destruction.ts',
    describe: ({ status, reason }) => join(status, reason),
    verdicts: [
      ...each('False', 'CrdDeleted Retained ClaimExists PoolNotFound DeletionHeld VolumeIDInUse TargetLost'),
      ...[
        'False DeletionDelayed',
        'False WaitingForAgent',
        'False NewerCopyUnproven',
        'False PersistentVolumeRemains',
        'True Approved',
      ],
    ],
    rare: ['False NewerCopyLost'],
  },
  judgeNewerCopy: {
    file: 'controller/record/judge-newer-copy.ts',
    describe: ({ reason }) => reason,
    verdicts: ['NewerCopyWhole', 'NewerCopyDeleted', 'NewerCopyUnproven', 'NewerCopyLost', 'WaitingForAgent'],
  },
  judgeRelease: {
    file: 'controller/deletion/judge-release.ts',
    describe: ({ action, swept, record, finding }) => join(action, swept && 'swept', record, finding?.reason),
    verdicts: [
      ...['Destroy', 'Release', 'Release swept'],
      ...each('Release', 'Retained NodeRemoved StorageMissing Deleted'),
      ...each('Release swept', 'NodeRemoved StorageMissing'),
      ...each('Wait', 'ClaimExists WaitingForAgent StorageMissing NodeRemoved AgentSilent'),
    ],
  },
  judgeEviction: {
    file: 'controller/deletion/judge-eviction.ts',
    describe: ({ action }) => action,
    verdicts: ['Keep', 'Brake', 'Wait', 'Evict'],
  },
  judgeBinding: {
    file: 'controller/publish/judge-binding.ts',
    describe: String,
    verdicts: ['Keep', 'CopyToVolume', 'CopyToPV', 'Blocked'],
  },
  judgeFailure: {
    file: 'controller/move/judge-move.ts',
    describe: (finding) => finding?.reason ?? 'none',
    verdicts: ['none', 'VolumeDeleted', 'SourceLost', 'TargetLost'],
    rare: ['CannotMove', 'CopyFailed', 'PoolNotFound', 'PoolDeleting', 'NodeNotSelected'],
  },
  maySwitch: { file: 'controller/move/judge-move.ts', ...yesOrNo },
  judgeMember: {
    file: 'controller/restore/judge-restore.ts',
    describe: (finding) => finding?.reason ?? 'none',
    verdicts: ['none', 'ClaimChanged'],
    rare: ['SourceNotFound', 'TargetLost', 'CannotRestore', 'PoolNotFound', 'PoolDeleting', 'NodeNotSelected'],
  },
  mayReplace: { file: 'controller/restore/judge-restore.ts', ...yesOrNo },
  isSecured: { file: 'controller/restore/judge-restore.ts', ...yesOrNo },
  mayLiftFence: { file: 'agent/replica/may-lift-fence.ts', describe: String, verdicts: ['true'], rare: ['false'] },
  mayServe: { file: 'agent/replica/may-serve.ts', ...yesOrNo },
  tripsBrake: { file: 'controller/deletion/judge-eviction.ts', ...yesOrNo },
  mayReclaim: { file: 'controller/deletion/judge-reclaim.ts', ...yesOrNo },
  mayDestroy: { file: 'agent/volume/may-destroy.ts', ...yesOrNo },
};

const listOf = (field: 'verdicts' | 'rare') =>
  Object.entries(decisions).flatMap(
    ([name, decision]) => decision[field]?.map((verdict) => `${name}: ${verdict}`) ?? [],
  );

export const [allVerdicts, rareVerdicts] = [listOf('verdicts'), listOf('rare')];

/** Call it before the source is loaded. The result tells how often each verdict has been given. */
export function countVerdicts(): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const [name, { file, describe }] of Object.entries(decisions)) {
    wrap(file, name, (decide) => (...facts) => {
      const verdict = decide(...facts);
      const key = `${name}: ${describe(verdict)}`;
      counts[key] = (counts[key] ?? 0) + 1;
      return verdict;
    });
  }
  return counts;
}
