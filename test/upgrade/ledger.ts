// Remembers each thing as it was when it was made, and checks that it still is.
import { expect } from 'chai';
import type { Json } from '../lab/api.ts';
import { condition } from '../lab/objects.ts';
import { readLines, writeLine } from './data.ts';
import { until, type Stage } from './stage.ts';

/** The named fields of an object. A later build may add others, which a rollback may drop again. */
const pick = (object: Json, fields: string[]) => Object.fromEntries(fields.map((field) => [field, object?.[field]]));

export function expectTrue(object: Json, ...types: string[]) {
  for (const type of types) {
    const seen = `${type} of ${object?.kind} ${object?.metadata.name} in ${JSON.stringify(object?.status)}`;
    expect(condition(object, type)?.status, seen).to.equal('True');
  }
}

/** Knows a volume by the name of its claim. */
export class Ledger {
  readonly #stage: Stage;
  readonly #claims = new Map<string, { facts: Json; line: string }>();
  readonly #snapshots = new Map<string, Json>();
  readonly #records = new Map<string, Json>();
  /** LVM's own UUID of each volume's and snapshot's LV, by volume ID. The same UUID is the same LV. */
  readonly #uuids = new Map<string, string | undefined>();

  constructor(stage: Stage) {
    this.#stage = stage;
  }

  /** Waits until the claim has its volume, writes a line of its own into it, and remembers both. */
  async addClaim(name: string) {
    const { pv } = await this.untilBound(name);
    await writeLine(this.#stage, pv, `the data of ${name}`);
    await this.addCopy(name, name);
  }

  /** Remembers a claim whose volume must hold what `addClaim` wrote into the claim `original`. */
  async addCopy(name: string, original: string) {
    const { facts } = await this.untilBound(name);
    this.#claims.set(name, { facts, line: `the data of ${original}` });
  }

  async addSnapshot(name: string) {
    this.#snapshots.set(name, await until(() => this.#snapshotFacts(name)));
  }

  addRecord({ metadata, spec }: Json) {
    // The release's CRD drops the former owner's kind, and the namespace's UID.
    this.#records.set(metadata.name, { uid: metadata.uid, spec: withoutNewFields(spec) });
  }

  /** For a claim, a snapshot or a record that is about to go on purpose. */
  forget(name: string) {
    for (const entries of [this.#claims, this.#snapshots, this.#records]) entries.delete(name);
  }

  /** From now on the claim's volume is expected to have this size. */
  expectSize(name: string, size: string) {
    const { facts } = this.#claims.get(name)!;
    facts.volume.capacity = size;
    facts.pv.capacity = { storage: size };
  }

  hasClaim(name: string) {
    return this.#claims.has(name);
  }

  /** Waits until the claim is bound to a Ready volume and the controller has seen that. */
  untilBound(name: string) {
    return until(() => this.#claimFacts(name));
  }

  /** Waits until all is Ready and as it was remembered, with no other record, and then reads all the data. */
  async expectWhole() {
    const pvs = await until(async () => {
      const found: Json[] = [];
      for (const [name, remembered] of this.#claims) {
        const { facts, pv } = await this.#claimFacts(name);
        expect(facts, `claim ${name}`).to.eql(remembered.facts);
        found.push(pv);
      }
      for (const [name, facts] of this.#snapshots) {
        expect(await this.#snapshotFacts(name), `snapshot ${name}`).to.eql(facts);
      }
      await this.#expectRecords();
      return found;
    });
    expect(await readLines(this.#stage, pvs)).to.eql([...this.#claims.values()].map(({ line }) => line));
    await this.#expectSameLogicalVolumes();
  }

  /** The guest's LVs that carry a volume ID, as a map from that ID to the LV's UUID. */
  async logicalVolumes() {
    const listing = await this.#stage.guest.vm.sh('lvs --noheadings --options lv_uuid,lv_tags');
    const rows = listing.matchAll(/^ *(\S+) .*localvolume\.io\/id=([^,\s]+)/gm);
    return new Map([...rows].map(([, uuid, volumeID]) => [volumeID!, uuid!]));
  }

  async #expectSameLogicalVolumes() {
    const present = await this.logicalVolumes();
    const owners = [...[...this.#claims.values()].map(({ facts }) => facts.volume), ...this.#snapshots.values()];
    for (const { volumeID } of owners) {
      if (!this.#uuids.has(volumeID)) this.#uuids.set(volumeID, present.get(volumeID));
      expect(present.get(volumeID), `the LV of ${volumeID}`).to.equal(this.#uuids.get(volumeID));
    }
  }

  async #expectRecords() {
    const records = await this.#stage.api.list('LeakedVolume');
    const names = records.map(({ metadata }) => metadata.name);
    expect(names, 'the records').to.have.members([...this.#records.keys()]);
    for (const { metadata, spec } of records) {
      const remembered = this.#records.get(metadata.name);
      const facts = { uid: metadata.uid, spec: pick(withoutNewFields(spec), Object.keys(remembered.spec)) };
      expect(facts, `record ${metadata.name}`).to.eql(remembered);
    }
  }

  async #claimFacts(name: string) {
    const { api } = this.#stage;
    const claim = await api.get('PersistentVolumeClaim', name);
    expect(claim?.status.phase, `claim ${name}`).to.equal('Bound');
    const volume = await api.get('LocalVolume', claim.spec.volumeName);
    const pv = await api.get('PersistentVolume', claim.spec.volumeName);
    expectTrue(volume, 'StorageReady', 'Ready');
    expect(volume.status.boundClaim?.uid, `the claim that ${name}'s volume knows`).to.equal(claim.metadata.uid);
    expect(volume.spec.claimRef?.uid, `the claim that ${name}'s volume is for`).to.equal(claim.metadata.uid);
    const facts = {
      objects: [claim, volume, pv].map(({ metadata }) => pick(metadata, ['name', 'uid', 'deletionTimestamp'])),
      volume: {
        ...pick(volume.spec, ['volumeID', 'nodeName', 'poolName', 'deletionPolicy', 'claimRef', 'import', 'disk']),
        ...pick(volume.status, ['phase', 'path', 'capacity', 'volumeMode', 'fsType']),
      },
      pv: { ...pv.spec, claimRef: pv.spec.claimRef?.uid },
    };
    return { facts, volume, pv };
  }

  async #snapshotFacts(name: string) {
    const snapshot = await this.#stage.api.get('LocalSnapshot', name);
    expectTrue(snapshot, 'Ready', 'StorageReady');
    expect(snapshot.spec.volumeID, `the ID of snapshot ${name}`).to.be.a('string');
    return {
      ...pick(snapshot.metadata, ['uid', 'deletionTimestamp']),
      ...pick(snapshot.spec, ['volumeID', 'nodeName', 'poolName', 'deletionPolicy']),
      ...pick(snapshot.status, ['phase', 'capacity', 'sourceVolumeID']),
    };
  }
}

function withoutNewFields(spec: Json) {
  const copy = structuredClone(spec);
  delete copy.formerOwner?.kind;
  delete copy.namespaceUID;
  return copy;
}
