import type * as k8s from '@kubernetes/client-node';
import { Label } from '../../api/names.ts';
import { jobs, pods, type Job, type KubeObject, type Pod, type Wire } from '../../kube/types.ts';
import type { Role } from '../../runtime/role.ts';

/** How the Jobs of backups and restores are made. The chart's admission policy allows no other image. */
export interface JobSettings {
  image: string;
  pullPolicy: string;
  resources: Wire<k8s.V1ResourceRequirements>;
  /** For how long a Job may fail to start, or its store to answer. */
  patienceMs: number;
  /** The most backups, and the most Jobs of one restore, that are at work on a node. */
  perNode: number;
}

/** Our Jobs and their pods. Without `settings` the controller may not read them, and these caches stay empty. */
export function createJobView(role: Role, settings: JobSettings | undefined) {
  const never = new Promise(() => undefined);
  const options = { labelSelector: Label.jobOf, whenWanted: settings ? undefined : never };
  const jobCache = role.cache(jobs, { ...options, trim: (job): Job => ({ ...job, spec: undefined }) });
  const podCache = role.cache(pods, {
    ...options,
    trim: (pod): Pod => ({ ...pod, spec: { containers: [], nodeName: pod.spec.nodeName } }),
  });
  const ownerUID = ({ metadata }: KubeObject) => `${metadata.namespace ?? ''}/${metadata.labels?.[Label.jobOf] ?? ''}`;
  const [jobsByOwner, podsByOwner] = [jobCache.index(ownerUID), podCache.index(ownerUID)];
  const keyOfOwner = ({ namespace = '', uid }: { namespace?: string; uid: string }) => `${namespace}/${uid}`;
  return {
    jobs: jobCache,
    pods: podCache,
    jobsOf: (owner: Parameters<typeof keyOfOwner>[0]) => jobsByOwner(keyOfOwner(owner)),
    podsOf: (owner: Parameters<typeof keyOfOwner>[0]) => podsByOwner(keyOfOwner(owner)),
    /** Calls `handler` with the namespace of each Job or pod that has changed. */
    onChange(handler: (namespace: string) => void): void {
      for (const cache of [jobCache, podCache]) cache.onChange(({ metadata }) => handler(metadata.namespace ?? ''));
    },
  };
}
