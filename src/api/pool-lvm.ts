// The part of a LocalPool that describes a volume group.
import * as z from 'zod';
import * as field from './fields.ts';

function lvmName(description: string) {
  const message = 'must be an LVM name: letters, digits and "+_.-", not starting with "-" or "."';
  return field.text(description, 64, '^[A-Za-z0-9+_][-A-Za-z0-9+_.]*$', message);
}

const devicePattern = field.text(
  'One path or glob.',
  256,
  String.raw`^/dev/disk/by-[a-z]+/[^/\s]+$`,
  'must be a stable path or glob such as /dev/disk/by-id/nvme-*; names such as /dev/sdb change between boots',
);

const STABLE_PATH = String.raw`/dev/disk/by-[a-z]+/[^/\s*?\[{]+`;
const PV_UUID = '[A-Za-z0-9!#]{6}(-[A-Za-z0-9!#]{4}){5}-[A-Za-z0-9!#]{6}';
const STABLE_ADVICE = 'with no glob; names such as /dev/sdb change between boots';
const MAX_DISK_ENTRIES = 64;

function diskEntries(description: string, device: z.ZodString) {
  return z
    .array(z.object({ nodeName: field.objectName('The node.'), device }))
    .max(MAX_DISK_ENTRIES)
    .optional()
    .describe(description);
}

const raid = z.object({
  level: z.enum(['raid1', 'raid10', 'raid5', 'raid6']).describe('They need at least 2, 4, 3 and 5 disks.'),
  integrity: z
    .boolean()
    .default(false)
    .describe('Keep a checksum of each sector, and mend a bad one from another leg. Thick volumes only.'),
  scrubEvery: field
    .text(
      'How often the legs are compared, such as 30d. Never, when left out.',
      16,
      '^[1-9][0-9]{0,4}[dhms]$',
      'must be a whole number of days, hours, minutes or seconds, such as 30d or 12h',
    )
    .optional(),
});

export const lvm = z
  .object({
    volumeGroup: lvmName('The volume group. Immutable.'),
    thin: z
      .object({
        name: lvmName('The thin pool in that group, created when absent. Immutable.'),
        overcommitPercent: z
          .int()
          .min(1)
          .max(100_000)
          .default(100)
          .describe("How much may be booked, as a percentage of the thin pool's size."),
        autoExtend: z
          .boolean()
          .optional()
          .describe(
            "Start small, and grow from the group's free space. Left out, only a thin pool that an agent built grows.",
          ),
        trimEvery: field
          .text(
            'How often mounted volumes are trimmed, such as 12h, or never; 24h when left out. A pool that runs short is trimmed at once.',
            16,
            '^([1-9][0-9]{0,4}[dhms]|never)$',
            'must be a whole number of days, hours, minutes or seconds, such as 24h or 7d, or the word never',
          )
          .optional(),
      })
      .optional()
      .describe('Make thin volumes, which allow snapshots and clones. Volumes are thick when this is left out.'),
    stripes: z
      .int()
      .min(1)
      .max(128)
      .optional()
      .describe(
        'Stripe new volumes, or a new thin pool, over this many disks. With raid, copies and parity come on top.',
      ),
    raid: raid.optional().describe('Make new volumes, or a new thin pool, survive the loss of a disk.'),
    devices: z
      .array(devicePattern)
      .max(32)
      .optional()
      .describe('Build the group, if it is absent, from the blank disks that match.'),
    extend: z
      .boolean()
      .optional()
      .describe('Blank disks that match later join the group too, and any disk that grows is used.'),
    add: diskEntries(
      'Blank disks that join the group on one node.',
      field.text(
        'A stable path.',
        256,
        `^${STABLE_PATH}$`,
        `must be a stable path such as /dev/disk/by-id/nvme-X, ${STABLE_ADVICE}`,
      ),
    ),
    retire: diskEntries(
      'Disks whose data is moved or rebuilt elsewhere, and that then leave the group.',
      field.text(
        "A stable path, or the physical volume's UUID.",
        256,
        `^(${STABLE_PATH}|${PV_UUID})$`,
        `must be the UUID of a physical volume, or a stable path such as /dev/disk/by-id/nvme-X, ${STABLE_ADVICE}`,
      ),
    ),
  })
  .meta({
    description: 'Logical volumes from a volume group.',
    ...field.rules(
      ...field.immutable('volumeGroup'),
      {
        rule: 'has(self.thin) == has(oldSelf.thin) && (!has(self.thin) || self.thin.name == oldSelf.thin.name)',
        message: 'the thin pool is immutable',
        fieldPath: '.thin',
      },
      {
        rule: '!has(self.raid) || !self.raid.integrity || !has(self.thin)',
        message: 'LVM cannot keep checksums under a thin pool; leave out thin, or integrity',
        fieldPath: '.raid.integrity',
      },
      {
        rule: "!has(self.raid) || !has(self.stripes) || (self.raid.level == 'raid1' ? self.stripes == 1 : self.stripes >= (self.raid.level == 'raid6' ? 3 : 2) && self.stripes <= 32)",
        message:
          'raid1 has no stripes, raid10 and raid5 have 2 to 32, and raid6 has 3 to 32; leave stripes out for the fewest',
        fieldPath: '.stripes',
      },
    ),
  });
