// Kills the Job, or cuts its link, as it makes one request to the store. This needs no virtual machine.
import { expect } from 'chai';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { join } from 'node:path';
import { treeOf } from '../../lab/backups.ts';
import { useBackupLab } from '../../lab/use-backups.ts';
import { sideBySide } from '../../lab/side-by-side.ts';

/** Relays plain HTTP to the store. Once it has met the request that it waits for, it passes nothing until `heal`. */
async function startLink(port: number) {
  const sockets = new Set<Socket>();
  let isCut = false;
  let strikes: (request: string) => boolean = () => false;
  const server = createServer((near) => {
    const far = connect(port, '127.0.0.1');
    for (const socket of [near, far]) sockets.add(socket.on('error', String).on('close', () => near.destroy()));
    far.pipe(near);
    near.on('close', () => far.destroy());
    near.on('data', (chunk) => {
      isCut ||= strikes(chunk.subarray(0, 200).toString());
      if (isCut) for (const socket of sockets) socket.destroy();
      else far.write(chunk);
    });
  }).listen(0, '127.0.0.1');
  await once(server.unref(), 'listening');
  return {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    cutAt(condition: typeof strikes) {
      strikes = condition;
    },
    heal() {
      [isCut, strikes] = [false, () => false];
    },
  };
}

/** The Job, the request, and how many such requests go through first. */
const PHASES: Record<string, [string, RegExp, number]> = {
  'a backup takes its lock': ['backup', /^PUT \S+\/locks\//, 0],
  'a backup sends data': ['backup', /^PUT \S+\/data\//, 0],
  'a backup ends its first claim': ['backup', /^PUT \S+\/snapshots\//, 0],
  'a backup ends its last claim': ['backup', /^PUT \S+\/snapshots\//, 1],
  'a backup writes its manifests': ['backup', /^PUT \S+\/snapshots\//, 2],
  'a restore lists the backups': ['survey', /^GET \S+\/snapshots\//, 0],
  'a restore fills its first claim': ['restore', /^GET \S+\/data\//, 0],
  'a restore begins its last claim': ['restore', /^PUT \S+\/locks\//, 1],
};

for (const fault of ['its Job is killed', 'its link is cut']) {
  describe(`nothing partial counts, and the next run succeeds, if ${fault} as`, () => {
    const { lab, parts, tenant } = useBackupLab();
    const alongside = sideBySide();
    const isKilled = fault.includes('killed');

    Object.entries(PHASES).forEach(([title, [action, request, spared]], index) => {
      alongside(title, async () => {
        const db = await tenant(`${isKilled ? 'killed' : 'cut'}-${index}`);
        const link = await startLink(parts.store.port);
        await lab.api.patch('Secret', 'restic', { stringData: db.bucket.secret(link.address) }, db.where);
        const claimNames = ['data', 'wal'];
        for (const name of claimNames) await db.addClaim(name);
        const paths = () => Promise.all(claimNames.map(db.pathOf));
        const trees = async () => (await paths()).map(treeOf);
        async function write() {
          for (const path of await paths()) writeFileSync(join(path, 'rows'), randomBytes(100_000));
          return trees();
        }
        const saved = await write();
        const { id } = await db.backUp('good', { claimNames });
        const later = await write();

        const name = `struck-${index}`;
        let seen = 0;
        link.cutAt((line) => {
          const [, job] = [...parts.runner.processes].find(([pod]) => pod.startsWith(`${action}-${name}-`)) ?? [];
          if (!job || !request.test(line) || seen++ < spared) return false;
          if (isKilled) job.signal('SIGKILL');
          return true;
        });
        const struck = await (action === 'backup'
          ? db.backUp(name, { claimNames })
          : db.restore(name, {}, { replace: true }));
        expect(struck.reason, struck.message).to.equal(isKilled ? 'JobFailed' : 'StoreUnreachable');
        link.heal();
        expect(await trees()).to.eql(later);

        const back = await db.restore('back', {}, { replace: true });
        expect([back.reason, back.claims?.[0].backup.id], back.message).to.eql(['Restored', id]);
        expect(await trees()).to.eql(saved);
        expect((await db.backUp('next', { claimNames })).reason).to.equal('BackedUp');
        await db.untilCleared();
      });
    });
  });
}
