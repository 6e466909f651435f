import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { loadKubeConfig } from '../../kube/config.ts';
import { messageOf } from '../../kube/errors.ts';

/** Looks where kubectl does: the flag, KUBECONFIG, ~/.kube/config, and only then a pod's service account. */
export function loadUserConfig({ kubeconfig, context }: { kubeconfig?: string; context?: string }): KubeConfig {
  const listed = (process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  const candidates = listed.length > 0 ? listed : [join(homedir(), '.kube', 'config')];
  const files = kubeconfig ? [kubeconfig] : candidates.filter((file) => existsSync(file));
  if (files.length === 0) {
    if (listed.length > 0) throw new Error(`KUBECONFIG names no file that exists: ${listed.join(', ')}`);
    return loadKubeConfig({ context });
  }

  const config = merge(files.map(read));
  const name = context ?? config.getCurrentContext();
  if (!name) throw new Error('the kubeconfig has no current context: pass --context');
  if (!config.getContextObject(name)) throw new Error(`the kubeconfig has no context "${name}"`);
  config.setCurrentContext(name);
  if (!config.getCurrentCluster()?.server) throw new Error(`context "${name}" names a cluster that is not defined`);
  return config;
}

function read(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(file);
  } catch (error) {
    throw new Error(`cannot read the kubeconfig ${file}: ${messageOf(error)}`, { cause: error });
  }
  return config;
}

/**
 * Merges as kubectl does, where the first file to set something wins. The library's own merge takes the last file's
 * context, and could so act on another cluster.
 */
function merge(configs: KubeConfig[]): KubeConfig {
  const firstOfEach = <T extends { name: string }>(entries: T[]) =>
    entries.filter((entry) => entries.find(({ name }) => name === entry.name) === entry);
  const merged = new KubeConfig();
  merged.loadFromOptions({
    clusters: firstOfEach(configs.flatMap((config) => config.clusters)),
    users: firstOfEach(configs.flatMap((config) => config.users)),
    contexts: firstOfEach(configs.flatMap((config) => config.contexts)),
    currentContext: configs.map((config) => config.currentContext).find(Boolean) ?? '',
  });
  return merged;
}
