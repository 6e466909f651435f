import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Json } from './api.ts';
import { freePort, repository, start, temporaryDirectory } from './process.ts';

export interface PrometheusOptions {
  /** Loopback HOST:PORT addresses, by job name. */
  targets: Record<string, string[]>;
  /** The project's own rules unless told. */
  ruleFile?: string;
}

/** A real Prometheus that scrapes and evaluates its rules every second. */
export async function startPrometheus({
  targets,
  ruleFile = join(repository, 'config/prometheus/rules.yaml'),
}: PrometheusOptions) {
  const directory = temporaryDirectory('prometheus');
  const address = `127.0.0.1:${await freePort()}`;
  const configFile = join(directory.path, 'prometheus.yaml');
  const config = {
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: [ruleFile],
    scrape_configs: Object.entries(targets).map(([job, list]) => ({
      job_name: job,
      static_configs: [{ targets: list }],
    })),
  };
  writeFileSync(configFile, JSON.stringify(config));
  const prometheus = start(
    'prometheus',
    [`--config.file=${configFile}`, `--storage.tsdb.path=${directory.path}/data`, `--web.listen-address=${address}`],
    { logFile: join(directory.path, 'prometheus.log') },
  );

  async function get(path: string): Promise<Json> {
    const response = await fetch(`http://${address}/api/v1/${path}`, { signal: AbortSignal.timeout(10_000) });
    if (!response.ok) throw new Error(`Prometheus answers ${path} with ${response.status}: ${await response.text()}`);
    return ((await response.json()) as Json).data;
  }

  await prometheus.until(() => get('query?query=1'));
  return {
    address,
    async query(expression: string): Promise<{ labels: Record<string, string>; value: number }[]> {
      const { result } = await get(`query?query=${encodeURIComponent(expression)}`);
      return result.map(({ metric, value }) => ({ labels: metric, value: Number(value[1]) }));
    },
    /** The pending and firing alerts, each with `labels`, `annotations` and `state`. */
    async alerts(name?: string): Promise<Json[]> {
      return (await get('alerts')).alerts.filter((alert) => !name || alert.labels.alertname === name);
    },
    /** The loaded rules, each with `name`, `health` and `lastError`. */
    async rules(): Promise<Json[]> {
      return (await get('rules')).groups.flatMap((group) => group.rules);
    },
    async stop() {
      await prometheus.kill();
      directory.remove();
    },
  };
}
