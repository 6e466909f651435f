// Whom a backup's Job runs as. It follows the claims' own pod, so that it can read what that has written, and passes
// every Pod Security level that the pod passes.
import type { JobUser } from '../../api/local-backup.ts';
import type { Pod } from '../../kube/types.ts';

export const ROOT: JobUser = { runAsNonRoot: false };

export function userOfPod({ spec, status }: Pod, claimNames: string[]): JobUser {
  const { fsGroup, supplementalGroups, ...shared } = spec.securityContext ?? {};
  const volumeNames = (spec.volumes ?? [])
    .filter(({ persistentVolumeClaim }) => claimNames.includes(persistentVolumeClaim?.claimName ?? ''))
    .map(({ name }) => name);
  const containers = [...spec.containers, ...(spec.initContainers ?? [])].map((container) => ({
    name: container.name,
    settings: { ...shared, ...container.securityContext },
    hasClaim: [...(container.volumeMounts ?? []), ...(container.volumeDevices ?? [])].some(({ name }) =>
      volumeNames.includes(name),
    ),
  }));
  const [first] = [...containers.filter(({ hasClaim }) => hasClaim), ...containers];
  const { runAsUser, runAsGroup, seLinuxOptions } = first?.settings ?? {};
  const seLinuxLevel = seLinuxOptions?.level;
  const mayBeRoot = containers.some(({ settings: { runAsNonRoot, runAsUser } }) => !runAsNonRoot && !runAsUser);
  if (mayBeRoot) return { ...ROOT, seLinuxLevel };
  const { uid, gid } = runningUser(status, first?.name);
  return {
    ...{ runAsNonRoot: true, fsGroup, supplementalGroups: supplementalGroups?.slice(0, 64), seLinuxLevel },
    runAsUser: runAsUser ?? uid,
    runAsGroup: runAsGroup ?? gid,
  };
}

/** Where the image names the user, only the container runtime knows it, and not every runtime tells. */
function runningUser(status: Pod['status'], containerName: string | undefined): { uid?: number; gid?: number } {
  const all = [...(status?.containerStatuses ?? []), ...(status?.initContainerStatuses ?? [])];
  return all.find(({ name }) => name === containerName)?.user?.linux ?? {};
}

/** Applies the `runAsUser` of a backup or a restore. */
export function asUser(user: JobUser, runAsUser: number | undefined): JobUser {
  return runAsUser === undefined ? user : { ...user, runAsNonRoot: runAsUser !== 0, runAsUser };
}
