// The package's index would bring every generated API class into the bundle.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { existsSync } from 'node:fs';
import { messageOf } from './errors.ts';

export type { KubeConfig };

const SERVICE_ACCOUNT_TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token';
/** What the library makes up when it finds no configuration at all. */
const LIBRARY_FALLBACK = 'http://localhost:8080';

/** The named file, else the pod's service account, else kubectl's usual places. */
export function loadKubeConfig({ kubeconfig, context }: { kubeconfig?: string; context?: string }): KubeConfig {
  const config = new KubeConfig();
  try {
    if (kubeconfig) config.loadFromFile(kubeconfig);
    else if (process.env.KUBERNETES_SERVICE_HOST && existsSync(SERVICE_ACCOUNT_TOKEN)) config.loadFromCluster();
    else config.loadFromDefault();
  } catch (error) {
    throw new Error(`cannot read the kubeconfig: ${messageOf(error)}`, { cause: error });
  }
  if (context) {
    if (!config.getContextObject(context)) throw new Error(`the kubeconfig has no context "${context}"`);
    config.setCurrentContext(context);
  }
  const server = config.getCurrentCluster()?.server;
  if (!server || (!kubeconfig && server === LIBRARY_FALLBACK)) {
    throw new Error('no cluster is configured: pass --kubeconfig with a current context, or set KUBECONFIG');
  }
  return config;
}
