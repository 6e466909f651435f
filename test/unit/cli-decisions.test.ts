import { expect } from 'chai';
import { execFileSync } from 'node:child_process';
import { abandonRefusal } from '../../src/cli/abandon/refusal.ts';
import { checkNode } from '../../src/cli/doctor/node.ts';
import { rebindRefusal } from '../../src/cli/rebind/refusal.ts';
import { isLeaseHeld } from '../../src/cli/shared/operator.ts';
import { targetOf } from '../../src/cli/shared/target.ts';
import { shellLine } from '../../src/cli/shared/text.ts';
import { findProblems } from '../../src/cli/status/attention.ts';
import { VERSION } from '../../src/runtime/version.ts';
import type { Json } from '../lab/api.ts';

const at = (seconds) => new Date(seconds * 1000).toISOString();

describe('the plugin', () => {
  it('abandons only on a node with no sign of life', () => {
    const allowed = (['Ready', 'NotReady', 'Absent'] as const).flatMap((node) =>
      [true, false].flatMap((agentAlive) =>
        [true, false].flatMap((shared) =>
          abandonRefusal({ nodeName: 'a', node, agentAlive, shared }) ? [] : [[node, agentAlive, shared]],
        ),
      ),
    );
    expect(allowed).to.deep.equal([
      ['NotReady', false, false],
      ['Absent', false, false],
    ]);
  });

  it('rebinds only a free volume, to a claim that can bind', () => {
    const volume = {
      metadata: { name: 'vol' },
      spec: { size: '1Gi', volumeMode: 'Filesystem', accessModes: ['ReadWriteOnce'] },
    };
    const claim = (spec = {}, metadata = {}) => ({ metadata: { name: 'new', uid: '1', ...metadata }, spec });
    const refusal = (facts: Json) => rebindRefusal({ volume, claimName: { namespace: 'db', name: 'new' }, ...facts });
    expect([refusal({}), refusal({ claim: claim() }), refusal({ claim: claim(), boundClaim: claim() })]).to.deep.equal(
      Array(3).fill(undefined),
    );
    expect(refusal({ boundClaim: claim({}, { name: 'old', uid: '2' }) })).to.contain('bound to claim old');
    expect(refusal({ volume: { ...volume, metadata: { name: 'vol', deletionTimestamp: at(0) } } })).to.contain(
      'vol is being deleted',
    );
    expect(refusal({ claim: claim({}, { deletionTimestamp: at(0) }) })).to.contain('db/new is being deleted');
    expect(refusal({ claim: claim({ volumeName: 'other' }) })).to.contain('another volume');
    expect(refusal({ claim: claim({ accessModes: ['ReadWriteMany'] }) })).to.contain('ReadWriteMany');
  });

  it("times a heartbeat by the API server's clock, not the node's", () => {
    const lease = (renewed, written): Json => ({
      metadata: { managedFields: [{ time: at(written), fieldsV1: { 'f:spec': { 'f:renewTime': {} } } }] },
      spec: { holderIdentity: 'a', leaseDurationSeconds: 40, renewTime: at(renewed) },
    });
    expect([isLeaseHeld(lease(0, 990), 1_000_000), isLeaseHeld(lease(5000, 900), 1_000_000)]).to.deep.equal([
      true,
      false,
    ]);
  });

  it('reads targets as kubectl writes them', () => {
    const parse = targetOf('volume', 'claim');
    const kinds = ['x', 'pv/x', 'localvolume.localvolume.io/x', 'pvc/x', 'PersistentVolumeClaim/x'].map(
      (text) => parse(text).kind,
    );
    expect(kinds).to.deep.equal(['volume', 'volume', 'volume', 'claim', 'claim']);
    for (const text of ['pod/x', 'db/x', 'pvc/db/x', 'pvc/', '/x', '..', ''])
      expect(() => parse(text), text).to.throw(/must be/);
  });

  it('prints commands that a shell reads back word for word', () => {
    const words = ['plain', '{"a":"b c"}', "it's", '$HOME', '*', ''];
    const output = execFileSync('sh', ['-c', shellLine(['printf', '%s\\n', ...words])], { encoding: 'utf8' });
    expect(output).to.equal(words.map((word) => `${word}\n`).join(''));
  });

  describe('on a pool', () => {
    const node = (name) => ({ metadata: { name, labels: { 'kubernetes.io/hostname': 'a' } } });
    const cluster = (report = {}, more = {}): Json => ({
      ...{
        volumes: [],
        snapshots: [],
        leaks: [],
        claims: [],
        classes: [],
        pendingPods: [],
        pools: [],
        nodes: [node('a')],
      },
      operator: { now: 600_000, controller: 'Alive', controllerArgs: [], liveAgents: new Set(['a']) },
      localNodes: [
        {
          metadata: { name: 'a' },
          status: {
            agentVersion: VERSION,
            pools: [{ name: 'p', health: 'Healthy', size: '100Gi', free: '50Gi', ...report }],
          },
        },
      ],
      ...more,
    });
    const discovery = { pools: [{ metadata: { name: 'p' }, spec: { discovery: {} } }] };
    const claims = [
      { metadata: { name: 'c', namespace: 'db', creationTimestamp: at(0) }, spec: { storageClassName: 's' } },
    ];
    const classes = [
      { metadata: { name: 's' }, provisioner: 'localvolume.io', volumeBindingMode: 'WaitForFirstConsumer' },
    ];
    const pendingPods = [
      { metadata: { namespace: 'db' }, spec: { volumes: [{ persistentVolumeClaim: { claimName: 'c' } }] } },
    ];
    const cases: [string, Json, string[], string[]][] = [
      ['with room', cluster(), [], []],
      ['that is full', cluster({ free: '1Gi' }), ['PoolFull'], []],
      ['of whole disks, all taken', cluster({ free: '0' }, discovery), [], []],
      [
        'with filling thin metadata',
        cluster({ thin: { dataPercent: 5, metadataPercent: 90 } }),
        ['ThinPoolFilling'],
        ['Pool p'],
      ],
      ['with a failed host check', cluster({ failedChecks: [{ message: 'no xfs' }] }), ['HostCheckFailed'], ['Pool p']],
      ['on nodes that share a hostname', cluster({}, { nodes: [node('a'), node('b')] }), [], ['Topology']],
      ['with a claim that no pod wants', cluster({}, { claims, classes }), [], []],
      ['with a claim that a pod has long wanted', cluster({}, { claims, classes, pendingPods }), ['ClaimPending'], []],
    ];
    for (const [situation, facts, attention, failures] of cases) {
      it(situation, () => {
        expect(findProblems(facts).map(({ reason }) => reason)).to.deep.equal(attention);
        expect(checkNode(facts, 'a').flatMap(({ name, result }) => (result === 'Ok' ? [] : name))).to.deep.equal(
          failures,
        );
      });
    }
  });
});
