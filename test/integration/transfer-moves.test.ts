import { expect } from 'chai';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { claimsOf } from '../lab/claims.ts';
import { holdInNamespace } from '../lab/holder.ts';
import { movesOf, MOVING, ownDirectory, workloadsOf } from '../lab/moves.ts';
import { condition } from '../lab/objects.ts';
import { useLab } from '../lab/use-lab.ts';

describe('a move of a directory that cannot be copied whole', () => {
  const lab = useLab({ nodes: { a: MOVING, b: MOVING }, controller: true, per: 'suite' });
  const { boundVolume, untilPoolReport } = claimsOf(lab);
  const { createMove, outcomeOf, untilMove } = movesOf(lab);
  const { createStatefulSet, runsOn } = workloadsOf(lab);
  const pathOf = async (name: string) => (await lab.api.get('PersistentVolume', name)).spec.local.path;

  before(async () => {
    await lab.addPool('default', ownDirectory());
    for (const node of ['a', 'b'])
      await untilPoolReport(node, 'default', ({ health }) => expect(health).to.equal('Healthy'));
  });

  it('waits for a writer in another mount namespace, names it, and takes its last record along', async () => {
    await boundVolume('held');
    const volume = await pathOf('held');
    const writer = await holdInNamespace('exec 7>$volume/rows; echo first >&7', { volume }, 'echo last >&7');
    try {
      await createMove('held', { volumeNames: ['held'] });
      await untilMove('held', (move) =>
        expect(condition(move, 'Complete').message).to.contain(`process ${writer.pid} (bash)`),
      );
    } finally {
      await writer.stop();
    }
    expect(await outcomeOf('held')).to.match(/^Succeeded/);
    expect(readFileSync(`${await pathOf('held')}/rows`, 'utf8')).to.equal('first\nlast\n');
  });

  it('stops no pod for a path that is too long', async () => {
    await boundVolume('deep');
    const cwd = await pathOf('deep');
    execFileSync('bash', ['-ec', `for level in {1..18}; do mkdir ${'x'.repeat(250)}; cd x*; done`], { cwd });
    try {
      await createStatefulSet('db', ['deep']);
      const { metadata } = await runsOn('db-0', 'a');
      await createMove('deep', { volumeNames: ['deep'] });
      expect(await outcomeOf('deep')).to.match(/^Failed CopyFailed: .*Not everything can be copied/);
      expect((await runsOn('db-0', 'a')).metadata.uid).to.equal(metadata.uid);
    } finally {
      execFileSync('bash', ['-c', 'rm -r x*'], { cwd });
    }
  });
});
