import { asUser, ROOT, userOfPod } from '../../src/controller/backup/user.ts';
import type { Json } from '../lab/api.ts';
import { table } from './table.ts';

/** As it is stored, without the fields that are undefined. */
const stored = (value: object) => JSON.parse(JSON.stringify(value));
const container = (name: string, securityContext?: object, volume?: string) => ({
  ...{ name, securityContext },
  volumeMounts: volume && [{ name: volume }],
});
const user = (runAsUser: number, rest = {}) => ({ runAsNonRoot: true, runAsUser, ...rest });

describe("whom a backup's Job runs as", () => {
  const volumes = [
    { name: 'store', persistentVolumeClaim: { claimName: 'data' } },
    { name: 'other', persistentVolumeClaim: { claimName: 'logs' } },
    { name: 'data', emptyDir: {} },
  ];
  const decide = ({ status, ...spec }: Json) => stored(userOfPod({ spec, status } as Json, ['data']));
  const db = (securityContext?: object) => container('db', securityContext, 'store');
  const running = (name: string, uid: number) => ({ name, user: { linux: { uid, gid: uid + 1 } } });
  const status = { containerStatuses: [running('proxy', 10), running('db', 70)] };
  const groups = { runAsGroup: 2, fsGroup: 3, supplementalGroups: [4, 5] };
  const many = Array.from({ length: 70 }, (_, index) => index);
  const level = { seLinuxOptions: { level: 's0:c1,c2' } };

  table(decide, { volumes, containers: [db()], securityContext: { runAsUser: 999 } }, [
    ["the pod's user", {}, user(999)],
    ['with its groups', { securityContext: { runAsUser: 1, ...groups } }, user(1, groups)],
    [
      'with no more groups than a status holds',
      { securityContext: { runAsUser: 1, supplementalGroups: many } },
      user(1, { supplementalGroups: many.slice(0, 64) }),
    ],
    ["the container's user before the pod's", { containers: [db({ runAsUser: 70 })] }, user(70)],
    [
      'that of the container that mounts the claim',
      { containers: [container('a', { runAsUser: 1 }, 'other'), container('b', { runAsUser: 2 }, 'data'), db()] },
      user(999),
    ],
    [
      'that of the container that has it as a device',
      {
        containers: [container('proxy'), { ...container('db', { runAsUser: 70 }), volumeDevices: [{ name: 'store' }] }],
      },
      user(70),
    ],
    [
      "not an init container's, if another mounts it too",
      { initContainers: [container('init', { runAsUser: 1 }, 'store')] },
      user(999),
    ],
    [
      "an init container's, if no other does",
      { containers: [container('proxy')], initContainers: [db({ runAsUser: 70 })] },
      user(70),
    ],
    [
      "the first container's, if none does",
      { containers: [container('a', { runAsUser: 1 }), container('b')] },
      user(1),
    ],
    ['root, if the pod says nothing', { securityContext: undefined }, ROOT],
    ['root, if it names only a group', { securityContext: { fsGroup: 3 } }, ROOT],
    ['root, if the container overrides the pod with it', { containers: [db({ runAsUser: 0 })] }, ROOT],
    ['root, if an init container is', { initContainers: [container('chown', { runAsUser: 0 })] }, ROOT],
    [
      'root, if a sidecar may be',
      { securityContext: {}, containers: [db({ runAsUser: 70 }), container('proxy')] },
      ROOT,
    ],
    [
      "the image's user, where the runtime tells",
      { securityContext: { runAsNonRoot: true }, status },
      user(70, { runAsGroup: 71 }),
    ],
    ['still not root, where it does not', { securityContext: { runAsNonRoot: true } }, { runAsNonRoot: true }],
    [
      "with the pod's SELinux level",
      { securityContext: { runAsUser: 1, ...level } },
      user(1, { seLinuxLevel: 's0:c1,c2' }),
    ],
    ['with that as root too', { securityContext: level }, { ...ROOT, seLinuxLevel: 's0:c1,c2' }],
  ]);

  describe('given runAsUser', () =>
    table(({ found, runAsUser }) => asUser(found, runAsUser), { found: user(999, groups) }, [
      ['the same without it', {}, user(999, groups)],
      ["that user, with the pod's groups", { runAsUser: 70 }, user(70, groups)],
      ['root for 0', { runAsUser: 0 }, { ...groups, runAsNonRoot: false, runAsUser: 0 }],
      ['that user in place of root', { found: ROOT, runAsUser: 70 }, user(70)],
    ]));
});
