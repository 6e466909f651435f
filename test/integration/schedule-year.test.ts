// The real schedule reconciler, through a year of simulated time. A stand-in takes the snapshots, and restic is the judge.
import { expect } from 'chai';
import { describeTerms } from '../../src/controller/schedule/history.ts';
import { reconcileSchedule } from '../../src/controller/schedule/reconcile.ts';
import { ApiError } from '../../src/kube/errors.ts';
import type { Json } from '../lab/api.ts';
import { keptByRestic } from '../lab/restic.ts';
import { Random } from '../model/random.ts';
import { merge } from '../unit/table.ts';

const [HOUR, DAY] = [3_600_000, 86_400_000];
const START = Date.parse('2030-01-01T00:10:00Z');
const KEEP = { last: 3, hourly: 5, daily: 7, weekly: 4, monthly: 6 };
const timeZone = 'Europe/Berlin';
const namespace = 'shop';

class Crash extends Error {}

function simulate(seed: number) {
  const random = new Random(seed);
  const clock = { real: START, offset: 0 };
  const now = () => clock.real + clock.offset;
  const stamp = () => new Date(now()).toISOString().replace(/\.\d+/, '');
  const metadataOf = (name: string, uid = name) => ({
    namespace,
    name,
    uid,
    generation: 1,
    creationTimestamp: stamp(),
  });
  const snapshots = new Map<string, Json>();
  const claims = new Map<string, Json>();
  const addClaim = (name: string, uid: string) =>
    claims.set(name, { metadata: metadataOf(name, uid), spec: { volumeName: name }, status: { phase: 'Bound' } });
  for (const name of ['data', 'wal']) addClaim(name, name);
  let schedule: Json = {
    metadata: metadataOf('often'),
    spec: { selector: {}, schedule: '30 2,8,14,20 * * *', timeZone, keep: KEEP },
  };

  const write = (effect: () => Json) => {
    if (random.next() < 0.01) return Promise.reject(new Crash());
    const result = Promise.try(effect);
    return random.next() < 0.01 ? result.then(() => Promise.reject(new Crash())) : result;
  };
  const all = () => [...snapshots.values()];
  const inNamespace = (objects: Map<string, Json>) => ({ get: (key: string) => objects.get(key.split('/')[1]!) });
  const volumeOf = (name: string) => ({
    metadata: { name },
    spec: { nodeName: 'a', poolName: 'thin', volumeID: name, volumeMode: 'Filesystem' },
    status: { phase: 'Ready' },
  });
  const pvOf = (name: string) => ({
    metadata: {
      name,
      annotations: {
        'localvolume.io/volume': JSON.stringify({
          version: 1,
          uid: name,
          followsPolicy: true,
          spec: { ...volumeOf(name).spec, size: '1Gi' },
        }),
      },
    },
    spec: { claimRef: claims.get(name).metadata },
  });
  const context: Json = {
    client: {
      now,
      get: () => Promise.resolve(schedule),
      list: ({ kind }) => Promise.resolve(kind === 'LocalSnapshot' ? all() : []),
      create: (_, draft) =>
        write(() => {
          if (snapshots.has(draft.metadata.name)) throw new ApiError('POST', 409, { reason: 'AlreadyExists' });
          snapshots.set(draft.metadata.name, {
            ...draft,
            metadata: { ...metadataOf(draft.metadata.name), ...draft.metadata },
          });
        }),
      delete: (_, { metadata }) => write(() => snapshots.delete(metadata.name)),
      patchStatus: ({ kind }, { metadata }, status) =>
        write(() => {
          const patch = { status: JSON.parse(JSON.stringify(status, (_, value) => value ?? undefined)) };
          if (kind === 'LocalSnapshotSchedule') return (schedule = merge(schedule, patch));
          return snapshots.set(metadata.name, merge(snapshots.get(metadata.name), patch)).get(metadata.name);
        }),
    },
    view: {
      schedules: { get: () => schedule },
      snapshots: inNamespace(snapshots),
      claims: inNamespace(claims),
      volumes: { get: volumeOf },
      persistentVolumes: { get: pvOf },
      pools: { get: (name) => ({ metadata: { name }, spec: { lvm: { thin: {} } } }) },
      localNodes: { get() {} },
      restores: { list: () => [] },
      job: { jobsOf: () => [] },
      claimsIn: () => [...claims.values()],
      quotasIn: () => [],
      snapshotsOfTenant: all,
      snapshotsOfClaim: (key) => all().filter(({ spec }) => key === `${namespace}/${spec.claimName}`),
    },
    live: {
      podsIn: () => [
        {
          metadata: { name: 'db' },
          spec: { volumes: [...claims.keys()].map((claimName) => ({ persistentVolumeClaim: { claimName } })) },
        },
      ],
    },
    heartbeats: { isAlive: () => true },
    events: { warn() {} },
    log: { info() {} },
    unfinishedSnapshots: () => all().filter(({ spec }) => !spec.volumeID),
    uncoveredSince: new Map(),
    unbackedSince: new Map(),
  };

  /** A controller that has crashed starts again, and makes its pass anew. */
  async function reconcile() {
    await reconcileSchedule(context, `${namespace}/often`).catch((error) =>
      error instanceof Crash ? reconcile() : Promise.reject(error as Error),
    );
  }

  /** Returns the snapshots that have become Ready. */
  function cut(works: boolean) {
    const fresh = all().filter(({ status }) => !status);
    for (const snapshot of fresh) {
      const { claimName } = snapshot.spec;
      const terms = { uid: 'often', terms: describeTerms(schedule), run: schedule.status.run.number };
      const request = { claimUID: claims.get(claimName).metadata.uid, time: snapshot.metadata.creationTimestamp };
      const failed = { phase: 'Pending', conditions: [{ type: 'Ready', status: 'False', reason: 'GroupFailed' }] };
      snapshot.status = { schedule: terms, request, ...(works ? { phase: 'Ready' } : failed) };
      if (works) snapshot.spec.volumeID = snapshot.metadata.name;
    }
    return works ? fresh : [];
  }

  return { random, clock, now, addClaim, reconcile, cut, all, schedule: () => schedule };
}

