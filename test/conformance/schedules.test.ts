import { expect } from 'chai';
import { crashAtEveryStep } from '../crash/matrix.ts';
import type { Json } from '../lab/api.ts';
import { podSpec } from '../lab/claims.ts';
import { cliOf } from '../lab/cli.ts';
import { condition } from '../lab/objects.ts';
import { tenantsOf } from '../lab/tenants.ts';
import { until, useGuest } from './use-guest.ts';

const KIND = 'LocalSnapshotSchedule';
const LABEL = 'localvolume.io/schedule';

describe('a LocalSnapshotSchedule', () => {
  const guest = useGuest();
  const { lab } = guest;
  const cli = cliOf(lab);

  before(() => lab.api.patch('LocalPool', 'default', { spec: { deletionDelay: '24h' } }));

  /** A namespace with a pod that uses the claims `data` and `wal`. */
  async function database(namespace: string, spec: Json) {
    const where = { namespace };
    const tenant = tenantsOf(lab).tenant(namespace);
    await tenant.create();
    const volumes = await Promise.all(['data', 'wal'].map((name) => guest.claim(name, 'thin', {}, namespace)));
    await lab.api.create('Pod', 'db', { metadata: where, spec: podSpec(['data', 'wal'], { nodeName: 'a' }) });
    await lab.api.create(KIND, 'nightly', { metadata: where, spec: { selector: {}, schedule: '@yearly', ...spec } });
    const snapshots = () => lab.api.list('LocalSnapshot', where);
    const schedule = () => lab.api.get(KIND, 'nightly', where);
    const runsOf = (list: Json[]) =>
      list.map(({ status }) => (status?.phase === 'Ready' ? status.schedule?.run : 0)).sort();
    /** Makes the last run look old, as if its next time had come. Returns the number of the run that is then due. */
    async function makeDue() {
      const number = (await schedule()).status?.run?.number ?? 0;
      await lab.api.patchStatus(KIND, 'nightly', { run: { number, time: '2001-01-01T00:00:00Z', waiting: [] } }, where);
      return number + 1;
    }
    const expectRuns = async (...runs: number[]) =>
      expect(runsOf(await snapshots())).to.eql(runs.flatMap((run) => [run, run]).sort());
    const untilRuns = (...runs: number[]) => until(() => expectRuns(...runs));
    const ofRun = async (run: number) => (await snapshots()).filter(({ status }) => status.schedule.run === run);
    return { ...tenant, volumes, snapshots, schedule, makeDue, expectRuns, untilRuns, ofRun };
  }

  it("cuts a pod's claims together on time, names the claim that it cannot serve, and is listed for an editor", async () => {
    const db = await database('timely', { schedule: '* * * * *', keep: { last: 5 }, suspend: true });
    await guest.claim('thick', 'thick', {}, 'timely');
    await guest.using(db.volumes[0], 'echo kept >$volume/rows');
    const editor = await db.addEditor();
    const suspend = (value: boolean) =>
      lab.kubectl([
        '--kubeconfig',
        editor.env.KUBECONFIG,
        'patch',
        'lsched/nightly',
        '-n',
        'timely',
        '--type=merge',
        '-p',
        `{"spec":{"suspend":${value}}}`,
      ]);
    await suspend(false);
    await db.untilRuns(1);
    const { status } = await until(async () => {
      const seen = await db.schedule();
      expect(seen.status.lastSuccessTime).to.be.a('string');
      return seen;
    });
    await suspend(true);
    expect(condition({ status }, 'Ready').message).to.match(/^Claim thick: .*need a thin pool.* It serves 2 other/);
    const [first] = await db.ofRun(1);
    const query = { labelSelector: `localvolume.io/group=${first.spec.group.name}` };
    expect(await lab.api.list('LocalSnapshot', { ...db.where, query })).to.have.length(2);

    await guest.using(db.volumes[0], 'echo lost >$volume/rows');
    await until(async () => {
      const { stdout } = await cli.ok(['snapshots', '-n', 'timely'], editor);
      expect(stdout).to.match(new RegExp(`group/${first.spec.group.name} .* data, wal +[\\d.]+\\w* +nightly +Ready`));
    });
    await lab.api.delete('Pod', 'db', db.where);
    await cli.ok(['restore', `group/${first.spec.group.name}`, '-n', 'timely', '--yes'], {
      ...editor,
      timeout: 300_000,
    });
    expect(await guest.using(await guest.untilBound('data', 'timely'), 'cat $volume/rows')).to.equal('kept');
  });

  it('expires with no delay only under the same terms, keeps what lost its label, and deletes none when it goes', async () => {
    const db = await database('terms', { keep: { last: 2 } });
    for (const runs of [[1], [1, 2], [2, 3]]) await db.makeDue().then(() => db.untilRuns(...runs));
    expect(await db.records(), 'the records of run 1').to.eql([]);

    const [kept] = await db.ofRun(2);
    await lab.api.patch('LocalSnapshot', kept.metadata.name, { metadata: { labels: { [LABEL]: null } } }, db.where);
    await db.makeDue();
    await db.untilRuns(2, 3, 4);
    await lab.api.patch(KIND, 'nightly', { spec: { keep: { last: 1 } } }, db.where);
    await db.untilRuns(2, 4);
    expect(
      (await db.records()).map(({ spec }) => spec.reason),
      'the records of run 3',
    ).to.eql(['Deleted', 'Deleted']);

    await lab.api.delete(KIND, 'nightly', db.where);
    await lab.api.delete('Pod', 'db', db.where);
    await lab.api.delete('PersistentVolumeClaim', 'wal', db.where);
    await until(async () => expect(await db.records()).to.have.length(3));
    const purge = /To free it: kubectl localvolume (.*)/.exec((await cli.ok(['top', '-n', 'terms'])).stdout)![1]!;
    await cli.ok([...purge.split(' '), '--yes'], { timeout: 300_000 });
    await until(async () =>
      expect((await db.records()).map(({ spec }) => spec.formerOwner.kind)).to.eql(['LocalVolume']),
    );
    await db.expectRuns(2, 4);
    expect((await cli.ok(['top', '-n', 'terms'])).stdout).to.contain('2 snapshots of claims that have gone or moved');
  });

  it("stops at a namespace's limit of kept data, unless a run lets an older one expire", async () => {
    const db = await database('limited', { keep: { last: 2 } });
    await db.makeDue();
    await db.untilRuns(1);
    await lab.api.create('ResourceQuota', 'storage', {
      metadata: db.where,
      spec: { hard: { 'requests.storage': '1Ki' } },
    });
    await lab.api.create('LocalSnapshot', 'by-hand', { metadata: db.where, spec: { claimName: 'data' } });
    await until(async () =>
      expect(condition(await db.get('LocalSnapshot', 'by-hand'), 'Ready')?.reason).to.equal('KeptDataOverQuota'),
    );
    await lab.api.delete('LocalSnapshot', 'by-hand', db.where);
    await db.makeDue();
    await until(async () =>
      expect(condition(await db.schedule(), 'Ready').message).to.match(/Claim data: .*keptDataPercent/),
    );
    await db.expectRuns(1);
    await lab.api.patch(KIND, 'nightly', { spec: { keep: { last: 1 } } }, db.where);
    await db.untilRuns(2);
  });

  it('has exactly the last run, whatever step a crash of the controller meets', async function () {
    this.timeout(3_600_000);
    const db = await database('crashing', { keep: { last: 1 } });
    let run = await db.makeDue();
    await db.untilRuns(run);
    const doomed = async () => (await db.snapshots()).map(({ spec }) => spec.volumeID);
    await crashAtEveryStep(
      { lab, node: guest.node, proxies: guest.proxies, timeout: 180_000, roles: ['controller'] },
      {
        next: async () => ({ name: '', doomed: await doomed() }),
        begin: async () => (run = await db.makeDue()),
        async expectDone() {
          await db.expectRuns(run);
          expect(await db.records()).to.eql([]);
        },
        makes: 2,
      },
      [
        'controller POST localsnapshots',
        'controller DELETE localsnapshots',
        'controller PATCH localsnapshotschedules/status',
      ],
    );
  });
});
