// What must hold for every command of the plugin, against a real API server.
import { expect } from 'chai';
import { parse } from 'yaml';
import { podSpec } from '../lab/claims.ts';
import { cliOf } from '../lab/cli.ts';
import { objectsOf } from '../lab/objects.ts';
import { CASES } from '../lab/plugin-cases.ts';
import { commandsOf, conditionOf, runInProcess, sceneOf } from '../lab/plugin-scene.ts';
import type { Program } from '../lab/program.ts';
import type { ApiProxy, SeenRequest } from '../lab/proxy.ts';
import { useLab } from '../lab/use-lab.ts';

const NOT_PASSED_ON = 418;
const FORBIDDEN = /"nobody" cannot|you may not read/;

/** A LocalRestore that only plans changes nothing, and is deleted again. */
const isForPlan = ({ method, path, body }: SeenRequest) =>
  path.includes('/localrestores') && (method === 'DELETE' || body?.spec?.planOnly === true);

describe('every command of the plugin', () => {
  const lab = useLab({ per: 'suite' });
  const scene = sceneOf(lab);
  const cli = cliOf(lab);
  const { createClaim } = objectsOf(lab);
  let proxy: ApiProxy;
  let kubeconfig: string;

  before(async () => {
    await scene.build();
    await scene.addRecord('ci-earlier', 'Retained', { namespace: 'ci', name: 'data' });
    for (const namespace of ['ci', 'prod']) {
      await lab.api.create(
        'LocalBackup',
        'last',
        { spec: { claimNames: ['data'], secretName: 'restic' } },
        { namespace },
      );
      await lab.api.patchStatus('LocalBackup', 'last', { phase: 'Succeeded', id: '4f2a91c0' }, { namespace });
    }
    proxy = await lab.startProxy();
    // Several commands begin by setting a PersistentVolume to Retain, and only the write after that shows their flags.
    proxy.beforeWrite = (seen) =>
      isForPlan(seen) ? undefined : seen.path.includes('/persistentvolumes/') ? 200 : NOT_PASSED_ON;
    kubeconfig = lab.cluster.writeKubeconfig({ token: lab.cluster.adminToken }, proxy.url);
  });

  /** The controller plans a restore. It may write nothing else here. */
  let planner: Program | undefined;
  async function startPlanner() {
    const own = await lab.startProxy();
    own.beforeWrite = ({ path }) => (/\/(localrestores|leases)\b/.test(path) ? undefined : NOT_PASSED_ON);
    planner = await lab.startController({ proxy: own });
  }
  afterEach(() => planner?.kill());

  /** Runs a line. No write gets through, so the scene stays as it is. `all` has the writes and all that is printed. */
  async function run(line: string) {
    proxy.requests.length = 0;
    const result = await runInProcess([...line.split(' ').filter(Boolean), '--kubeconfig', kubeconfig]);
    const sent = proxy.requests.filter(({ method }) => method !== 'GET');
    const writes = sent.filter((seen) => !isForPlan(seen));
    const written = sent.map(({ path, body }) => `${path} ${JSON.stringify(body)}`);
    return { ...result, writes, all: [result.stdout, result.stderr, result.error, ...written].join('\n') };
  }

  for (const [name, command] of commandsOf()) {
    const { args = '', foreign = [], clusterWide, flags = {} } = CASES[name] ?? {};
    const has = (flag: string) => command.options.some(({ long }) => long === flag);
    const scope = clusterWide ? '' : '-n ci';
    const [yes, dryRun] = has('--yes') ? ['--yes', '--dry-run'] : ['', ''];
    const line = `${name} ${args} ${scope}`;

    it(`${name} heeds each of its flags`, async () => {
      if (name === 'restore') await startPlanner();
      const plain = await run(`${line} ${dryRun} ${yes}`);
      expect([plain.error, plain.writes]).to.deep.equal(['', []]);
      if (clusterWide) expect((await run(`${line} -n ci ${yes}`)).error).to.match(/covers every namespace|takes no -n/);
      else
        expect(plain.stdout)
          .to.match(/\bci[-/]|^ci /m)
          .and.not.match(/\bprod[-/ ]/);
      for (const other of foreign)
        expect((await run(`${name} ${other} -n ci ${yes}`)).error).to.contain(
          'belongs to namespace prod, and -n says ci',
        );
      if (has('--all-namespaces')) {
        expect((await run(`${name} -A`)).stdout)
          .to.match(/\bci[-/]|^ci /m)
          .and.match(/\bprod[-/]|^prod /m);
        expect((await run(`${name} -A -n ci`)).error).to.contain('cannot be used with');
      }

      expect(JSON.parse((await run(`${line} ${dryRun} -o json`)).stdout)).to.be.an('object');
      const yaml = (await run(`${line} ${dryRun} -o yaml`)).stdout;
      expect([typeof parse(yaml), yaml[0]], yaml).to.satisfy(([type, first]) => type === 'object' && first !== '{');
      expect((await run(`${line} ${dryRun} --context absent`)).error).to.contain('absent');
      const asNobody = await run(`${line} ${dryRun} --as nobody`);
      expect(asNobody.all).to.match(FORBIDDEN);
      expect((await run(`${line} ${dryRun} --as nobody --as-group system:masters`)).all).not.to.match(FORBIDDEN);
      if (yes) {
        // With a terminal it would ask, and wait for an answer.
        if (!process.stdin.isTTY) expect(await run(line)).to.deep.include({ writes: [] });
        expect((await run(`${line} --yes`)).writes).not.to.have.length(0);
      }

      for (const [flag, [given, effect, others = args]] of Object.entries(flags)) {
        const base = `${name} ${others} ${scope} ${yes}`;
        const [without, withFlag] = [(await run(base)).all, (await run(`${base} ${given}`)).all];
        expect(withFlag, flag).not.to.contain('unknown option');
        expect(effect.test(withFlag), `${flag}\n${without}\n${withFlag}`).to.equal(!effect.test(without));
      }
    });
  }

  it('purges in one namespace only, and in all without -n', async () => {
    const chosen = async (flags) => JSON.parse((await run(`leaks purge ${flags} --dry-run -o json`)).stdout).leaks;
    expect(await chosen('--deleted -n ci')).to.deep.equal(['ci-deleted']);
    expect(await chosen('--all -n prod')).to.deep.equal(['prod-retained']);
    expect(await chosen('--node a -n prod')).to.deep.equal(['prod-retained']);
    expect(await chosen('--deleted')).to.deep.equal(['ci-deleted', 'prod-deleted']);
    expect((await run('leaks purge --snapshots --yes')).error).to.contain('--snapshots only narrows');
    expect((await run('undelete -n ci')).stdout)
      .to.contain('ci-deleted')
      .and.not.contain('prod');
    expect((await run('leaks ack --all --undo --note why --yes')).error).to.contain('cannot be used with');
  });

  it('follows a move that is under way only if that does what the flags ask', async () => {
    await scene.addNamespace('moving');
    await Promise.all(['data', 'other'].map((name) => scene.addVolume('moving', name, { nodeName: 'b' })));
    const spec = { volumeNames: ['moving-data'], nodeName: 'a', bytesPerSecond: '1Mi' };
    const { metadata } = await lab.api.create('LocalMove', 'first', { spec });
    const from = { nodeName: 'b', poolName: 'default', volumeID: 'vg:moving-data' };
    const move = { name: 'first', uid: metadata.uid, stage: 'Copying', copyName: 'copy', from };
    await lab.api.patchStatus('LocalVolume', 'moving-data', { move });
    const again = (flags) => run(`move pvc/data ${flags} -n moving --no-wait --yes`);
    expect((await again('--to a --rate 1024Ki --switch-timeout 300s')).stdout).to.contain('first is under way');
    for (const flag of ['--to dead', '--pool other', '--rate 5Mi', '--when-unused', '--switch-timeout 9m'])
      expect((await again(flag)).error).to.contain(`first is under way, without ${flag}.`);
    expect((await again('pvc/other')).error).to.contain('without LocalVolume moving-other');
  });

  it("takes flags and names wherever kubectl's go", async () => {
    const [first, equals, between, typed] = await Promise.all([
      cli.ok(['-n', 'ci', 'explain', 'pvc/data']),
      cli.ok(['explain', '-n=ci', 'pvc', 'data', '-o=json']),
      cli.ok(['leaks', '-n', 'ci', 'purge', 'pvc/gone', '--dry-run=client']),
      cli.ok(['undelete', 'pvc', 'gone', '-n', 'prod', '--dry-run']),
    ]);
    for (const { stdout } of [first, equals]) expect(stdout).to.contain('ci/data');
    expect(between.stdout).to.contain('Delete on ci-deleted');
    expect(typed.stdout).to.contain('from record prod-deleted');
  });

  it('names the records of one claim, and neither undeletes nor purges one of them unasked', async () => {
    await scene.addNamespace('twice');
    for (const [record, name] of Object.entries({ real: 'data', wal: 'wal', blank: 'data' }))
      await scene.addRecord(`twice-${record}`, 'Deleted', { namespace: 'twice', name });
    for (const line of ['undelete --all', 'undelete pvc/data', 'leaks purge pvc/data']) {
      const { error, writes } = await run(`${line} -n twice --yes`);
      expect(writes).to.deep.equal([]);
      for (const record of ['real', 'blank'])
        expect(error).to.match(new RegExp(`twice-${record}: Deleted \\S+ \\(\\d+s ago\\)`));
    }
    expect((await run('explain pvc/data -n twice')).stdout)
      .to.contain('undelete twice-real')
      .and.contain('undelete twice-blank');
    expect((await run('undelete twice-real pvc/wal -n twice --dry-run')).stdout)
      .to.contain('from record twice-real')
      .and.match(/Left out: other records of claim twice\/data.*\n +twice-blank/);
  });

  it('drains no node on which a deleted volume is in use, and names all data that stays', async () => {
    await Promise.all([scene.addNode('leaving', true), scene.addNamespace('tied')]);
    await scene.addVolume('tied', 'data', { nodeName: 'leaving' });
    await scene.addRecord('tied-old', 'Deleted', { namespace: 'tied', name: 'old' }, { nodeName: 'leaving' });
    const spec = { claimName: 'data', nodeName: 'leaving', poolName: 'default', volumeID: 'vg:tied-nightly' };
    await lab.api.create('LocalSnapshot', 'nightly', { metadata: { namespace: 'tied' }, spec });
    const idle = /snapshot tied\/nightly\n +record tied-old .*of claim tied\/old/;

    // The volume is deleted once the drain has begun, and then before it.
    const own = await lab.startProxy();
    own.beforeWrite = async () => void (await lab.api.delete('LocalVolume', 'tied-data'));
    const drain = [
      'drain',
      'leaving',
      '--yes',
      '--kubeconfig',
      lab.cluster.writeKubeconfig({ token: lab.cluster.adminToken }, own.url),
    ];
    for (const { error } of [await runInProcess(drain), await runInProcess(drain)]) {
      expect(error)
        .to.match(/in use cannot leave node leaving:\n +claim tied\/data, whose LocalVolume tied-data has been deleted/)
        .and.match(idle);
    }

    await lab.api.patch('LocalVolume', 'tied-data', { metadata: { finalizers: null } });
    expect((await runInProcess(drain)).stdout)
      .to.contain('No volume ties a pod')
      .and.match(idle);
    await lab.api.patchStatus('LeakedVolume', 'tied-old', {
      conditions: [conditionOf('InUse', 'True', 'Open', 'Mounted.')],
    });
    expect((await runInProcess(drain)).error).to.match(/cannot leave node leaving:\n +record tied-old .*Mounted/);
  });

  it("prints no control character of a tenant's or an agent's text", async () => {
    const text = 'x\x1b]0;title\x07\x1b[31m\x9b2J\r\x7f\b\u202ey';
    const shown = 'x\\u001b]0;title\\u0007\\u001b[31m\\u009b2J';
    await lab.api.create('StorageClass', 'ours', { provisioner: 'localvolume.io' });
    await createClaim('odd', { volumeName: text, storageClassName: 'ours' }, { namespace: 'ci' });
    const conditions = ['Ready', 'StorageReady'].map((type) => conditionOf(type, 'False', 'CommandFailed', text));
    await lab.api.patchStatus('LocalVolume', 'ci-data', { conditions });
    await lab.api.patchStatus('LocalNode', 'a', { agentVersion: text });
    await scene.addRecord('ci-odd', 'Retained', undefined, { formerOwner: { name: text, uid: 'odd' } });

    const lines = [
      'status',
      'explain pvc/odd -n ci',
      'doctor',
      'leaks',
      'leaks purge --all --dry-run',
      'drain a --dry-run',
    ];
    for (const line of lines) {
      for (const format of ['', '-o json', '-o yaml']) {
        const { stdout, stderr } = await run(`${line} ${format}`);
        expect(stdout + stderr, `${line} ${format}`).not.to.match(/[^\P{Cc}\n]|\u202e/u);
        expect(stdout, `${line} ${format}`).to.contain(shown);
      }
    }
    for (const format of ['json', 'yaml'])
      expect(parse((await run(`explain pvc/odd -n ci -o ${format}`)).stdout).chains[0].links[1].name).to.equal(text);

    const [plan, error, coloured] = await Promise.all([
      cli.refused(['leaks', 'purge', 'ci-odd']),
      cli.refused(['move', 'pvc/data', '-n', 'ci', '--yes']),
      cli.inTerminal('kubectl localvolume explain pvc/odd -n ci'),
    ]);
    for (const output of [plan, error]) expect(output).to.contain(shown).and.not.contain('\x1b');
    expect(coloured.stdout).to.contain('\x1b[31mBROKEN').and.contain(shown).and.not.contain('\x1b]');
  });

  it('names the reader for which the kubelet has mounted a volume read-only', async () => {
    const addPod = async (name, readOnly, startTime) => {
      const containers = [{ name: 'main', image: 'none', volumeMounts: [{ name: 'data', mountPath: '/data' }] }];
      const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data', readOnly } }];
      await lab.api.create('Pod', name, {
        metadata: { namespace: 'prod' },
        spec: { nodeName: 'a', containers, volumes },
      });
      await lab.api.patchStatus('Pod', name, { phase: 'Running', startTime }, { namespace: 'prod' });
    };
    const finding = async (target) =>
      JSON.parse((await run(`explain ${target} -n prod -o json`)).stdout).chains[0].fault;
    await addPod('report', true, '2030-01-01T00:01:00Z');
    await addPod('db', false, '2030-01-01T00:02:00Z');
    for (const target of ['pod/db', 'pvc/data']) {
      const { reason, message } = await finding(target);
      expect([reason, message.split(',')[0]]).to.deep.equal(['MountedReadOnly', 'Pod prod/report was there first']);
    }
    expect(await finding('pod/report')).to.equal(undefined);
    await addPod('earlier', false, '2030-01-01T00:00:00Z');
    expect(await finding('pod/db')).to.equal(undefined);
  });

  it('lists what a move has left behind under its claim, also from a record that does not name that', async () => {
    const { uid } = (await lab.api.get('LocalVolume', 'prod-data')).metadata;
    const successor = { name: 'other', uid: 'gone', volumeID: 'vg:new', claim: { namespace: 'prod', name: 'wal' } };
    await scene.addRecord('moved-1', 'Moved', undefined, { formerOwner: { name: 'prod-data', uid } });
    await scene.addRecord('moved-2', 'Moved', undefined, { successor });
    expect((await run('undelete -n prod')).stdout)
      .to.match(/^prod +pvc\/data \(before its move\) .* moved-1$/m)
      .and.match(/^prod +pvc\/wal \(before its move\) .* moved-2$/m);
    expect((await run('leaks purge --deleted -n ci --dry-run')).stdout).not.to.contain('moved-');
  });

  it('purges by a filter nothing that is kept on purpose or may be a last copy, and tells the copies apart', async () => {
    await scene.addNamespace('copies');
    const claim = { namespace: 'copies', name: 'data' };
    const successor = { name: 'moved', uid: 'gone', volumeID: 'vg:copies-newer', claim };
    await scene.addRecord('copies-older', 'Moved', undefined, { successor });
    await scene.addRecord('copies-newer', 'NodeRemoved', claim);
    await scene.addRecord('copies-held', 'Deleted', { ...claim, name: 'audit' });
    const verdict = (status, reason) =>
      lab.api.patchStatus('LeakedVolume', 'copies-older', { conditions: [conditionOf('Superseded', status, reason)] });
    const purge = (line) => run(`leaks purge ${line} -n copies --dry-run`);

    await verdict('Unknown', 'NewerCopyUnproven');
    const { leaks, outcome } = JSON.parse((await purge('--deleted -o json')).stdout);
    expect(leaks).to.eql([]);
    expect(outcome)
      .to.match(/copies-held was left, as it has had its purge called off/)
      .and.match(/copies-older was left/);
    expect((await purge('copies-older')).all).to.match(
      /claim copies\/data, as it was before its move.*may be the last copy/s,
    );
    await verdict('True', 'NewerCopyWhole');
    expect(JSON.parse((await purge('--deleted -o json')).stdout).leaks).to.eql(['copies-older']);

    await verdict('True', 'NewerCopyReturned');
    expect((await purge('pvc/data')).error).to.contain('has several records');
    expect((await purge('--all')).all).to.contain('copies-newer has newer data than copies-older, which stays');
    await scene.addVolume('copies', 'data');
    expect((await run('explain pvc/data -n copies')).stdout)
      .to.contain('recover copies-newer')
      .and.not.contain('recover copies-older');
  });

  it("gives up a pod's claims together, and never goes back to the kept source of only one", async () => {
    await scene.addNamespace('paired');
    for (const name of ['data', 'wal']) await scene.addVolume('paired', name, { nodeName: 'dead' });
    await lab.api.create('Pod', 'db', {
      metadata: { namespace: 'paired' },
      spec: podSpec(['data', 'wal'], { nodeName: 'dead' }),
    });
    expect((await run('explain pvc/wal -n paired')).stdout).to.contain('abandon pod/db -n paired');
    expect((await run('abandon pvc/data -n paired --dry-run')).all).to.contain('also uses pvc/wal');
    const { error, writes } = await run('abandon pvc/data -n paired --use-kept-source --yes');
    expect(error).to.match(/two different times.*pvc\/wal/);
    expect(writes).to.eql([]);
    expect((await run('abandon pod/db -n paired --dry-run')).all)
      .to.contain('Delete claim paired/wal')
      .and.not.contain('also uses');
  });

  it('shows lost data first, and each cause once', async () => {
    const silent = Array.from({ length: 26 }, (_, index) => `silent-${index}`);
    await Promise.all([...silent, 'holed'].map((name) => scene.addNode(name, true)));
    await Promise.all(silent.map((name) => lab.api.delete('Lease', `agent-${name}`)));
    const message = 'Disk X is missing.';
    const disk = { name: 'X', uuid: 'X', state: 'Missing', size: '10Gi', used: '1843Mi' };
    const report = {
      health: 'Degraded',
      message,
      location: 'vg',
      size: '10Gi',
      free: '0',
      group: { disks: [], members: [disk] },
    };
    await lab.api.patchStatus('LocalNode', 'holed', {
      pools: ['default', 'other'].map((name) => ({ name, ...report })),
    });
    await lab.api.patchStatus('LocalPool', 'default', {
      conditions: [conditionOf('Ready', 'True', 'Degraded', message)],
    });
    await scene.addNamespace('shop');
    await scene.addVolume('shop', 'orders', { nodeName: 'holed' });
    const conditions = [conditionOf('Ready', 'False', 'DiskUnavailable', message)];
    await lab.api.patchStatus('LocalVolume', 'shop-orders', { phase: 'Lost', conditions });

    const { stdout } = await run('status');
    expect(stdout).to.match(/^holed +default +Degraded +█{4}░{16} +17% /m);
    expect(stdout).to.match(
      /Needs attention:\n +node\/holed: PoolDegraded\n.*X is missing.\n +Also DiskUnavailable \(Lost\): claim shop\/orders\n/,
    );
    expect(stdout.match(/X is missing|^ +node\/silent-\d+: AgentSilent/gm), stdout).to.have.length(2);
    expect(stdout)
      .to.match(/Also AgentSilent: node\/silent-[^:]* and\s+15\s+more/)
      .and.not.contain('which -o yaml lists');
    const { attention } = JSON.parse((await run('status -o json')).stdout);
    expect(attention[0]).to.include({ claim: 'shop/orders', severity: 'DataUnavailable', cause: 'vg on node holed' });
  });

  it('has a rate refused that lacks its unit, and leaves one alone that is inherited', async () => {
    const answer = (request: Promise<unknown>) => request.then(() => 'accepted', String);
    const volume = (rate, more = {}) => ({
      spec: { nodeName: 'a', size: '1Gi', publish: 'CSI', ioLimits: { writeBytesPerSecond: rate }, ...more },
    });
    for (const rate of ['100m', '100', 100]) {
      const spec = { volumeNames: ['ci-data'], bytesPerSecond: rate };
      expect(await answer(lab.api.create('LocalMove', 'slow', { spec }))).to.contain('write 100Mi');
      expect(await answer(lab.api.create('LocalVolume', 'slow', volume(rate)))).to.contain('write 100Mi');
    }
    await lab.api.create('LocalVolume', 'slow', volume('100m', { volumeID: 'vg:slow' }));
    const change = (spec) => answer(lab.api.patch('LocalVolume', 'slow', { spec }));
    expect(await change({ size: '2Gi' })).to.equal('accepted');
    expect(await change({ ioLimits: { readBytesPerSecond: 100 } })).to.contain('write 100Mi');
    expect(await change({ ioLimits: { writeBytesPerSecond: '100Mi' } })).to.equal('accepted');
  });
});
