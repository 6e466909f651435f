import { expect } from 'chai';
import * as fc from 'fast-check';
import { classifyVolumes } from '../../src/storage/lvm/group/ownership.ts';
import { parseReport } from '../../src/storage/lvm/group/report.ts';
import { capacity } from '../../src/storage/lvm/space/capacity.ts';
import { stripedFreeBytes } from '../../src/storage/lvm/space/placement.ts';
import { report } from '../lab/lvm-report.ts';

const Gi = 2 ** 30;

describe('an LVM report', () => {
  it('tells active, open and unknown apart', () => {
    const rows = ['-wi-ao----', '-wi-a-----', '-wi-------', '-wi-XX----'].map((lv_attr) => ({ lv_attr }));
    expect(parseReport(report(rows)).volumes.map(({ active, open }) => [active, open])).to.deep.equal([
      [true, true],
      [true, false],
      [false, false],
      [false, undefined],
    ]);
  });

  it('tells that a pvmove is moving an LV', () => {
    const rows = ['-wI-ao----', '-wi-ao----'].map((lv_attr) => ({ lv_attr }));
    expect(parseReport(report(rows)).volumes.map(({ moving }) => moving)).to.deep.equal([true, false]);
  });

  it('keeps every size and tag', async () => {
    const volume = fc.record({ sizeBytes: fc.maxSafeNat(), tags: fc.array(fc.stringMatching(/^[\w/=:.+-]+$/)) });
    await fc.assert(
      fc.property(fc.array(volume), (volumes) => {
        const parsed = parseReport(report(volumes.map((v) => ({ lv_size: `${v.sizeBytes}`, lv_tags: v.tags.join() }))));
        expect(parsed.volumes.map(({ sizeBytes, tags }) => ({ sizeBytes, tags }))).to.deep.equal(volumes);
      }),
    );
  });

  it('is refused when it is cut short anywhere', () => {
    const text = report([{}, { lv_name: 'b' }]);
    for (let end = 0; end < text.length; end++) expect(() => parseReport(text.slice(0, end))).to.throw(/cannot read/);
  });

  it('is refused when it lists fewer volumes than the group has, no group, or a size with a unit', () => {
    expect(() => parseReport(report([{}], { lv_count: '2' }))).to.throw(/1 of the 2/);
    expect(() => parseReport('{"report": []}')).to.throw(/cannot read/);
    expect(() => parseReport(report([{ lv_size: '1.00g' }]))).to.throw(/lv_size/);
  });
});

describe("a thin pool's capacity", () => {
  const lvm = { volumeGroup: 'data', thin: { name: 'thin', overcommitPercent: 300 } };
  function measure(fields, reservations = new Map()) {
    const thin = { lv_name: 'thin', lv_layout: 'thin,pool', lv_attr: 'twi-aotz--', lv_size: `${10 * Gi}` };
    const usage = { lv_metadata_size: '8000000', data_percent: '50.00', metadata_percent: '10.00' };
    const volume = { lv_layout: 'thin,sparse', pool_lv: 'thin', lv_size: `${4 * Gi}` };
    const listing = classifyVolumes(
      parseReport(report([{ ...thin, ...usage, ...fields }, volume, { lv_name: 'thick' }])),
    );
    return capacity({ name: 'p', reserveBytes: Gi, wipe: 'Zero', lvm }, listing, reservations);
  }

  it('is the overcommitted size, less the reserve, every thin volume and those on their way', () => {
    const reservations = new Map([
      ['here', { sizeBytes: 2 * Gi, thinPool: 'thin' }],
      ['thick', { sizeBytes: Gi, thinPool: undefined }],
    ]);
    const { limit, ...space } = measure({}, reservations);
    expect(limit).to.contain('Thin pool data/thin');
    expect(space).to.deep.equal({
      sizeBytes: 10 * Gi,
      availableBytes: (27 - 4 - 2) * Gi,
      largestVolumeBytes: (27 - 4 - 2) * Gi,
      thin: {
        dataBytes: 10 * Gi,
        dataUsedBytes: 5 * Gi,
        metadataBytes: 8_000_000,
        metadataUsedBytes: 800_000,
        bookedBytes: 4 * Gi,
      },
    });
  });

  for (const [fields, problem] of [
    [{ data_percent: '95.00' }, /95% full/],
    [{ metadata_percent: '75.00' }, /75% of its metadata/],
    [{ metadata_percent: '80.00', lv_metadata_size: '800000000' }, /80% of its metadata/],
    [{ lv_attr: 'twi-aotzM-' }, /metadata/],
    [{ lv_attr: 'twi-aotzF-' }, /failed/],
    [{ lv_attr: 'twi-aot---' }, /old data/],
    [{ data_percent: '', metadata_percent: '' }, /not active/],
    [{ lv_layout: 'linear' }, /not a thin pool/],
    [{ lv_name: 'other' }, /does not exist/],
  ] as const) {
    it(`is nothing with ${JSON.stringify(fields)}`, () => {
      expect(measure(fields)).to.include({ availableBytes: 0 }).and.have.property('problem').that.matches(problem);
    });
  }
});

describe('free space for stripes', () => {
  for (const [free, stripes, expected] of [
    [[10, 4], 1, 14],
    [[10, 4], 2, 8],
    [[10, 4, 4], 2, 16],
    [[10, 4], 3, 0],
  ] as const) {
    it(`of ${stripes} on disks with ${free.join(', ')} is ${expected}`, () => {
      const disks = free.map((freeBytes, index) => ({ path: '', uuid: `${index}`, freeBytes }));
      expect(stripedFreeBytes(disks, stripes)).to.equal(expected);
    });
  }
});
