import { expect } from 'chai';
import { globSync } from 'node:fs';
import { repository } from '../lab/process.ts';
import { checks } from './checks.ts';
import { useCopy } from './copy.ts';
import { mutate, withoutEachCondition } from './mutate.ts';

/** The files of pure decisions, and the unit test with their tables. */
const tables = {
  'binding/fate.ts': 'fate',
  'binding/policy.ts': 'fate',
  'controller/deletion/judge-destruction.ts': 'decisions',
  'controller/record/judge-newer-copy.ts': 'newer-copy',
  'controller/deletion/judge-release.ts': 'decisions',
  'controller/deletion/judge-reclaim.ts': 'decisions',
  'controller/deletion/judge-eviction.ts': 'eviction',
  'controller/publish/judge-binding.ts': 'decisions',
  'agent/volume/may-destroy.ts': 'decisions',
  'agent/replica/may-lift-fence.ts': 'move-decisions',
  'agent/replica/may-serve.ts': 'move-decisions',
  'controller/move/judge-move.ts': 'move-decisions',
  'controller/restore/judge-restore.ts': 'restore-decisions',
  'binding/expiry.ts': 'schedule',
  'job/judge-forgetting.ts': 'backup-forgetting',
  'controller/csi/judge-content.ts': 'csi-decisions',
  'agent/snapshot/may-take.ts': 'csi-decisions',
  'csi/may-mount.ts': 'csi-decisions',
  'agent/pool/judge-holder.ts': 'lvm-holder',
  'storage/lvm/raid/judge-legs.ts': 'raid-legs',
  'storage/lvm/raid/judge-return.ts': 'raid-legs',
  'storage/pool-root/may-mark.ts': 'directory-marking',
  'controller/pool/judge-identity.ts': 'shared-identity',
  'controller/pool/judge-readiness.ts': 'decisions',
  'controller/volume/judge-health.ts': 'decisions',
  'cli/abandon/refusal.ts': 'cli-decisions',
  'cli/rebind/refusal.ts': 'cli-decisions',
};

describe("a decision's table fails without any one of its conditions", function () {
  this.timeout(60_000);
  const expectCaught = useCopy();
  for (const [file, table] of Object.entries(tables)) {
    for (const mutant of withoutEachCondition(`src/${file}`)) {
      it(mutant.title, () => expectCaught(mutant, [`unit/${table}.test.ts`]));
    }
  }
});

describe('the list of the pure decisions', () => {
  it('has every file that is named as one', () => {
    expect(tables).to.include.keys(globSync('**/{judge,may}-*.ts', { cwd: `${repository}/src` }));
  });
});

describe('the list of the other safety checks', () => {
  it('fits the source', function () {
    this.timeout(60_000);
    const misfits = checks.flatMap(({ file, functionName, mutation }) => {
      try {
        mutate(file, functionName, mutation);
        return [];
      } catch (error) {
        return [(error as Error).message];
      }
    });
    expect(misfits).to.deep.equal([]);
  });
});
