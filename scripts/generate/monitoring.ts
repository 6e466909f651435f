import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { format, resolveConfig } from 'prettier';
import { parse } from 'yaml';

interface Panel {
  title: string;
  description: string;
  type?: 'stat';
  width?: number;
  unit?: string;
  /** Colours by the value from which they apply. */
  thresholds?: { base: string } & Record<string, string>;
  /** Expressions by their legend. */
  queries: Record<string, string>;
}

interface Row {
  title: string;
  panels: Panel[];
}

const GRID_WIDTH = 24;
const datasource = { type: 'prometheus', uid: '${datasource}' };
const read = (path: string) => readFile(join(import.meta.dirname, '../..', path), 'utf8');

/** The chart gets copies as plain files, which Helm does not render, so that Prometheus's own `{{ }}` stay as they are. */
export async function monitoringFiles(): Promise<Record<string, string>> {
  const rows = parse(await read('config/grafana/panels.yaml')) as Row[];
  const style = await resolveConfig(import.meta.filename);
  const json = await format(JSON.stringify(dashboard(rows)), { ...style, parser: 'json' });
  const notice = '# Copied from config/prometheus/rules.yaml by make generate.\n';
  return {
    'config/grafana/dashboard.json': json,
    'config/chart/files/dashboard.json': json,
    'config/chart/files/rules.yaml': notice + (await read('config/prometheus/rules.yaml')),
  };
}

function dashboard(rows: Row[]) {
  return {
    uid: 'localvolume',
    title: 'LocalVolumes',
    description: 'Volumes, leaks and pools of localvolume-operator.',
    tags: ['kubernetes', 'storage'],
    schemaVersion: 39,
    graphTooltip: 1,
    time: { from: 'now-6h', to: 'now' },
    refresh: '1m',
    templating: {
      list: [
        { name: 'datasource', label: 'Data source', type: 'datasource', query: 'prometheus' },
        // A removed node has no agent, and is still named by its leaks and its Orphaned volumes.
        ...['node', 'pool'].map((label) =>
          variable(label, '{__name__=~"localvolume_(pool_present|leaked_volumes|unavailable_volumes)"}'),
        ),
      ],
    },
    panels: layOut(rows).map((panel, index) => ({ id: index + 1, ...panel })),
  };
}

function variable(name: string, selector: string) {
  const all = { multi: true, includeAll: true, allValue: '.*', current: { text: 'All', value: '$__all' } };
  return { name, type: 'query', datasource, query: `label_values(${selector}, ${name})`, refresh: 2, sort: 1, ...all };
}

function layOut(rows: Row[]): object[] {
  let [x, y, bottom] = [0, 0, 0];
  const place = (w: number, h: number) => {
    if (x + w > GRID_WIDTH) [x, y] = [0, bottom];
    bottom = Math.max(bottom, y + h);
    x += w;
    return { x: x - w, y, w, h };
  };
  return rows.flatMap(({ title, panels }) => [
    { type: 'row', title, collapsed: false, gridPos: place(GRID_WIDTH, 1) },
    ...panels.map((panel) => ({ ...expand(panel), gridPos: place(panel.width ?? 8, panel.type === 'stat' ? 4 : 8) })),
  ]);
}

function expand({ title, description, type, unit = 'short', thresholds, queries }: Panel) {
  const isStat = type === 'stat';
  const custom = thresholds && !isStat ? { thresholdsStyle: { mode: 'dashed' } } : undefined;
  return {
    type: type ?? 'timeseries',
    title,
    description,
    datasource,
    fieldConfig: { defaults: { unit, min: 0, custom, thresholds: thresholds && steps(thresholds) }, overrides: [] },
    options: isStat ? { colorMode: 'background', graphMode: 'none' } : { tooltip: { mode: 'multi', sort: 'desc' } },
    targets: Object.entries(queries).map(([legendFormat, expr], index) => ({
      refId: String.fromCharCode('A'.charCodeAt(0) + index),
      expr,
      legendFormat,
      instant: isStat,
      range: !isStat,
    })),
  };
}

function steps({ base, ...colours }: NonNullable<Panel['thresholds']>) {
  const above = Object.entries(colours).map(([value, color]) => ({ value: Number(value), color }));
  return { mode: 'absolute', steps: [{ value: null, color: base }, ...above.sort((a, b) => a.value - b.value)] };
}
