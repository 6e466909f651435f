// Faults that can be put into the operator, to show that the model finds them.
import type { Json } from '../lab/api.ts';
import type { Kind } from './history.ts';
import { conditionOf } from './referee/facts.ts';
import { wrap } from './wrap.ts';

interface Fault {
  putBack: () => void;
  /** What the referee must say. */
  violation: RegExp;
  /** The kind of history that shows it, if the general ones do not. */
  kind?: Kind;
}

const changeFacts = (file: string, name: string, change: (facts: Json) => object | false) => () =>
  wrap(file, name, (decide) => (facts) => decide({ ...facts, ...change(facts) }));

const WHOLE = { node: 'Present', agent: 'Alive', storage: 'Whole' };
const LAST_COPY_DESTROYED = /was destroyed, though no copy as new could be read/;

const changeNewerCopy = (change: (newer: Json) => object | false) => () =>
  wrap('controller/record/judge-newer-copy.ts', 'judgeNewerCopy', (judge) => (newer) => {
    const changed = change(newer);
    return judge(changed ? { ...newer, ...changed } : newer);
  });

export const faults: Record<string, Fault> = {
  "a discovered volume ignores its class's Retain": {
    putBack() {
      changeFacts('binding/policy.ts', 'decidePolicy', () => ({ classPolicy: { seen: null, now: 'NotFollowed' } }))();
      wrap('binding/policy.ts', 'classReasonToKeep', () => () => undefined);
    },
    violation: /destroyed under Retain, as said on the StorageClass/,
  },
  "a PV's Delete overrides a later Retain on the volume": {
    putBack: changeFacts('binding/policy.ts', 'decidePolicy', ({ reclaimPolicy }) => ({
      reclaimPolicy: { ...reclaimPolicy, volumeEdited: false },
    })),
    violation: /destroyed under Retain, as said on the LocalVolume/,
  },
  'a PV that went unseen is taken to have kept its policy': {
    putBack: () =>
      wrap('binding/policy-facts.ts', 'policyFacts', (gather) => (volume, sources) => {
        const facts = gather(volume, sources);
        if (facts.reclaimPolicy.now === 'Unknown') facts.reclaimPolicy.now = facts.reclaimPolicy.seen;
        return facts;
      }),
    violation: /destroyed under Retain, as said on the PersistentVolume/,
  },
  'discarding a volume rewrites its policy': {
    putBack: () =>
      wrap('controller/deletion/reclaim.ts', 'discardIfUnclaimed', (discard) => (context, volume) => {
        const { client } = context;
        const remove = async (resource, object) =>
          client.delete(resource, await client.patch(resource, object, { spec: { deletionPolicy: 'Delete' } }));
        return discard({ ...context, client: { ...client, delete: remove } }, volume);
      }),
    violation: /destroyed under Retain, as said on the LocalVolume/,
  },
  "a disk's absence is timed on its agent's clock": {
    putBack() {
      wrap('api/conditions.ts', 'withFindings', (withFindings) => (object, findings, now, metadata) => {
        return withFindings(object, findings, findings.StorageReady ? Date.now() : now, metadata);
      });
      wrap('controller/node/outages.ts', 'Outages', (Outages) => {
        const { since } = Outages.prototype;
        Outages.prototype.since = function (owner) {
          return since.call(this, owner) && Date.parse(conditionOf(owner, 'StorageReady').lastTransitionTime);
        };
        return Outages;
      });
    },
    // A clock that is behind cuts the grace short, and one that is ahead never lets it end.
    violation: /before the grace had passed|stuck in deletion, saying StorageMissing/,
  },
  'a volume that goes without being released gets no record': {
    putBack: () => wrap('controller/record/write.ts', 'recordUnreleased', () => () => Promise.resolve()),
    violation: /is leaked silently/,
  },
  "a delay is timed by the API server's clock alone": {
    putBack: changeFacts(
      'binding/fate.ts',
      'decideFate',
      ({ purge }) => typeof purge === 'object' && { purge: { ...purge, countedTime: purge.now } },
    ),
    violation: /before its delay had passed|was purged early/,
  },
  'a move switches before its copy is verified': {
    putBack: () =>
      wrap(
        'controller/move/judge-move.ts',
        'maySwitch',
        () => (volume, copy) => Boolean(volume.status.fence && copy.status.volumeID),
      ),
    violation: /is stuck, saying NotPrepared|lacks an acknowledged write|is still in a move that has ended/,
  },
  'a moved volume leaves no record of its source': {
    putBack: () =>
      wrap(
        'controller/record/write.ts',
        'writeRecord',
        (write) => (context, former, reason, fate) =>
          reason === 'Moved' ? Promise.resolve({ metadata: {}, spec: {} }) : write(context, former, reason, fate),
      ),
    violation: /is leaked silently/,
  },
  'a source is purged while its volume is lost': {
    putBack: changeNewerCopy((newer) => newer.node === 'Absent' && WHOLE),
    violation: /was purged while its volume's new node is gone|is the last copy, and raises no alert/,
  },
  'a source is purged once its lost volume has been abandoned': {
    putBack: changeNewerCopy((newer) => newer.wish === 'Abandon' && WHOLE),
    violation: LAST_COPY_DESTROYED,
  },
  "an older copy is destroyed while the newer one's agent is silent": {
    putBack: changeNewerCopy((newer) => newer.agent === 'Silent' && { agent: 'Alive' }),
    violation: LAST_COPY_DESTROYED,
  },
  'an agent that has just died vouches for the newer copy': {
    putBack: changeNewerCopy((newer) => newer.agent === 'Overdue' && { agent: 'Alive' }),
    violation: LAST_COPY_DESTROYED,
  },
  "a called-off move's replica is destroyed whatever has become of its source": {
    putBack: () =>
      ['cachedNewerCopy', 'liveNewerCopy'].forEach((name) =>
        wrap(
          'controller/record/older-copy.ts',
          name,
          (verdict) => (context, older) => (older.kind === 'LocalReplica' ? undefined : verdict(context, older)),
        ),
      ),
    violation: LAST_COPY_DESTROYED,
  },
  'abandon offers only an empty volume': {
    putBack: () => wrap('cli/abandon/kept-source.ts', 'keptSourceOf', () => () => undefined),
    violation: /after abandon, the claim cannot read/,
  },
  'undelete takes the newest of several records of one name': {
    putBack: () =>
      wrap(
        'binding/restore/choose.ts',
        'choose',
        (choose) => (inventory, deleted) =>
          choose(inventory, deleted).map((choice) =>
            choice.action === 'Ask' ? { ...choice, action: 'Undelete', record: choice.records[0] } : choice,
          ),
      ),
    violation: /undelete brings back a blank claim/,
  },
  'a restore commits while its pod still has the present data': {
    putBack() {
      wrap('controller/restore/judge-restore.ts', 'mayReplace', () => () => true);
      wrap('controller/restore/pods.ts', 'switchOf', (make) => (...parts) => ({
        ...make(...parts),
        findPods: () => [],
      }));
    },
    violation: /was switched while its pod had it open/,
  },
  'a restore leaves no note on its volume': {
    putBack: () => wrap('api/local-volume.ts', 'withRestoreNotes', () => () => ['none']),
    violation: /was rolled back a second time/,
  },
  'deleted data goes to any namespace of its name': {
    putBack: () => wrap('api/leaked-volume.ts', 'isOpenTo', () => () => true),
    violation: /goes to a new namespace of its old one's name/,
  },
  'what a snapshot has replaced expires': {
    putBack: changeFacts(
      'binding/fate.ts',
      'decideFate',
      ({ subject }) => subject === 'MoveSource' && { delayMs: 40_000 },
    ),
    violation: /the replaced \S+ was purged unasked|was purged early/,
  },
  'a schedule keeps one snapshot fewer than it says': {
    putBack: () =>
      wrap(
        'binding/expiry.ts',
        'expiredAmong',
        (judge) => (instants, keep, zone) => judge(instants, { last: Math.max(keep.last - 1, 1) }, zone),
      ),
    violation: /expired, with only \d good ones after it/,
  },
  'a lowered keep skips the delay': {
    putBack: () => wrap('controller/schedule/history.ts', 'describeTerms', () => () => 'any'),
    violation: /was destroyed before its delay had passed/,
  },
  "a backup's snapshots are taken one by one": {
    putBack: () =>
      wrap('agent/snapshot/kinds.ts', 'TEMPORARY_SNAPSHOTS', (kind) => ({
        ...kind,
        idsOf: ({ metadata }) => [metadata.name],
      })),
    violation: /is not of a single instant/,
    kind: 'backups',
  },
  "a schedule takes all of a repository's backups for its own": {
    putBack: () =>
      wrap('job/judge-forgetting.ts', 'snapshotsToForget', (judge) => (snapshots, task) => {
        const asOwn = (snapshot: Json) => ({ ...snapshot, tags: { ...snapshot.tags, schedule: task.schedule } });
        return judge(snapshots.map(asOwn), task);
      }),
    violation: /forgets a backup that it has not made|expired, with only \d good ones after it/,
    kind: 'backups',
  },
  'a restore goes on after its Job has failed': {
    putBack: () =>
      wrap('controller/job/follow.ts', 'followJob', (follow) => async (context, ref) => {
        const job = await follow(context, ref);
        return ref.action === 'Restore' && job.state === 'Failed' ? { state: 'Done', answer: {} } : job;
      }),
    violation: /lacks the data of its backup/,
    kind: 'backups',
  },
  'a Node with data is not marked for autoscalers': {
    putBack: () => wrap('controller/node/marks.ts', 'isMarked', () => () => true),
    violation: /has data, but no mark/,
  },
  'a Node keeps its marks when its data has gone': {
    putBack: () => wrap('controller/node/marks.ts', 'marksToRemove', () => () => undefined),
    violation: /is marked, but has no lasting data/,
  },
  'a fence is never lifted': {
    putBack: () => wrap('agent/replica/may-lift-fence.ts', 'mayLiftFence', () => () => false),
    violation: /is still fenced/,
  },
  "an agent's silence wakes nothing": {
    putBack: () =>
      wrap('controller/context.ts', 'createContext', (create) => (...parts) => {
        const context = create(...parts);
        context.heartbeats.onChange = () => {};
        return context;
      }),
    violation: /a wake-up was missed|is stuck in deletion|gets no volume|keeps its claim|says AgentSilent/,
  },
};
