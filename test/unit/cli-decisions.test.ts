import { expect } from 'chai';
import { execFileSync } from 'node:child_process';
import { MAX_CLAIM_COPY } from '../../src/api/local-volume.ts';
import { copyOfClaim, formatClaimCopy } from '../../src/binding/claim-copy.ts';
import { abandonRefusal } from '../../src/cli/abandon/refusal.ts';
import { checkNode } from '../../src/cli/doctor/node.ts';
import { checkPools } from '../../src/cli/doctor/installation.ts';
import { diagnoseSnapshot } from '../../src/cli/explain/snapshot.ts';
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
    expect(refusal({ claim: claim({ volumeName: 'vol' }) }), 'a claim that names it').to.equal(undefined);
    const bound = claim({ accessModes: ['ReadWriteMany'] });
    expect(refusal({ claim: bound, boundClaim: bound }), 'a claim that has it already').to.equal(undefined);
    expect(refusal({ boundClaim: claim({}, { name: 'old', uid: '2' }) })).to.contain('bound to claim old');
    expect(refusal({ volume: { ...volume, metadata: { name: 'vol', deletionTimestamp: at(0) } } })).to.contain(
      'vol is being deleted',
    );
    expect(refusal({ claim: claim({}, { deletionTimestamp: at(0) }) })).to.contain('db/new is being deleted');
    expect(refusal({ volume: { ...volume, spec: { ...volume.spec, temporaryFor: {} } } })).to.contain('only serves');
    expect(refusal({ claim: claim({ volumeName: 'other' }) })).to.contain('another volume');
    expect(refusal({ claim: claim({ accessModes: ['ReadWriteMany'] }) })).to.contain('ReadWriteMany');
  });

  it("keeps a claim's annotations whole, or names what it cannot keep", () => {
    const claim = (long: string): Json => ({
      metadata: { namespace: 'db', name: 'c', uid: 'u', labels: { app: 'db' }, annotations: { long, short: 'kept' } },
      spec: { volumeName: 'out' },
    });
    const fitting = claim('x'.repeat(200 * 1024));
    expect(copyOfClaim(fitting))
      .to.deep.include({ annotations: fitting.metadata.annotations })
      .and.not.have.property('omitted');
    for (const long of ['x'.repeat(250 * 1024), '"'.repeat(130 * 1024), '<'.repeat(50 * 1024)]) {
      expect(copyOfClaim(claim(long))).to.deep.include({
        labels: { app: 'db' },
        annotations: { short: 'kept' },
        omitted: 'long',
      });
    }
    const labelled = claim('');
    for (let index = 0; index < 5000; index++) labelled.metadata.labels[`label-${index}`] = 'x'.repeat(63);
    expect(formatClaimCopy(labelled).length).to.be.within(MAX_CLAIM_COPY - 20_000, MAX_CLAIM_COPY);
    expect(copyOfClaim(labelled).omitted).to.match(/^label-\d+, .{900,1000}\.\.\.$/);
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
        moves: [],
        replicas: [],
        restores: [],
        schedules: [],
        claims: [],
        classes: [],
        pendingPods: [],
        warnings: {},
        pools: [],
        nodes: [node('a')],
      },
      operator: { now: 600_000, controller: 'Alive', controllerArgs: [], liveAgents: new Set(['a']) },
      localNodes: [
        {
          metadata: { name: 'a' },
          status: {
            agentVersion: VERSION,
            pools: [
              {
                name: 'p',
                health: 'Healthy',
                location: 'vg',
                size: '100Gi',
                free: '50Gi',
                largestVolume: '50Gi',
                ...report,
              },
            ],
          },
        },
      ],
      ...more,
    });
    const discovery = { pools: [{ metadata: { name: 'p' }, spec: { discovery: {} } }] };
    const pool = (status, reason) => ({
      metadata: { name: 'p' },
      spec: { lvm: {} },
      status: { conditions: [{ type: 'Ready', status, reason, message: 'Why.' }] },
    });
    /** A claim that was made this many seconds ago, and the objects around it. */
    const pending = (age, more = {}, spec = {}) =>
      cluster(
        {},
        {
          pools: [pool('True', 'Available')],
          classes: [
            {
              metadata: { name: 's' },
              provisioner: 'localvolume.io',
              volumeBindingMode: 'WaitForFirstConsumer',
              parameters: { poolName: 'p' },
            },
          ],
          claims: [
            {
              metadata: { name: 'c', namespace: 'db', uid: 'u', creationTimestamp: at(600 - age) },
              spec: { storageClassName: 's', resources: { requests: { storage: '1Gi' } }, ...spec },
            },
          ],
          ...more,
        },
      );
    const pendingPods = [
      { metadata: { namespace: 'db' }, spec: { volumes: [{ persistentVolumeClaim: { claimName: 'c' } }] } },
    ];
    const big = { resources: { requests: { storage: '1Ti' } } };
    const foreign = { classes: [{ metadata: { name: 's' }, provisioner: 'example.com' }], pendingPods };
    const disks = {
      classes: [{ metadata: { name: 's' }, provisioner: 'kubernetes.io/no-provisioner' }],
      pools: [{ metadata: { name: 'p' }, spec: { discovery: { storageClassName: 's' } } }],
    };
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
      ['with a claim that no pod wants', pending(600), [], []],
      ['with a claim that a pod has just wanted', pending(1, { pendingPods }), [], []],
      ['with a claim that a pod has long wanted', pending(600, { pendingPods }), ['ClaimPending'], []],
      ['with a new claim that cannot fit', pending(1, { pendingPods }, big), ['ClaimPending'], []],
      ['with a new claim that was refused', pending(1, { pendingPods, warnings: { u: 'No.' } }), ['ClaimPending'], []],
      ['with a new claim whose class is missing', pending(1, { classes: [] }), ['ClaimPending'], []],
      ['with a new claim whose pool is missing', pending(1, { pools: [] }), ['ClaimPending'], []],
      ["with another provisioner's claim", pending(600, foreign), [], []],
      ['with a new claim for a whole disk', pending(1, disks), [], []],
      ['with a claim that has long found no whole disk', pending(600, disks), ['ClaimPending'], []],
    ];

    it('points out one that is Ready with no node, or with degraded ones', () => {
      for (const reason of ['NoNodes', 'Degraded']) {
        const { pools } = cluster({}, { pools: [pool('True', reason)] });
        expect(findProblems(cluster({}, { pools })).map((problem) => problem.reason)).to.deep.equal([reason]);
        expect(checkPools(pools)).to.deep.equal([{ name: 'Pool p', result: 'Warning', message: 'Why.' }]);
      }
    });

    it('does not call what a thin pool can promise free space', () => {
      const thin = cluster({ size: '988Mi', free: '2900Mi', thin: { dataPercent: 12, metadataPercent: 1 } });
      expect(checkNode(thin, 'a').at(-1)?.message).to.equal('vg, 2.8Gi left to give, 12% of 988Mi written');
    });

    it("ends an older agent's message with a full stop", () => {
      const [problem] = findProblems(cluster({ health: 'Degraded', message: 'A disk is missing' }));
      expect(problem?.message).to.equal('Pool p: A disk is missing.');
    });

    it('says when a snapshot was taken, and puts its fault on the link that causes it', () => {
      const snapshot = (status, reason): Json => ({
        metadata: { name: 'n', namespace: 'db' },
        spec: { claimName: 'c', nodeName: 'a', poolName: 'p' },
        status: {
          ...{ phase: 'Ready', capacity: '1Gi', creationTime: at(0) },
          conditions: ['Ready', 'StorageReady'].map((type) => ({ type, status, reason, message: 'Why.' })),
        },
      });
      const { verdict, links } = diagnoseSnapshot(cluster(), snapshot('True', 'Available'));
      expect([verdict, links[0]?.detail]).to.deep.equal([
        'Healthy',
        `Ready, 1Gi, of claim c, taken ${at(0)} (10m ago)`,
      ]);
      const broken = (reason) =>
        diagnoseSnapshot(cluster(), snapshot('False', reason)).links.find((link) => link.fault)?.kind;
      expect(['NodeRemoved', 'PoolMissing', 'Creating'].map(broken)).to.deep.equal(['Node', 'Storage', undefined]);
    });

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
