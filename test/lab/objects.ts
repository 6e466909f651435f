// Shorthands for the objects that most tests make and wait for.
import { expect } from 'chai';
import type { Json } from './api.ts';
import type { Lab } from './lab.ts';
import { eventually } from './wait.ts';

export const FINALIZER = 'localvolume.io/cleanup';

export const condition = (object: Json, type: string) => object?.status?.conditions?.find((each) => each.type === type);

/** A manifest as a backup tool keeps it: no UID, no status, nothing that the API server sets. */
export function backupOf({
  apiVersion,
  kind,
  metadata: { name, namespace, labels, annotations, finalizers },
  spec,
}: Json) {
  return { apiVersion, kind, metadata: { name, namespace, labels, annotations, finalizers }, spec };
}

/** With `ownNode`, volumes are made there instead of on node `a`, and only its LeakedVolumes are seen. */
export function objectsOf(lab: Lab, ownNode?: string) {
  const nodeName = ownNode ?? 'a';
  const leaks = async () =>
    (await lab.api.list('LeakedVolume')).filter(({ spec }) => !ownNode || spec.nodeName === ownNode);
  const volume = (name: string) => lab.api.get('LocalVolume', name);

  const createVolume = (name: string, spec: Json = {}, metadata: Json = {}) =>
    lab.api.create('LocalVolume', name, { metadata, spec: { nodeName, size: '100Mi', ...spec } });

  /** Waits until `check` stops throwing for the object, and returns the object. */
  const until = (kind: string, name: string, check: (object: Json) => unknown, options = {}): Promise<Json> =>
    eventually(async () => {
      const object = await lab.api.get(kind, name, options);
      expect(object, `${kind} ${name}`).to.be.an('object');
      check(object);
      return object;
    });

  const untilPhase = (name: string, phase: string) =>
    until('LocalVolume', name, ({ status }) =>
      expect(status?.phase, JSON.stringify(status?.conditions)).to.equal(phase),
    );

  /** Waits for a condition of a LocalVolume to have this reason, and returns the condition. */
  const untilReason = async (name: string, reason: string, type = 'Ready', kind = 'LocalVolume') => {
    const object = await until(kind, name, (seen) =>
      expect(condition(seen, type)?.reason, JSON.stringify(seen.status?.conditions)).to.equal(reason),
    );
    return condition(object, type);
  };

  const untilGone = (kind: string, name: string, options = {}) =>
    eventually(async () => {
      const object = await lab.api.get(kind, name, options);
      expect(object?.kind, `${name} remains: ${JSON.stringify(object?.status)}`).to.equal(undefined);
    });

  const createClaim = (name: string, { size = '100Mi', ...spec }: Json = {}, metadata: Json = {}) =>
    lab.api.create('PersistentVolumeClaim', name, {
      metadata,
      spec: {
        accessModes: ['ReadWriteOnce'],
        storageClassName: '',
        resources: { requests: { storage: size } },
        ...spec,
      },
    });

  const untilBound = (name: string, options = {}) =>
    until('PersistentVolumeClaim', name, ({ status }) => expect(status.phase).to.equal('Bound'), options);

  async function readyVolume(name: string, spec: Json = {}, metadata: Json = {}) {
    await createVolume(name, spec, metadata);
    return untilPhase(name, 'Ready');
  }

  return {
    volume,
    createVolume,
    readyVolume,
    createClaim,
    until,
    untilPhase,
    untilReason,
    untilGone,
    untilBound,
    leaks,

    /** A Ready volume, bound to a claim of the same name, once the controller has recorded the binding. */
    boundVolume: async (name: string, spec: Json = {}) => {
      await readyVolume(name, spec);
      await createClaim(name, { volumeName: name });
      const { uid } = (await untilBound(name)).metadata;
      return until('LocalVolume', name, (seen) => {
        expect([seen.spec.claimRef?.uid, seen.status.boundClaim?.uid]).to.deep.equal([uid, uid]);
      });
    },

    /** Waits for the one LeakedVolume, and returns it. */
    onlyLeak: (): Promise<Json> =>
      eventually(async () => {
        const found = await leaks();
        expect(found).to.have.length(1);
        return found[0];
      }),

    untilNoLeaks: () => eventually(async () => expect(await leaks()).to.have.length(0)),

    /** Waits for an Event on the object of this name, and returns it. */
    untilEvent: (name: string, reason: string, message = /./): Promise<Json> =>
      eventually(async () => {
        const events = await lab.api.list('Event', { query: { fieldSelector: `involvedObject.name=${name}` } });
        const found = events.find(
          // A late Event may be left over from a namesake in an earlier test.
          (event) =>
            event.reason === reason &&
            message.test(event.message) &&
            Date.parse(event.metadata.creationTimestamp) >= lab.emptiedAt,
        );
        expect(found, events.map((event) => `${event.reason}: ${event.message}`).join('\n')).to.be.an('object');
        return found;
      }),

    /** LVM's own IDs of the LVs on a node: the same ID is the same data. */
    logicalVolumes: async (node = nodeName) => (await lab.node(node).volumes()).map(({ uuid }) => uuid).sort(),
  };
}
