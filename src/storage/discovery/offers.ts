import type { DiskReport, VolumeMode } from '../backend.ts';
import { StorageError } from '../error.ts';
import type { DiscoveryRecord } from '../files/format.ts';
import { describeUse } from '../files/mount-use.ts';
import type { Listing } from '../files/records.ts';
import type { Fs } from '../files/threads.ts';
import { requireReadable } from '../readable.ts';
import { claimOn } from './claims.ts';
import { readSignatures, type Disk } from './probe.ts';
import { LOST_AND_FOUND, type Entry, type Survey } from './survey.ts';

export type Known = Listing<DiscoveryRecord>;

export function modeOf(disk: Disk): VolumeMode {
  return disk.mount ? 'Filesystem' : 'Block';
}

export async function judge(survey: Survey, { name, probe }: Entry, known: Known): Promise<DiskReport> {
  if ('problem' in probe) return { name, state: 'Rejected', reason: probe.problem };
  const { disk } = probe;
  const report = { name, sizeBytes: disk.sizeBytes, volumeMode: modeOf(disk) };
  const record = known.records.find(({ diskID }) => disk.ids.includes(diskID));
  const names = survey.entriesFor(record?.diskID ?? disk.ids[0]).map((entry) => entry.name);
  const first = names.find((other) => other === record?.entry) ?? names[0] ?? name;
  if (name !== first) return { ...report, state: 'Rejected', reason: `it is a second name for the disk ${first}` };
  if (record) return { ...report, state: 'Taken', reason: `it belongs to volume ${record.owner.name}` };
  try {
    const reason = whyReserved(survey, name, disk, known) ?? whyUnfit(disk) ?? (await whyUsed(survey, disk));
    return reason ? { ...report, state: 'Rejected', reason } : { ...report, state: 'Offered' };
  } catch (error) {
    if (!(error instanceof StorageError)) throw error;
    return { ...report, state: 'Rejected', reason: `it cannot be examined: ${error.message}` };
  }
}

function whyReserved(survey: Survey, name: string, disk: Disk, { records, unreadable }: Known): string | undefined {
  if (unreadable[0]) return `it may belong to the volume whose record is unreadable, ${unreadable[0].name}`;
  const claim = claimOn(disk);
  if (claim) return `it shares its disk with volume ${claim.owner.name} of pool ${claim.poolName}`;
  const former = records.find(({ path, entry }) => path === disk.place.path || entry === name);
  if (former && survey.entriesFor(former.diskID).length > 0) {
    return `volume ${former.owner.name} was found under this name or path; give it another`;
  }
  return former && `it stands in the place of the missing disk of volume ${former.owner.name}; give it another name`;
}

function whyUnfit({ device, mount }: Disk): string | undefined {
  if (device.readOnly || mount?.options.includes('ro')) return 'it is read-only';
  return !mount && device.partitions.length > 0 ? `it has partitions: ${device.partitions.join(', ')}` : undefined;
}

async function whyUsed(survey: Survey, disk: Disk): Promise<string | undefined> {
  const use = describeUse(await survey.useOf(disk));
  if (use) return `it is in use: ${use}`;
  if (!disk.mount) await requireReadable(survey.host, disk.device.node, disk.sizeBytes);
  const data = disk.mount
    ? await disk.files.run(firstFile, survey.host.file(disk.place.path), LOST_AND_FOUND)
    : (await readSignatures(survey.host, disk.device.node)).map(({ type }) => `the signature of ${type}`)[0];
  return data && `it holds data, such as ${data}`;
}

function firstFile(fs: Fs, top: string, lostAndFound: string): string | undefined {
  const firstTwo = (path: string) => {
    const directory = fs.opendirSync(path);
    try {
      return [directory.readSync(), directory.readSync()].filter((entry) => entry !== null);
    } finally {
      directory.closeSync();
    }
  };
  const entries = firstTwo(top);
  const other = entries.find((entry) => entry.name !== lostAndFound || !entry.isDirectory());
  if (other || entries.length === 0) return other?.name;
  const [recovered] = firstTwo(`${top}/${lostAndFound}`);
  return recovered && `${lostAndFound}/${recovered.name}`;
}
