import { expect } from 'chai';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { useBackupLab } from '../lab/use-backups.ts';
import { crashAtEveryStep, type Stage } from './matrix.ts';

describe('a crash of the controller before or after any step', function () {
  this.timeout(1_800_000);
  const { lab, parts, tenant } = useBackupLab();

  /** Directories need no LVM command, and only the controller crashes. */
  function stage(): Stage {
    const faults = { commands: () => [], forgetCommands() {}, clear() {} };
    const node = { volumes: () => [], agent: parts.node.agent, faults };
    const proxies = { controller: parts.proxy, agent: { requests: [], heal() {} } };
    return { lab, node, proxies, timeout: 60_000, roles: ['controller'] } as unknown as Stage;
  }

  /** This must not wait, because the matrix restarts a role only between two checks. */
  async function expectSucceeded(kind: string, name: string, where: object) {
    const { status } = await lab.api.get(kind, name, where);
    expect(status.phase, JSON.stringify(status.conditions)).to.equal('Succeeded');
    const temporary = (await lab.api.list('LocalVolume')).filter(({ spec }) => spec.temporaryFor);
    expect([temporary, await lab.api.list('Job', where)]).to.eql([[], []]);
  }

  it('of a backup leaves exactly one in the repository', async () => {
    const db = await tenant('saving');
    writeFileSync(join(await db.addClaim('data'), 'rows'), 'some');
    const spec = { claimNames: ['data'], secretName: 'restic', allowLive: true };
    let count = 0;
    const operation = {
      next: () => Promise.resolve({ name: `run-${++count}` }),
      begin: (name: string) => lab.api.create('LocalBackup', name, { spec }, db.where),
      expectDone: (name: string) => expectSucceeded('LocalBackup', name, db.where),
    };
    await crashAtEveryStep(stage(), operation, ['controller POST jobs', 'controller PATCH localbackups/status']);
    const complete = (await db.bucket.snapshots()).filter(({ paths }) => paths[0] === '/claims.json');
    const reported = (await lab.api.list('LocalBackup', db.where)).map(({ status }) => status.id);
    expect(complete.map(({ short_id }) => short_id)).to.have.members(reported);
  });

  it("of a restore gives the claim the backup's data, and puts what it had on record", async () => {
    const db = await tenant('restoring');
    writeFileSync(join(await db.addClaim('data'), 'rows'), 'saved');
    const { id } = await db.backUp('once', { claimNames: ['data'] });
    const { volumeName } = (await lab.api.get('PersistentVolumeClaim', 'data', db.where)).spec;
    const replaced: string[] = [];
    const operation = {
      async next() {
        writeFileSync(join(await db.pathOf('data'), 'rows'), 'later');
        return { name: `back-${replaced.push((await lab.api.get('LocalVolume', volumeName)).spec.volumeID)}` };
      },
      begin: (name: string) =>
        lab.api.create(
          'LocalRestore',
          name,
          { spec: { backup: { secretName: 'restic', id }, replace: true } },
          db.where,
        ),
      async expectDone(name: string) {
        await expectSucceeded('LocalRestore', name, db.where);
        const { status } = await lab.api.get('LocalVolume', volumeName);
        expect([status.phase, readFileSync(join(status.path, 'rows'), 'utf8')]).to.eql(['Ready', 'saved']);
        expect((await lab.api.list('LeakedVolume')).map(({ spec }) => spec.volumeID)).to.have.members(replaced);
      },
    };
    await crashAtEveryStep(stage(), operation, ['controller POST jobs', 'controller POST localvolumes']);
  });
});
