// The invariants. They are judged from what users did, never from what the operator believes.
import type { StoredVolume } from '../../src/storage/backend.ts';
import type { Json } from '../lab/api.ts';
import type { Disk } from './disk.ts';
import type { Store } from './store.ts';

const idOf = ({ poolIdentity, key }: StoredVolume) => `${poolIdentity}:${key}`;
const isFinalized = (volume: Json) => volume.metadata.finalizers?.includes('localvolume.io/cleanup');
const names = (volume: Json, id: string) => (volume.spec.volumeID ?? volume.status?.volumeID) === id;

export class Referee {
  /** How many steps of the history have passed. */
  position = 0;
  readonly violations: string[] = [];
  /** What the history has reached, to show that the histories are worth running. */
  readonly reached = new Set<string>();
  /** A user has stripped a finalizer, dropped a record or rewound etcd, so only an agent can find what is left. */
  recordsTamperedWith = false;
  readonly #store: Store;
  /** By owner UID: until which position a user's wish to destroy its data has stood. */
  readonly #wishes = new Map<string, number>();
  readonly #published = new Set<string>();
  #rewoundAt = -1;

  constructor(store: Store) {
    this.#store = store;
  }

  wish(ownerUID: string) {
    this.#wishes.set(ownerUID, Infinity);
  }

  withdraw(ownerUID: string) {
    // A rewind may bring back any wish that was ever made.
    if (this.#wishes.get(ownerUID) === Infinity && this.#rewoundAt < 0) this.#wishes.set(ownerUID, this.position);
  }

  rewound() {
    this.#rewoundAt = this.position;
    this.recordsTamperedWith = true;
    this.#published.clear();
    for (const uid of this.#wishes.keys()) this.wish(uid);
  }

  observe() {
    this.position++;
    for (const { spec } of this.#store.list('LocalVolume')) this.#published.add(spec.volumeID);
    for (const { spec } of this.#store.list('LeakedVolume')) this.reached.add(spec.reason);
  }

  /** `since` is when the agent's pass began: it cannot know what happened between its last read and its write. */
  creating(volume: StoredVolume, since: number) {
    if (this.#published.has(idOf(volume)) && since > this.#rewoundAt)
      this.violations.push(`${idOf(volume)} was replaced by an empty volume`);
  }

  destroying(volume: StoredVolume, since: number) {
    const id = idOf(volume);
    this.reached.add(
      this.#store.list('LeakedVolume').some(({ spec }) => spec.volumeID === id) ? 'purged' : 'destroyed',
    );
    if ((this.#wishes.get(volume.owner.uid) ?? -1) < since)
      this.violations.push(`${id} was destroyed, and no user asked for that`);
    const pv = this.#store.list('PersistentVolume').find(({ spec }) => spec.local.path === volume.path);
    const bound = this.#store
      .list('PersistentVolumeClaim')
      .some(({ metadata }) => metadata.uid === pv?.spec.claimRef?.uid);
    if (bound && this.#rewoundAt < 0) this.violations.push(`${id} was destroyed under a bound claim`);
  }

  /** `seen`: an agent is running and has this disk. */
  checkAccounts(disk: Disk, seen: boolean) {
    for (const stored of disk.volumes.values()) {
      const id = idOf(stored);
      const volumes = this.#store.list('LocalVolume').filter((volume) => isFinalized(volume) && names(volume, id));
      const owners = volumes.filter(({ metadata }) => metadata.uid === stored.owner.uid);
      const records = this.#store.list('LeakedVolume').filter(({ spec }) => spec.volumeID === id);
      if (stored.owner.uid !== stored.key) this.reached.add('attached');
      if (volumes.length + records.length === 0 && (seen || !this.recordsTamperedWith))
        this.violations.push(`${id} is leaked silently`);
      // The record is written first, so an owner that is still being released has one.
      if (seen && records.length > 0 && owners.some(({ metadata }) => !metadata.deletionTimestamp))
        this.violations.push(`${id} has both an owner and a record`);
    }
  }

  /** Each deletion that still waits must say why, and that must be true. */
  checkDeletions(agentRunning: boolean) {
    for (const volume of this.#store.list('LocalVolume').filter(({ metadata }) => metadata.deletionTimestamp)) {
      const { metadata, spec, status } = volume;
      const causes = {
        ClaimExists: this.#store.list('PersistentVolumeClaim').some((claim) => claim.spec.volumeName === metadata.name),
        DeletionHeld: this.#store.get('LocalPool', 'default').spec.holdDeletion,
        AgentSilent: !agentRunning && this.#store.get('Node', 'a'),
        VolumeIDInUse: this.#store
          .list('LocalVolume')
          .some((other) => other !== volume && names(other, spec.volumeID ?? status.volumeID)),
      };
      const reason = status?.conditions?.find(({ type }) => type === 'Ready')?.reason;
      if (!causes[reason]) this.violations.push(`the deletion of ${metadata.name} is stuck, saying ${reason}`);
    }
  }
}
