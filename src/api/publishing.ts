// How a volume is handed to pods, and what only the CSI form can do: limit its IO and encrypt it.
import * as z from 'zod';
import * as field from './fields.ts';
import { toBytes } from './quantity.ts';
import { LEAST_RATE, rateRules } from './rate.ts';

const operations = (description: string) => z.int().min(2).max(1_000_000_000).optional().describe(description);

export const ioLimits = z.object({
  readIOPS: operations('Reads in a second.'),
  writeIOPS: operations('Writes in a second.'),
  readBytesPerSecond: field.quantity('Bytes read in a second.').optional(),
  writeBytesPerSecond: field.quantity('Bytes written in a second.').optional(),
});

export type IOLimits = z.output<typeof ioLimits>;
export const IO_LIMIT_NAMES = ioLimits.keyof().options;

/** These fields outlive a LocalVolume in its record, so that its data comes back in the same form. */
export const publishing = z.object({
  publish: z
    .enum(['Local', 'CSI'])
    .optional()
    .describe('The form of its PersistentVolume; Local when left out. A change takes effect once no pod uses it.'),
  ioLimits: ioLimits.optional().describe('The most that each pod may do on it. It needs publish: CSI.'),
  encryption: z
    .object({ secretRef: z.object(field.namespacedName).describe('The Secret whose key "passphrase" opens it.') })
    .optional()
    .describe('Makes new storage a LUKS2 device, and must be set for storage that is one. It needs publish: CSI.'),
});

export type Publishing = z.output<typeof publishing>;

export const attributesClass = z
  .object({
    name: field.objectName('Its name.'),
    ioLimits: ioLimits.describe('Its parameters, each of which overrides the same one in spec.ioLimits.'),
  })
  .describe("The claim's VolumeAttributesClass. The controller fills it in.");

export type WithAttributes = Publishing & { attributesClass?: z.output<typeof attributesClass> };

/** A volume that is rebuilt, recovered or copied takes over the limits of an earlier one, whatever they are. */
const INHERITS_LIMITS = 'has(self.volumeID) || has(self.source)';

export const publishingRules: field.Rule[] = [
  ...['ioLimits', 'encryption', 'attributesClass'].map((name) => ({
    rule: `!has(self.${name}) || (has(self.publish) && self.publish == 'CSI')`,
    message: `${name} needs publish: CSI`,
    fieldPath: '.publish',
  })),
  ...rateRules('ioLimits.readBytesPerSecond', INHERITS_LIMITS),
  ...rateRules('ioLimits.writeBytesPerSecond', INHERITS_LIMITS),
];

/** The limits that are in force, or undefined if there are none. */
export function effectiveLimits(spec: WithAttributes): IOLimits | undefined {
  const limits = { ...spec.ioLimits, ...spec.attributesClass?.ioLimits };
  return Object.keys(limits).length > 0 ? limits : undefined;
}

/** What another volume with the same data takes over, or undefined for the `local` form. */
export function publishingOf(spec: WithAttributes | undefined): Publishing | undefined {
  if (spec?.publish !== 'CSI') return undefined;
  return { publish: 'CSI', ioLimits: effectiveLimits(spec), encryption: spec.encryption };
}

/** Reads the limits among a class's parameters, or says which one is wrong. */
export function readLimits(parameters: Record<string, string>): IOLimits | string {
  const limits: Record<string, string | number> = {};
  for (const name of IO_LIMIT_NAMES) {
    const text = parameters[name]?.trim();
    if (text === undefined) continue;
    const isCount = name.endsWith('IOPS');
    const amount = /^\d{1,12}(\.\d{1,6})?([KMGT]i|[kMGT])?$/.test(text) ? toBytes(text) : NaN;
    const isValid = isCount
      ? ioLimits.shape.readIOPS.safeParse(amount).success
      : amount >= LEAST_RATE && amount < 2 ** 53;
    const advice = isCount ? 'a number from 2 to 1000000000' : 'a quantity of at least 1Ki, such as 100Mi';
    if (!isValid) return `${name} "${text}". Use ${advice}.`;
    limits[name] = isCount ? amount : text;
  }
  return limits;
}
