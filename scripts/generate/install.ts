import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { parse, stringify } from 'yaml';

const chart = join(import.meta.dirname, '../../config/chart');
const namespace = 'localvolume-system';

/** The files that are derived from the chart and the CRDs. Both records map a path in the repository to its content. */
export async function installFiles(crds: Record<string, string>): Promise<Record<string, string>> {
  return {
    'config/chart/templates/crds.yaml': crdTemplate(Object.values(crds)),
    'config/install.yaml': await plainManifest(),
  };
}

/** A template, because Helm never upgrades what is in a chart's own crds/ folder. */
function crdTemplate(crds: string[]): string {
  const documents = crds.map((text) => {
    const crd = parse(text) as { metadata: { annotations?: Record<string, string> } };
    crd.metadata.annotations = { ...crd.metadata.annotations, 'helm.sh/resource-policy': 'keep' };
    return `---\n${stringify(crd, { lineWidth: 0, version: '1.1' }).replaceAll('{{', '{{ "{{" }}')}`;
  });
  return `{{- /* Generated from crds/ by make generate. */}}\n{{- if .Values.crds.install }}\n${documents.join('')}{{- end }}\n`;
}

async function plainManifest(): Promise<string> {
  const flags = [`--namespace=${namespace}`, '--kube-version=1.32.0', '--set=crds.install=false'];
  const { stdout } = await promisify(execFile)('helm', ['template', 'localvolume', chart, ...flags]);
  const namespaceObject = {
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name: namespace, labels: { 'pod-security.kubernetes.io/enforce': 'privileged' } },
  };
  return [
    '# Generated from config/chart by make generate. Apply crds/ first.\n',
    '# The CRDs are not in this file, so that deleting what it holds leaves every volume in place.\n',
    stringify(namespaceObject),
    stdout.replaceAll(/^(# Source: .*)?\n/gm, ''),
  ].join('');
}
