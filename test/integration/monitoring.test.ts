import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { csiClient } from '../lab/csi.ts';
import { objectsOf } from '../lab/objects.ts';
import { repository } from '../lab/process.ts';
import type { Program } from '../lab/program.ts';
import { eventually, Gi, Mi, useLab } from '../lab/use-lab.ts';

const read = (path) => readFileSync(join(repository, path), 'utf8');
const dashboard = JSON.parse(read('config/grafana/dashboard.json'));
const queries = dashboard.panels.flatMap(({ title, targets = [] }) => targets.map(({ expr }) => ({ title, expr })));
const fillIn = (expr, node = '.*') =>
  expr.replaceAll('$node', node).replaceAll('$pool', '.*').replaceAll('$__rate_interval', '1m');

/** A thin pool or an LV has no figures until it is active, and the lab activates nothing. `make e2e` runs these. */
const NEEDS_DEVICE_MAPPER = [
  ...['Largest claims', 'Fullest claims', 'Claims in thin pools', 'Thin pools booked'],
  ...['Thin data used', 'Thin metadata used'],
];

describe('monitoring, with a real Prometheus', () => {
  const electing = { leaderElect: true, flags: ['--lease-duration', '6s'] };
  const lab = useLab({ nodes: ['a', 'b'], controller: electing, pool: true, per: 'suite' });
  const { createVolume, readyVolume, boundVolume, untilReason, untilGone } = objectsOf(lab);
  let prometheus: Awaited<ReturnType<typeof lab.startPrometheus>>;
  let standby: Program;
  let agentMetrics, controllerMetrics;

  const series = async (expression) => (await prometheus.query(expression)).map(({ labels }) => labels);
  const panel = async (title, node?: string) => {
    const { expr } = queries.find((query) => query.title === title);
    return (await prometheus.query(fillIn(expr, node))).map(({ value }) => value);
  };
  const served = ({ text }) => [...text.matchAll(/^# TYPE (\w+) (\w+)/gm)].map(([, name, type]) => ({ name, type }));

  async function untilLeakFires() {
    await eventually(async () => expect(await series('localvolume_leaked_volumes')).to.have.length(3));
    return eventually(
      async () => {
        const alerts = await prometheus.alerts('LocalVolumeLeaked');
        expect(alerts.map(({ state }) => state)).to.deep.equal(['firing']);
        return alerts[0];
      },
      { timeout: 40_000, interval: 250 },
    );
  }

  before('a node dies with three volumes, and another has a kept, a waiting and a blocked one', async () => {
    await lab.addPool('other');
    const socket = `${lab.directory}/csi.sock`;
    await lab.node('a').agent.restart({ flags: ['--csi-endpoint', socket, '--kubelet-root', `${lab.directory}/k`] });
    await csiClient(`unix:${socket}`).call('Probe');
    await lab.addPool('scratch', { lvm: { volumeGroup: 'data' }, ephemeral: true });
    await Promise.all([
      readyVolume('delayed', { size: '8Mi' }, { annotations: { 'localvolume.io/deletion-delay': '1h' } }),
      readyVolume('leaked', { nodeName: 'b' }),
      readyVolume('known', { nodeName: 'b', poolName: 'other' }),
      boundVolume('orphaned', { nodeName: 'b' }),
      readyVolume('kept', { deletionPolicy: 'Retain' }),
      boundVolume('blocked'),
      createVolume('waiting', { size: '1Ti' }),
    ]);
    standby = await lab.startController(electing);
    prometheus = await lab.startPrometheus();
    await lab.node('b').vanish();
    await Promise.all(
      ['leaked', 'known', 'kept', 'delayed', 'blocked'].map((name) => lab.api.delete('LocalVolume', name)),
    );
    await Promise.all(['leaked', 'known', 'kept', 'delayed'].map((name) => untilGone('LocalVolume', name)));
    const known = (await lab.api.list('LeakedVolume')).find(({ spec }) => spec.poolName === 'other');
    await lab.kubectl(['annotate', 'leakedvolume', known.metadata.name, 'localvolume.io/acknowledged=on its way back']);
    await untilReason('waiting', 'NoRoom');
    [agentMetrics, controllerMetrics] = await Promise.all([lab.node('a').agent.metrics(), lab.controller.metrics()]);
  });

  it('serves exactly the metrics that the manual lists', () => {
    const rows = [...read('docs/reference/metrics.md').matchAll(/^\| `(localvolume_\w+)` *\| (\w+) *\|(.*?)\|/gm)];
    const ours = [agentMetrics, controllerMetrics]
      .flatMap(served)
      .filter(({ name }) => !/^localvolume_(process|nodejs)_/.test(name));
    expect(rows.map(([, name, type]) => `${name} ${type}`)).to.have.members([
      ...new Set(ours.map(({ name, type }) => `${name} ${type}`)),
    ]);
    for (const [, name, , labels = ''] of rows) {
      const samples = [...agentMetrics.samples, ...controllerMetrics.samples];
      for (const sample of samples.filter((each) => [name, `${name}_count`].includes(each.name))) {
        expect(Object.keys(sample.labels), name).to.have.members(labels.match(/\w+/g) ?? []);
      }
    }
  });

  it('names only served metrics in its rules and its dashboard', () => {
    const names = [agentMetrics, controllerMetrics].flatMap(served).map(({ name }) => name);
    const texts = [read('config/prometheus/rules.yaml'), ...queries.map(({ expr }) => expr)];
    const used = texts.join().match(/localvolume_\w+/g) ?? [];
    expect(used).to.include('localvolume_thin_data_used_bytes');
    expect(names).to.include.members(used.map((name) => name.replace(/_bucket$/, '')));
  });

  it('raises LocalVolumeLeaked for a real leak, and not for a retained or an acknowledged one', async () => {
    const alert = await untilLeakFires();
    expect(alert.labels).to.deep.equal({
      alertname: 'LocalVolumeLeaked',
      severity: 'warning',
      node: 'b',
      pool: 'default',
      reason: 'NodeRemoved',
    });
    expect(alert.annotations.description).to.contain('Pool default on node b has 1 leaked volume(s)');
    const [orphaned] = await prometheus.alerts('LocalVolumeOrphaned');
    expect(orphaned).to.nested.include({ state: 'pending', 'labels.severity': 'critical', 'labels.node': 'b' });
    for (const { name, health, lastError } of await prometheus.rules()) expect(health, name + lastError).to.equal('ok');
  });

  it('answers every dashboard query with data, apart from those on thin pools', async () => {
    await untilLeakFires();
    await eventually(async () => {
      const empty: string[] = [];
      for (const { title, expr } of queries) {
        const result = await prometheus.query(fillIn(expr));
        if (!result.some(({ value }) => Number.isFinite(value))) empty.push(title);
      }
      expect(empty).to.deep.equal(NEEDS_DEVICE_MAPPER);
    });
    const choices = { node: ['a', 'b'], pool: ['default', 'other', 'scratch'] };
    for (const { name, query } of dashboard.templating.list.filter(({ type }) => type === 'query')) {
      const [, selector, label = ''] = /^label_values\((.*), (\w+)\)$/.exec(query) ?? [];
      expect([...new Set((await series(selector)).map((labels) => labels[label]))]).to.have.members(choices[name]);
    }
  });

  it('shows the true figures, for all nodes or for one', async () => {
    await untilLeakFires();
    for (const title of ['Leading controllers', 'Unattended leaks', 'Unavailable bound volumes']) {
      expect(await panel(title), title).to.deep.equal([1]);
    }
    expect(await panel('Unattended leaks', 'a')).to.deep.equal([0]);
    expect(await panel('Leaked space', 'a')).to.deep.equal([100 * Mi]);
    expect(await panel('Space held by deleted volumes')).to.deep.equal([8 * Mi]);
    expect(await panel('Capacity')).to.deep.equal([10 * Gi, 10 * Gi, 10 * Gi]);
    expect(await panel('Least free space')).to.include(1 - (208 * Mi) / (10 * Gi));
    // The threshold of LocalVolumeGroupMetadataFilling counts on this.
    for (const share of await panel('Volume group metadata free')) expect(share).to.be.within(0.45, 0.5);
  });

  it('keeps the alert firing while the leader dies and another takes over', async () => {
    const before = await untilLeakFires();
    await lab.controller.kill();
    await eventually(async () => expect(await prometheus.alerts('LocalVolumeControllerSilent')).to.have.length(1));
    expect(await series('localvolume_unattended_leaks')).to.deep.equal([]);
    await eventually(async () => expect(await prometheus.alerts('LocalVolumeControllerSilent')).to.have.length(0));
    expect((await series('localvolume_unattended_leaks')).map(({ instance }) => instance)).to.eql([standby.address]);
    const [after] = await prometheus.alerts('LocalVolumeLeaked');
    expect(after).to.include({ state: 'firing', activeAt: before.activeAt });
  });

  it('drops each series, and each alert, when its subject goes', async () => {
    await untilLeakFires();
    const about = (matchers) => series(`{__name__=~".*localvolume_.+", ${matchers}}`);
    expect(await series('localvolume_agent_up{node="b"}')).to.deep.equal([]);
    await lab.node('b').comeBack();
    const registry = csiClient(`unix:${lab.directory}/k/plugins_registry/localvolume.io-reg.sock`);
    await Promise.all([
      registry.call('NotifyRegistrationStatus', { pluginRegistered: true }),
      lab.api.delete('LocalPool', 'scratch'),
      lab.api.delete('LocalVolume', 'waiting'),
      lab.api.delete('PersistentVolumeClaim', 'blocked'),
    ]);
    await eventually(async () => {
      expect(await about('pool="scratch"')).to.deep.equal([]);
      expect(await about('reason="NodeRemoved"')).to.deep.equal([]);
      expect(await about('__name__=~".*_(oldest|unavailable)_.*"')).to.deep.equal([]);
      expect(await prometheus.alerts()).to.deep.equal([]);
    });
    expect(await about('reason="Retained"')).to.have.length(2);
  });
});

describe('what the alerts leave out', () => {
  const lab = useLab({ nodes: ['a'], controller: { flags: ['--node-grace', '1h'] }, pool: true, per: 'suite' });
  const { readyVolume, boundVolume, onlyLeak, untilPhase, untilGone } = objectsOf(lab);
  const untilMetric = (name, labels, value) =>
    eventually(async () =>
      expect((await lab.controller.metrics()).value(`localvolume_${name}`, labels)).to.equal(value),
    );

  it('retention, but not a purge that is held up', async () => {
    await readyVolume('kept', { deletionPolicy: 'Retain' });
    await lab.api.delete('LocalVolume', 'kept');
    // Until the volume is gone, its Retain overrides a Delete on its record.
    await untilGone('LocalVolume', 'kept');
    const { metadata } = await onlyLeak();
    await untilMetric('leaked_volumes', { reason: 'Retained' }, 1);
    await untilMetric('unattended_leaks', {}, undefined);
    await lab.api.patch('LocalPool', 'default', { spec: { holdDeletion: true } });
    await lab.api.patch('LeakedVolume', metadata.name, { spec: { deletionPolicy: 'Delete' } });
    await untilMetric('unattended_leaks', { reason: 'Retained' }, 1);
    await lab.api.patch('LocalPool', 'default', { spec: { holdDeletion: false } });
    await untilGone('LeakedVolume', metadata.name);
  });

  it('an ephemeral disk that died with its node, but not a volume that vanished from a live one', async () => {
    await lab.addPool('scratch', { lvm: { volumeGroup: 'data' }, ephemeral: true });
    const { status } = await boundVolume('cache', { poolName: 'scratch' });
    await lab.node('a').group.lvm('lvremove', '--yes', status.path.replace('/dev/', ''));
    await untilMetric('unavailable_volumes', { phase: 'Lost', bound: 'true', ephemeral: 'false' }, 1);
    await lab.node('a').group.replaceDisk();
    await untilMetric('unavailable_volumes', { phase: 'Lost', bound: 'true', ephemeral: 'true' }, 1);
    await lab.node('a').vanish();
    await untilPhase('cache', 'Orphaned');
    await untilMetric('unavailable_volumes', { phase: 'Orphaned', bound: 'true', ephemeral: 'true' }, 1);
  });
});
