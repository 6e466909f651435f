/**
 * The kubelet tells a CSI plugin only the first of a PersistentVolume's access modes. So ReadOnlyMany comes last, and
 * makes a volume read-only only if it has no other.
 */
export function writableFirst<Mode extends string>(modes: Mode[]): Mode[] {
  return modes.toSorted((first, second) => Number(first === 'ReadOnlyMany') - Number(second === 'ReadOnlyMany'));
}
