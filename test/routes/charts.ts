import { expect } from 'chai';
import { cpSync, globSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { customKinds } from '../lab/installation.ts';
import { temporaryDirectory } from '../lab/process.ts';
import { chart, crds } from './cluster.ts';

/** Two pools and a class. With no replicas, `--wait` has no pod to wait for. */
export const values = (overcommitPercent: number, more = {}) => ({
  volumeGroup: 'data',
  pools: [{ name: 'thin', spec: { lvm: { volumeGroup: 'sparse', thin: { name: 'thin', overcommitPercent } } } }],
  storageClasses: [{ name: 'local' }],
  controller: { replicas: 0 },
  ...more,
});

/** A copy of the chart as a later release might have it: each CRD differs, in the name of its last column. */
export function laterChart() {
  const copy = temporaryDirectory('chart').path;
  cpSync(chart, copy, { recursive: true });
  for (const file of globSync([join(copy, 'templates/crds.yaml'), join(copy, 'charts/*/crds/*')])) {
    const text = readFileSync(file, 'utf8');
    writeFileSync(file, text.replaceAll('name: Age', 'name: Later').replaceAll('sha256:', 'later:'));
  }
  return copy;
}

export async function expectCrdsOf(release: 'this' | 'later') {
  const columns = (await crds()).map(({ spec }) => spec.versions[0].additionalPrinterColumns.at(-1).name);
  expect(columns).to.eql(Array(customKinds.length).fill(release === 'later' ? 'Later' : 'Age'));
}
