import { rejects } from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse, stringify } from 'yaml';
import { parseManifests } from '../lab/installation.ts';
import { repository, run, temporaryDirectory } from '../lab/process.ts';

const read = (path) => readFileSync(join(repository, path), 'utf8');
const { groups } = parse(read('config/prometheus/rules.yaml'));
const alertsOf = (ruleGroups) => ruleGroups.flatMap(({ rules }) => rules).filter(({ alert }) => alert);
const alerts = alertsOf(groups);
const alertNames = [...new Set<string>(alerts.map(({ alert }) => alert))];

async function promtool(args: string[], content: object) {
  const directory = temporaryDirectory('promtool');
  writeFileSync(join(directory.path, 'input.yaml'), stringify(content));
  try {
    return await run('promtool', [...args, 'input.yaml'], { cwd: directory.path });
  } finally {
    directory.remove();
  }
}

describe('the alert rules', function () {
  this.timeout(30_000);
  const ruleFile = join(repository, 'config/prometheus/rules.yaml');

  it('pass the checks of promtool', () => promtool(['check', 'rules', '--lint-fatal'], { groups }));

  it('name no job, namespace or pod', () => {
    // A rule may keep the namespace of a claim or a Secret, but selects by none.
    for (const { expr } of groups.flatMap(({ rules }) => rules))
      expect(expr).not.to.match(/\b(job|pod)\b|\bnamespace *[=!]/);
  });

  it('are critical only for unavailable bound data, a filling thin pool and damaged backups', () => {
    for (const { alert, expr, labels } of alerts) {
      const isCritical = /bound="true"|_thin_\w+_used_|reason="RepositoryDamaged"/.test(expr);
      expect(labels.severity, alert).to.equal(isCritical ? 'critical' : 'warning');
    }
  });

  it('each link to a runbook that has a command, and are listed in the manual', () => {
    const runbooks = read('docs/runbooks.md').split(/^## /m);
    expect(runbooks.flatMap((text) => /^LocalVolume\w+/.exec(text) ?? [])).to.deep.equal(alertNames);
    for (const { alert, annotations, labels } of alerts) {
      expect(annotations.runbook_url).to.equal(`docs/runbooks.md#${alert.toLowerCase()}`);
      expect(runbooks.find((text) => text.startsWith(`${alert}\n`))).to.contain('```sh');
      expect(read('docs/reference/alerts.md')).to.match(new RegExp(`^\\| \\[${alert}\\].*${labels.severity}`, 'm'));
    }
  });

  const { tests } = parse(read('config/prometheus/rules.test.yaml'));

  it('each have a case that fires, for each severity, and one that stays quiet', () => {
    for (const { alert, labels } of alerts) {
      const checks = tests.flatMap((test) => test.alert_rule_test ?? []).filter((check) => check.alertname === alert);
      const severities = checks.flatMap((check) => check.exp_alerts ?? []).map((fired) => fired.exp_labels.severity);
      expect(severities, alert).to.include(labels.severity);
      expect(
        checks.filter((check) => check.exp_alerts.length === 0),
        alert,
      ).not.to.have.length(0);
    }
  });

  for (const test of tests) {
    it(test.name, () => promtool(['test', 'rules'], { rule_files: [ruleFile], tests: [test] }));
  }
});

describe("the chart's monitoring", function () {
  this.timeout(30_000);
  const on = { enabled: true };
  const ofKind = (objects, kind) => objects.filter((object) => object.kind === kind);

  async function render(monitoring) {
    const command = ['template', 'config/chart', '--namespace=storage', '--kube-version=1.32.0', '--values=-'];
    const input = JSON.stringify({ monitoring, crds: { install: false } });
    return parseManifests(await run('helm', command, { input, cwd: repository }));
  }
  const ruleWith = async (options) => ofKind(await render({ rules: { ...on, ...options } }), 'PrometheusRule')[0];

  it('is off by default', async () => {
    const kinds = (await render({})).map(({ kind }) => kind);
    expect(kinds).to.include('Deployment');
    for (const kind of ['PrometheusRule', 'PodMonitor', 'ConfigMap']) expect(kinds).not.to.include(kind);
  });

  it("holds the plain rule file's rules, with Prometheus's templates untouched", async () => {
    expect((await ruleWith({})).spec).to.deep.equal({ groups });
  });

  it('prefixes runbook links, adds labels and leaves out disabled alerts', async () => {
    const { metadata, spec } = await ruleWith({
      labels: { release: 'metrics' },
      runbookPrefix: 'https://example.com/manual/',
      alertLabels: { team: 'storage', severity: 'ignored' },
      disabled: ['LocalVolumeLost'],
    });
    expect(metadata.labels).to.include({ release: 'metrics', 'app.kubernetes.io/name': 'localvolume' });
    const kept = alerts.filter(({ alert }) => alert !== 'LocalVolumeLost');
    expect(alertsOf(spec.groups)).to.deep.equal(
      kept.map(({ labels, annotations, ...rule }) => ({
        ...rule,
        labels: { ...labels, team: 'storage' },
        annotations: { ...annotations, runbook_url: `https://example.com/manual/${annotations.runbook_url}` },
      })),
    );
    await promtool(['check', 'rules'], spec);
  });

  it('refuses to disable an alert that does not exist', () =>
    rejects(ruleWith({ disabled: ['LocalVolumeLeak'] }), /no alert LocalVolumeLeak; the alerts are LocalVolumeLeaked/));

  it('refuses a misspelt value', () => rejects(render({ podMonitor: on }), /podMonitor/));

  it("has a PodMonitor for each role's pods and port", async () => {
    const objects = await render({ podMonitors: { ...on, interval: '15s', labels: { release: 'metrics' } } });
    const monitors = ofKind(objects, 'PodMonitor');
    expect(monitors).to.have.length(2);
    for (const workload of [...ofKind(objects, 'Deployment'), ...ofKind(objects, 'DaemonSet')]) {
      const { metadata, spec } = monitors.find((monitor) => monitor.metadata.name === workload.metadata.name);
      const pod = workload.spec.template;
      expect(metadata).to.nested.include({ namespace: 'storage', 'labels.release': 'metrics' });
      expect(spec.selector.matchLabels).to.deep.equal(pod.metadata.labels);
      const port = pod.spec.containers[0].ports[0].name;
      expect(spec.podMetricsEndpoints).to.deep.equal([{ port, honorLabels: true, interval: '15s' }]);
    }
  });

  it("holds the dashboard where Grafana's sidecar looks for it", async () => {
    const [{ metadata, data }] = ofKind(await render({ dashboard: { ...on, namespace: 'grafana' } }), 'ConfigMap');
    expect(metadata).to.nested.include({ namespace: 'grafana', 'labels.grafana_dashboard': '1' });
    expect(data).to.deep.equal({ 'localvolume.json': read('config/grafana/dashboard.json') });
  });
});
