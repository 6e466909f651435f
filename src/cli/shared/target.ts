import { InvalidArgumentError } from 'commander';
import { messageOf } from '../../kube/errors.ts';
import { parseName } from '../../runtime/flags.ts';

export interface Target {
  kind: 'volume' | 'claim' | 'pod' | 'snapshot' | 'group' | 'volumeSnapshot' | 'record' | 'backup';
  name: string;
  /** The name was given with no type. */
  isBare?: true;
}

/** A PersistentVolume has the name of its LocalVolume, so either stands for both. */
const SPELLINGS: Record<Target['kind'], string[]> = {
  volume: ['lvol', 'localvolume', 'localvolumes', 'pv', 'persistentvolume', 'persistentvolumes'],
  claim: ['pvc', 'persistentvolumeclaim', 'persistentvolumeclaims'],
  pod: ['pod', 'pods', 'po'],
  snapshot: ['snapshot', 'snapshots', 'lsnap', 'localsnapshot', 'localsnapshots'],
  group: ['group'],
  volumeSnapshot: ['volumesnapshot', 'volumesnapshots', 'vs'],
  backup: ['backup'],
  record: ['lleak', 'leakedvolume', 'leakedvolumes'],
};

const spelling = (type: string) => type.toLowerCase().replace(/\.(localvolume\.io|snapshot\.storage\.k8s\.io)$/, '');

export const isTypeName = (word: string) => Object.values(SPELLINGS).flat().includes(spelling(word));

/** Returns a parser for TYPE/NAME as kubectl writes it. A name without a type is taken to be of the first kind. */
export function targetOf(...kinds: [Target['kind'], ...Target['kind'][]]): (text: string) => Target {
  return (text) => {
    const slash = text.indexOf('/');
    const type = spelling(text.slice(0, slash));
    const kind = slash < 0 ? kinds[0] : kinds.find((candidate) => SPELLINGS[candidate].includes(type));
    const forms = kinds.map((each) => `${SPELLINGS[each][0] ?? ''}/NAME`).join(', ');
    if (!kind) throw new InvalidArgumentError(`It must be NAME or one of: ${forms}. A namespace goes in -n.`);
    try {
      return { kind, name: parseName(text.slice(slash + 1)), ...(slash < 0 && { isBare: true }) };
    } catch (error) {
      throw new InvalidArgumentError(`${messageOf(error)}.`);
    }
  };
}

/** Like `targetOf`, for an argument that can be repeated. */
export function targetsOf(...kinds: Parameters<typeof targetOf>) {
  return (text: string, earlier: Target[] = []) => [...earlier, targetOf(...kinds)(text)];
}
