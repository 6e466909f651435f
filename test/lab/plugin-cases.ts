// How each command of the plugin is run in the scene of plugin-scene.ts, and what each of its own flags must do there.
// A unit test fails for a command or a flag that is missing here.

interface Case {
  /** Arguments with which it works. With -n ci, they name what belongs to that namespace. */
  args: string;
  /** Arguments that name something of the namespace prod, which -n ci must refuse. */
  foreign?: string[];
  /** It has nothing to do with namespaces, and must refuse -n. */
  clusterWide?: true;
  /**
   * For each flag: the flag as it is given, and a pattern that the output or a write matches either only with
   * it or only without it. A third entry replaces `args`.
   */
  flags?: Record<string, [given: string, effect: RegExp, args?: string]>;
}

const NO_WAIT: [string, RegExp] = ['--no-wait', /2\. /];
const SELECTION: Case['flags'] = {
  '--node': ['--node b', /ci-retained/, '--all'],
  '--pool': ['--pool other', /ci-retained/, '--all'],
  '--all': ['--all', /ci-retained/, ''],
};
const BARE_LV = 'archive --lv default/archive --node a';

export const CASES: Record<string, Case> = {
  status: { args: '' },
  top: { args: '', flags: { '--node': ['--node b', /ci\/data/], '--pool': ['--pool other', /ci\/data/] } },
  snapshots: { args: '' },
  explain: { args: 'pvc/data', foreign: ['prod-data', 'was-prod-retained'] },
  doctor: { args: '', clusterWide: true, flags: { '--node': ['--node a', /Node b/] } },
  'leaks list': {
    args: '',
    flags: { '--node': ['--node b', /ci-retained/], '--pool': ['--pool other', /ci-retained/] },
  },
  'leaks recover': {
    args: 'pvc/kept',
    foreign: ['prod-retained'],
    flags: {
      '--name': ['--name anew', /LocalVolume anew/],
      '--claim': ['--claim another', /ci\/another/],
      '--create-claim': ['--create-claim', /Create claim ci\/kept/],
      '--storage-class': ['--storage-class fast', /"storageClassName":"fast"/],
    },
  },
  'leaks purge': {
    args: '--all',
    foreign: ['prod-retained', 'ci-deleted prod-deleted', 'lvol/was-prod-retained'],
    flags: { ...SELECTION, '--deleted': ['--deleted', /ci-deleted/], '--snapshots': ['--snapshots', /ci-retained/] },
  },
  'leaks acknowledge': {
    args: '--all',
    foreign: ['prod-retained'],
    flags: {
      ...SELECTION,
      '--note': ['--note soon', /acknowledged":"soon"/],
      '--undo': ['--undo', /acknowledged":null/],
    },
  },
  undelete: {
    args: '--all',
    foreign: ['prod-deleted'],
    flags: {
      '--all': ['--all', /Undelete claim ci\/gone/, ''],
      '--replace': ['--replace', /witch claim ci\/data/, 'ci-earlier'],
    },
  },
  move: {
    args: 'pvc/data',
    foreign: ['prod-data'],
    flags: {
      '--to': ['--to b', /"nodeName":"b"/],
      '--pool': ['--pool other', /"poolName":"other"/],
      '--rate': ['--rate 5Mi', /"bytesPerSecond":"5Mi"/],
      '--switch-timeout': ['--switch-timeout 1h', /"switchTimeout":"60m"/],
      '--when-unused': ['--when-unused', /"cutover":"WhenUnused"/],
      '--no-wait': NO_WAIT,
    },
  },
  drain: {
    args: 'a',
    clusterWide: true,
    flags: { '--cancel': ['--cancel', /is not being evacuated/], '--no-wait': NO_WAIT },
  },
  'disks list': {
    args: '',
    clusterWide: true,
    flags: { '--node': ['--node a', /^b /m], '--pool': ['--pool other', /default-1/] },
  },
  'disks add': {
    args: 'a blank --pool other',
    clusterWide: true,
    flags: { '--pool': ['--pool other', /localpools\/other/, 'a blank'], '--no-wait': NO_WAIT },
  },
  'disks retire': {
    args: 'a other-1',
    clusterWide: true,
    flags: {
      '--pool': ['--pool default', /no volume group on node a has other-1/],
      '--cancel': ['--cancel', /Keep \S+other-1/],
      '--no-wait': NO_WAIT,
    },
  },
  convert: {
    args: 'pvc/data --to CSI',
    foreign: ['prod-data --to CSI'],
    flags: { '--to': ['--to CSI', /"publish":"CSI"/, 'pvc/data'], '--no-wait': NO_WAIT },
  },
  'point-key': { args: 'prod/old-key prod/new-key', clusterWide: true },
  snapshot: { args: 'pvc/data', flags: { '--name': ['--name cut', /"name":"cut-data"/] } },
  restore: {
    args: 'nightly',
    flags: {
      '--allow-different-times': ['--allow-different-times', /"allowDifferentTimes":true/],
      '--from-backup': ['--from-backup', /"backup":\{"secretName":"restic"/],
      '--secret': ['--secret other', /"secretName":"other"/, '--from-backup'],
      '--before': ['--before 2027-01-31T15:00+01:00', /"before":"2027-01-31T14:00:00Z"/, '--from-backup'],
      '--from-namespace': ['--from-namespace old', /"fromNamespace":"old"/, '--from-backup'],
      '--storage-class': ['--storage-class fast', /"storageClassName":"fast"/, '--from-backup'],
      '--run-as-user': ['--run-as-user 999', /"runAsUser":999/, '--from-backup'],
    },
  },
  backup: {
    args: 'pvc/data',
    flags: {
      '--secret': ['--secret other', /"secretName":"other"/],
      '--allow-live': ['--allow-live', /"allowLive":true/],
      '--run-as-user': ['--run-as-user 999', /"runAsUser":999/],
      '--no-wait': NO_WAIT,
    },
  },
  backups: { args: '', flags: { '--secret': ['--secret other --timeout 1s', /"secretName":"other"/] } },
  rebind: {
    args: '--all',
    foreign: ['prod-restored'],
    flags: {
      '--all': ['--all', /claimRef of ci-restored/, ''],
      '--create-claim': ['--create-claim', /Create claim ci\/new/, 'ci-restored pvc/new'],
    },
  },
  abandon: {
    args: 'pvc/stuck',
    foreign: ['prod-stuck'],
    flags: {
      '--note': ['--note burnt', /burnt/],
      '--use-kept-source': ['--use-kept-source', /no move has left a source/],
    },
  },
  import: {
    args: 'pvc/foreign',
    foreign: ['prod-foreign'],
    flags: {
      '--pool': ['--pool other', /has no LVM pool other/],
      '--lv': ['--lv default/archive', /Import the LV archive/, 'archive --node a --claim archive'],
      '--node': ['--node b', /on node b/, 'archive --lv default/archive --claim archive'],
      '--claim': ['--claim other', /for claim ci\/other/, BARE_LV],
      '--storage-class': ['--storage-class fast', /"storageClassName":"fast"/, `${BARE_LV} --claim archive`],
      '--block': ['--block', /"volumeMode":"Block"/, `${BARE_LV} --claim archive`],
      '--undo': ['--undo', /Import the LV/],
    },
  },
};

/** These mean the same in every command that has them, and are tried on each. */
export const SHARED_FLAGS = [
  ...['--kubeconfig', '--context', '--as', '--as-group', '--namespace', '--all-namespaces', '--output'],
  ...['--dry-run', '--yes', '--timeout'],
  // These go to kubectl as they are, and test/integration/cli-connection.test.ts tries them.
  ...['--as-uid', '--cluster', '--user', '--server', '--token', '--tls-server-name', '--insecure-skip-tls-verify'],
  ...['--certificate-authority', '--client-certificate', '--client-key'],
];
