import { expect } from 'chai';
import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import type { Json } from '../lab/api.ts';
import type { SeenRequest } from '../lab/proxy.ts';
import { CLAIMS, patiently, rows, tenantsOf } from '../lab/tenants.ts';
import { eventually, useLab } from '../lab/use-lab.ts';
import { crashAtEveryStep, type Stage } from './matrix.ts';

describe("a restore of a pod's two claims", function () {
  this.timeout(1_800_000);
  const lab = useLab();
  const { addPools, tenant } = tenantsOf(lab);
  let stage: Stage;

  beforeEach(async () => {
    const proxies = { controller: await lab.startProxy(), agent: await lab.startProxy() };
    await addPools();
    const [node] = await Promise.all([
      lab.addNode('a', { agent: { proxy: proxies.agent, flags: ['--scan-interval', '1h'] } }),
      lab.startController({ proxy: proxies.controller }),
    ]);
    stage = { lab, node, proxies, timeout: 30_000 };
  });

  it('gives both the old data, and puts the newer on record, after a crash before or after any step', async () => {
    const db = tenant('crashing', 'lvm');
    const storageOf = (objects: Json[]) => objects.map(({ spec }) => spec.volumeID).sort();
    const volumes = () => Promise.all(CLAIMS.map(db.volumeOf));
    await db.deploy(undefined, '8Mi');
    await volumes();
    await db.destroy();
    await db.deploy(undefined, '8Mi');
    let [count, wanted, present] = [0, [] as Json[], [] as Json[]];

    // Each run goes back to what the one before it has replaced.
    await crashAtEveryStep(
      stage,
      {
        async next() {
          await db.untilScheduled();
          [wanted, present] = [await db.untilRecords(2), await volumes()];
          return { name: `back-${++count}` };
        },
        begin: (name) =>
          db.createRestore(name, {
            deleted: { recordNames: wanted.map(({ metadata }) => metadata.name) },
            replace: true,
          }),
        async expectDone(name) {
          const { metadata, status } = await db.get('LocalRestore', name);
          expect([status.phase, metadata.finalizers], JSON.stringify(status.conditions)).to.eql([
            'Succeeded',
            undefined,
          ]);
          // This must not wait, because the matrix restarts a role only between two of these checks.
          const now = await Promise.all(present.map(({ metadata }) => lab.api.get('LocalVolume', metadata.name)));
          expect(now.map(({ status }) => status.phase)).to.eql(['Ready', 'Ready']);
          expect([storageOf(now), storageOf(await db.records())]).to.eql([storageOf(wanted), storageOf(present)]);
          expect(now.map(({ spec }) => spec.claimRef)).to.eql(present.map(({ spec }) => spec.claimRef));
        },
      },
      ['controller DELETE persistentvolumes', 'controller POST persistentvolumes', 'controller POST leakedvolumes'],
    );
  });

  const DELETIONS: Record<string, (namespace: string) => Promise<unknown>> = {
    LocalRestore: (namespace) => lab.api.delete('LocalRestore', 'back', { namespace }),
    claim: (namespace) => lab.api.delete('PersistentVolumeClaim', 'data-db-0', { namespace }),
    namespace: (namespace) => lab.api.delete('Namespace', namespace),
  };

  /** By the namespace of a run: what it does with each write of the controller. */
  const watchers = new Map<string, (seen: SeenRequest) => Promise<unknown>>();

  /** Deletes the thing just before the controller's write of that number, and returns how many writes there were. */
  async function play(namespace: string, thing?: string, at?: number) {
    const db = tenant(namespace);
    await db.deployTwice();
    const [records, volumes] = [await db.records(), await Promise.all(CLAIMS.map(db.volumeOf))];
    const names = [
      `/${namespace}/`,
      `"${namespace}"`,
      ...[...records, ...volumes].map(({ metadata }) => metadata.name),
    ];
    let writes = 0;
    watchers.set(namespace, async ({ path, body }) => {
      const isOwn = !path.includes('/events') && names.some((name) => (path + JSON.stringify(body)).includes(name));
      if (isOwn && ++writes === at) await DELETIONS[thing!]!(namespace);
    });
    await db.createRestore('back', { deleted: {}, replace: true });

    await eventually(async () => {
      const restore = await db.get('LocalRestore', 'back');
      if (restore)
        expect(
          [restore.status.completionTime, restore.metadata.finalizers],
          JSON.stringify(restore.status.conditions),
        ).to.satisfy(([ended, held]) => ended && !held);
      if (thing === 'namespace' && writes >= at!) expect(await lab.api.get('Namespace', namespace)).to.equal(undefined);
      await expectOneAge(db, volumes);
    }, patiently);
    watchers.delete(namespace);
    return { writes, storage: [...records, ...volumes].map(({ spec }) => spec.volumeID) };
  }

  /** The claims that are left of the two have the old data, or the new. */
  async function expectOneAge(db: ReturnType<typeof tenant>, volumes: Json[]) {
    const claims = await Promise.all(CLAIMS.map((name) => db.get('PersistentVolumeClaim', name)));
    const left = CLAIMS.filter((_, index) => {
      const { uid, deletionTimestamp } = claims[index]?.metadata ?? {};
      return uid === volumes[index].spec.claimRef.uid && !deletionTimestamp;
    });
    const ages = ['old', 'new'].map((age) => rows(age).filter((_, index) => left.includes(CLAIMS[index]!)));
    expect(ages).to.deep.include(await db.read(left));
  }

  async function expectAllKept(storage: string[], runs: number) {
    await eventually(async () => {
      const volumes = await lab.api.list('LocalVolume');
      expect(volumes.filter(({ status }) => status.move).map(({ status }) => status)).to.eql([]);
      const named = [...volumes, ...(await lab.api.list('LeakedVolume'))].map(({ spec }) => spec.volumeID);
      expect(storage.filter((id) => named.filter((other) => other === id).length !== 1)).to.eql([]);
    }, patiently);
    const found = globSync(join(lab.directory, 'files/**/rows')).map((file) => readFileSync(file, 'utf8'));
    for (const text of [...rows('old'), ...rows('new')])
      expect(
        found.filter((each) => each === text),
        text,
      ).to.have.length(runs);
  }

  it('leaves the old data or the new, and the rest on record, if it, a claim or the namespace is deleted at any step', async () => {
    stage.proxies.controller.beforeWrite = async (seen) => {
      for (const watch of watchers.values()) await watch(seen);
    };
    const first = await play('undisturbed');
    const steps = Array.from({ length: first.writes }, (_, index) => index + 1);
    const chosen = process.env.SLICE ? [Math.round(first.writes / 2)] : steps;
    const cases = Object.keys(DELETIONS).flatMap((thing) => chosen.map((at) => ({ thing, at })));
    const played = await pLimit(6).map(cases, ({ thing, at }) => play(`${thing.toLowerCase()}-at-${at}`, thing, at));
    const struck = cases.filter(({ at }, index) => played[index]!.writes >= at).length;
    console.log(`      ${struck} deletions in a restore of ${first.writes} writes`);
    expect(struck).to.be.above(cases.length / 2);
    await expectAllKept(
      [first, ...played].flatMap(({ storage }) => storage),
      cases.length + 1,
    );
  });
});
