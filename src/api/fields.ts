// Fields and CEL rules that several kinds share.
import * as z from 'zod';

export interface Rule {
  rule: string;
  message: string;
  reason?: 'FieldValueForbidden';
  fieldPath?: string;
  /** The rule also runs when the object is created, and `oldSelf` is then an empty optional. */
  optionalOldSelf?: true;
}

export const rules = (...list: Rule[]) => ({ 'x-kubernetes-validations': list });

/** These rules belong on the parent object, because a rule on a field does not run when it is added or removed. */
export function immutable(...fields: string[]): Rule[] {
  return fields.map((field) => ({
    rule: celUnchanged(field),
    message: `${field} is immutable`,
    fieldPath: `.${field}`,
  }));
}

export function immutableOnceSet(...fields: string[]): Rule[] {
  return fields.map((field) => ({
    rule: `!has(oldSelf.${field}) || oldSelf.${field} == '' || (has(self.${field}) && self.${field} == oldSelf.${field})`,
    message: `${field} is immutable once it is set`,
    fieldPath: `.${field}`,
  }));
}

/**
 * A string that must match a pattern. It uses a CEL rule, because the error of an OpenAPI pattern shows the user only
 * the regular expression.
 */
export function text(description: string, maxLength: number, pattern: string, message: string) {
  return z
    .string()
    .max(maxLength)
    .meta({ description, ...rules({ rule: `self.matches(r'${pattern}')`, message }) });
}

const DNS_NAME = '[a-z0-9]([-a-z0-9.]*[a-z0-9])?';
const NAME_MESSAGE = 'must be a Kubernetes name: lower-case letters, digits, "-" and "."';

export const objectName = (description: string) => text(description, 253, `^${DNS_NAME}$`, NAME_MESSAGE);
export const nameOrEmpty = (description: string) => text(description, 253, `^(${DNS_NAME})?$`, NAME_MESSAGE);

export const namespacedName = {
  namespace: objectName('Its namespace.'),
  name: objectName('Its name.'),
};

export function volumeID(description: string) {
  const message = 'must be the volumeID of a LocalVolume, LocalSnapshot or LeakedVolume, copied whole';
  return text(description, 129, '^([A-Za-z0-9][-A-Za-z0-9]*:[A-Za-z0-9][-A-Za-z0-9]*)?$', message);
}

/** A CEL expression for the quantity in an integer-or-string field. */
export const celQuantity = (field: string) =>
  `(type(${field}) == int ? quantity('0').add(int(${field})) : quantity(${field}))`;

export function quantity(description: string, { allowZero = false } = {}) {
  const form = String.raw`self.matches(r'^[+]?[0-9.]{1,24}([a-zA-Z]i?|[eE][-+]?[0-9]{1,2})?$') && isQuantity(self)`;
  return z.union([z.int(), z.string()]).meta({
    description,
    'x-kubernetes-int-or-string': true,
    ...rules({
      rule: `(type(self) == int || (${form})) && ${celQuantity('self')}.compareTo(quantity('0')) ${allowZero ? '>=' : '>'} 0`,
      message: `must be a ${allowZero ? '' : 'positive '}quantity, spelled like 10Gi, 512Mi or 500M: a capital letter, no space and no "B"`,
      // Under the default reason, the API server quotes the value of an integer-or-string field as "".
      reason: 'FieldValueForbidden',
    }),
  });
}

export const optionalString = (description: string, maxLength: number) =>
  z.string().max(maxLength).optional().describe(description);

export const time = (description: string) => z.string().max(40).meta({ format: 'date-time', description });

export const deletionPolicy = z.enum(['Delete', 'Retain']);
export const volumeMode = z.enum(['Filesystem', 'Block']);
export const accessMode = z.enum(['ReadWriteOnce', 'ReadWriteOncePod', 'ReadWriteMany', 'ReadOnlyMany']);
export const fsType = z.enum(['ext4', 'xfs']);
export const ownerKind = z.enum(['LocalVolume', 'LocalSnapshot', 'LocalReplica']);
export const phase = z.enum(['Pending', 'Ready', 'Lost', 'Orphaned', 'Deleting']);

export type DeletionPolicy = z.infer<typeof deletionPolicy>;
export type OwnerKind = z.infer<typeof ownerKind>;
export type Phase = z.infer<typeof phase>;

export const servedBy = optionalString('In a shared pool: the node whose agent does the work at present.', 253);

export const keyFingerprint = optionalString('A short, salted hash of the passphrase that last opened the data.', 128);

/** The oldest of a volume's notes is dropped to make room for one more. */
export const MAX_RESTORE_NOTES = 256;

export const restoreNotes = z
  .array(z.string().max(64))
  .max(MAX_RESTORE_NOTES)
  .optional()
  .describe('The LocalRestores that have given the claim data, each by its name and source. None of them runs again.');

/** With the default, a new object shows its phase before any controller has seen it. */
export const pendingStatus = <Status extends z.ZodObject>(status: Status, description: string) =>
  status.optional().meta({ description, default: { phase: 'Pending' } });

/** The status fields that all owners of storage have in common. */
export const storageStatus = {
  phase: phase
    .optional()
    .describe('Lost: the node is there but the storage is not. Orphaned: the Node is gone. Both heal by themselves.'),
  volumeID: optionalString('The storage that an agent has taken up for this object.', 129),
  capacity: optionalString('The real size.', 32),
  volumeMode: volumeMode.optional().describe('What the storage was made as.'),
  fsType: fsType.optional().describe('The filesystem that the agent made on the device, if any.'),
  encrypted: z.boolean().optional().describe('The storage is a LUKS device.'),
  keyFingerprint,
  servedBy,
};

/** Refuses a spec.volumeID other than the storage that the agent has already reported, which would then leak. */
export const agreesWithStatus: Rule = {
  rule:
    "!has(self.spec.volumeID) || self.spec.volumeID == '' || !has(self.status) || !has(self.status.volumeID) || " +
    'self.spec.volumeID == self.status.volumeID',
  message: 'this object already has storage of its own; create another to attach a different volumeID',
  fieldPath: '.spec.volumeID',
};

/** A CEL test that an optional field is as it was. The API server finds `?.` too costly for that. */
export function celUnchanged(path: string): string {
  const [now, before] = [`self.${path}`, `oldSelf.${path}`];
  return `has(${now}) == has(${before}) && (!has(${now}) || ${now} == ${before})`;
}