const offsets = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });

/** restic counts days and hours by the offset that each snapshot's own time bears. */
function inZone(time: string) {
  const offset = offsets.format(new Date(time)).slice(-6);
  return new Date(Date.parse(time) + parseInt(offset) * HOUR).toISOString().slice(0, 19) + offset;
}

describe('a year of a schedule, with clock jumps, summer time, crashes, outages, failing runs and a claim made anew', () => {
  it('keeps what restic forget keeps, and the last good snapshot of each claim', async () => {
    const world = simulate(1);
    const isReady = ({ status }) => status?.phase === 'Ready';
    const namesOf = (snapshots: Json[]) => snapshots.map(({ metadata }) => metadata.name).sort();
    const lastGood = new Map<string, Json>();
    const expiries: { before: Json[]; after: string[]; latest: Json[] }[] = [];
    const events: [day: number, happen: () => unknown][] = [
      [40, () => (world.clock.real += 9 * DAY)],
      [100, () => (world.clock.offset = 400 * DAY)],
      [101, () => (world.clock.offset = 0)],
      [180, () => world.addClaim('wal', 'blank')],
      [250, () => (world.clock.offset = -20 * DAY - 7000)],
      [252, () => (world.clock.offset = 0)],
    ];
    let runs = 0;
    while (world.clock.real < START + 365 * DAY) {
      const day = (world.clock.real - START) / DAY;
      if (day >= (events[0]?.[0] ?? Infinity)) events.shift()![1]();
      await world.reconcile();
      const works = world.random.next() > 0.05 && !(day > 150 && day < 165);
      const taken = world.cut(works);
      for (const snapshot of taken) lastGood.set(snapshot.status.request.claimUID, snapshot);
      const before = world.all().filter(isReady);
      await world.reconcile();
      const after = namesOf(world.all().filter(isReady));
      expect(after, 'the last good snapshots').to.include.members(namesOf([...lastGood.values()]));
      expect(world.all().length - after.length, 'the failed ones that stay').to.be.at.most(2);
      if (taken.length > 0 && ++runs % 5 === 0) expiries.push({ before, after, latest: [...lastGood.values()] });
      const untilNext = Date.parse(world.schedule().status.nextTime) - world.now();
      expect(untilNext, 'the wait for the next run').to.be.within(1, 7 * HOUR);
      world.clock.real += untilNext;
    }
    expect(runs).to.be.within(1200, 1400);

    // restic judges each claim's snapshots. Where the clock has left some in the future, it also judges the others alone.
    const histories = expiries.flatMap((expiry) =>
      expiry.latest.flatMap(({ status: { request } }) => {
        const snapshots = expiry.before.filter(({ status }) => status.request.claimUID === request.claimUID);
        const past = snapshots.filter(({ status }) => status.request.time <= request.time);
        return [{ expiry, snapshots }, ...(past.length < snapshots.length ? [{ expiry, snapshots: past }] : [])];
      }),
    );
    const times = histories.map(({ snapshots }) => snapshots.map(({ status }) => inZone(status.request.time)));
    const kept = await keptByRestic(times, KEEP);
    for (const expiry of expiries) {
      const byRestic = histories.flatMap((history, host) =>
        history.expiry === expiry ? kept[host]!.map((index) => history.snapshots[index]) : [],
      );
      const groups = new Set(byRestic.map(({ spec }) => spec.group.name));
      expect(expiry.after).to.eql(namesOf(expiry.before.filter(({ spec }) => groups.has(spec.group.name))));
    }
    expect(expiries.filter(({ before, after }) => after.length < before.length)).to.have.length.above(200);
  });
});
