import { expect } from 'chai';
import { outgrown } from '../../src/agent/space/findings.ts';
import { usageOfDirectory, usageToReport } from '../../src/agent/space/usage.ts';
import { ceilingOf } from '../../src/binding/ceiling.ts';
import { writeFault } from '../../src/binding/write-fault.ts';
import { explainToTenant } from '../../src/cli/explain/tenant.ts';
import { describeKeptBlocks } from '../../src/cli/top/use.ts';
import { nextRequest } from '../../src/controller/space/auto-grow.ts';
import { BlockCounts } from '../../src/storage/lvm/thin/block-counts.ts';
import { bookedBytes } from '../../src/storage/lvm/thin/booking.ts';
import type { Json } from '../lab/api.ts';
import { merge } from './table.ts';

const Mi = 2 ** 20;

describe("a thin pool's booking", () => {
  const pool: Json = { name: 'thin', sizeBytes: 1000 * Mi, dataPercent: 29.99 };
  const lv = (uuid: string, sizeMi: number, readOnly = false) => ({
    uuid,
    thinPool: 'thin',
    sizeBytes: sizeMi * Mi,
    readOnly,
  });
  function booked(volumes: Json[], { counted = [] as string[], metas = {}, cutSince = '' } = {}) {
    const blockCounts = new BlockCounts();
    const lvs = new Map(counted.map((uuid) => [`${uuid} read-only `, {}]));
    const startedAt = performance.now() - 1;
    if (cutSince) blockCounts.noteCut(cutSince);
    if (counted.length > 0) blockCounts.store('thin', { startedAt, keptBytes: 10 * Mi, lvs } as Json);
    const owned = new Map(
      volumes.flatMap((each) => (metas[each.uuid] ? [[each.uuid, { lv: each, meta: metas[each.uuid] }]] : [])),
    );
    return Math.round(bookedBytes({ volumes, owned, blockCounts } as Json, pool) / Mi);
  }
  const [data, snapshot, small] = [lv('data', 400), lv('one', 400, true), lv('two', 20, true)];

  it('is the sizes of the volumes, while there is no snapshot', () =>
    expect(booked([data, lv('more', 50)])).to.equal(450));
  it('adds what is in use, until the blocks are counted', () => expect(booked([data, snapshot])).to.equal(700));
  it('adds no more than the size of a snapshot', () => expect(booked([data, small])).to.equal(420));
  it('adds what a count has found', () => expect(booked([data, snapshot], { counted: ['one'] })).to.equal(410));
  it('adds a later snapshot in full', () =>
    expect(booked([data, snapshot, small], { counted: ['one'] })).to.equal(430));
  it('trusts no count of a snapshot that was cut anew meanwhile', () =>
    expect(booked([data, snapshot], { counted: ['one'], cutSince: 'one' })).to.equal(700));
  it('takes a fenced volume for writable until it has been left', () => {
    const owner = { kind: 'LocalVolume' };
    expect(booked([snapshot], { metas: { one: { owner, fence: 'f' } } })).to.equal(400);
    expect(booked([snapshot], { metas: { one: { owner, fence: 'f', moved: true } } })).to.equal(300);
  });
});

describe("a volume's usage", () => {
  const usageOf = (usedMi: number, totalMi = 1000, freeInodes = 100) => ({
    ...{ usedBytes: usedMi * Mi, freeBytes: (totalMi - usedMi) * Mi, totalBytes: totalMi * Mi },
    ...{ totalInodes: 100, freeInodes },
  });
  const measure = (before: Json, usage?: Json, volumeMi = 1000) =>
    usageToReport(before, { volumeBytes: volumeMi * Mi, usage });
  const at = (usedMi: number) => measure(undefined, usageOf(usedMi));

  it('costs no write while it is small, steady or not known', () =>
    expect([at(49), measure(at(500), usageOf(549)), measure(at(500), usageOf(451)), measure(at(500))]).to.eql(
      Array(4).fill(undefined),
    ));

  it('is written when it moves by 5%, or crosses the mark for growth', () => {
    expect(measure(at(500), usageOf(550))?.filesystem?.usedBytes).to.equal(550 * Mi);
    expect(measure(at(790), usageOf(800))?.filesystem?.usedBytes).to.equal(800 * Mi);
    expect(measure(at(500), usageOf(500, 1000, 95))?.filesystem?.inodesPercent).to.equal(5);
  });

  it('keeps to the former size of a volume until its filesystem has followed', () => {
    expect(measure(at(800), usageOf(900), 1250)?.filesystem?.volumeBytes).to.equal(1000 * Mi);
    expect(measure(at(800), usageOf(800, 1250), 1250)?.filesystem?.volumeBytes).to.equal(1250 * Mi);
  });

  it("gives a directory none of its filesystem's inodes", () =>
    expect(usageOfDirectory({ sizeBytes: Mi, sizeEnforced: true }, usageOf(1, 1000, 0), 0)).to.include({
      totalInodes: 0,
    }));

  it('has outgrown a directory only beyond what its blocks round up to', () =>
    expect([undefined, 100, 102, 103].map((mi) => outgrown(100 * Mi, mi && mi * Mi)?.reason)).to.eql([
      ...[undefined, undefined, undefined, 'SizeExceeded'],
    ]));
});

describe('a claim that grows by itself', () => {
  const filesystem = { usedBytes: 80, freeBytes: 20, volumeBytes: 400 * Mi };
  const base = {
    spec: { size: '400Mi' },
    status: { phase: 'Ready', capacity: '400Mi', growUpTo: '1Gi', usage: { filesystem } },
  };
  const usage = (fields: object) => ({ status: { usage: { filesystem: fields } } });
  for (const [name, change, expected, requestMi = 400] of [
    ['is 80% full', {}, 500 * Mi],
    ['is less full', usage({ usedBytes: 79 }), undefined],
    ['runs out of inodes', usage({ usedBytes: 1, inodesPercent: 80 }), 500 * Mi],
    ['is near its ceiling', { status: { growUpTo: '410Mi' } }, 410 * Mi],
    ['is at its ceiling', { status: { growUpTo: '400Mi' } }, 'AtCeiling'],
    ['is larger than its ceiling', { status: { growUpTo: '100Mi' } }, 'AtCeiling'],
    ['has asked already', {}, undefined, 500],
    ['has grown, and its filesystem has not', usage({ volumeBytes: 320 * Mi }), undefined],
    ['is being moved', { status: { move: {} } }, undefined],
    ['is Lost', { status: { phase: 'Lost' } }, undefined],
  ] as [string, object, unknown, number?][])
    it(`and ${name} gets ${String(expected)}`, () =>
      expect(nextRequest(merge(base, change), requestMi * Mi)).to.equal(expected));

  it('reads its ceiling as people write it, or says what is wrong', () => {
    const ofClass: Json = { metadata: { name: 'fast' }, parameters: { growUpTo: '2Gi' } };
    const read = (text?: string) =>
      ceilingOf({ metadata: { annotations: { 'localvolume.io/grow-up-to': text } } } as Json, ofClass);
    expect([read(), read(' 1Gi\n'), read('Never')]).to.eql([{ bytes: 2 ** 31 }, { bytes: 2 ** 30 }, undefined]);
    for (const text of ['500', '500GB', '500m', '', '-1Gi'])
      expect(read(text)).to.have.property('problem').that.contains(`grow-up-to is "${text}"`);
  });
});

describe('the advice on a full thin pool', () => {
  const report: Json = { name: 'thin', size: '1000Mi', thin: { dataPercent: 100, pressure: 'Full' } };
  const adviceFor = (...conditions: Json[]) => {
    const [volume, node]: Json[] = [
      { spec: { poolName: 'thin' }, status: { conditions } },
      { status: { pools: [report] } },
    ];
    return writeFault(volume, node)?.message;
  };

  it('is to delete files and the snapshots that hold them', () =>
    expect(adviceFor()).to.match(/Deleting files makes room, unless snapshots hold them/));

  it('is not to delete the files of a filesystem that has failed', () =>
    expect(adviceFor({ type: 'FilesystemFault', status: 'True', reason: 'FilesystemFailed' }))
      .to.match(/deleting its files frees nothing.*mounted anew/)
      .and.not.contain('makes room'));

  it("says how much no claim maps, unless that could be the reports' error", () => {
    const kept = (thinMi: number) =>
      describeKeptBlocks(report, [
        {
          metadata: {},
          spec: { poolName: 'thin', size: '2000Mi' },
          status: { usage: { thinBytes: thinMi * Mi } },
        } as Json,
      ]);
    expect(kept(600)).to.contain('About 400Mi of pool thin');
    expect(kept(900)).to.equal(undefined);
  });

  it("tells a namespace's editor how to mount a filesystem anew, and what else keeps the claim from growing", () => {
    const conditions = [
      { type: 'LocalVolumeFault', reason: 'FilesystemFailed', message: 'It must be mounted anew.' },
      { type: 'LocalVolumeGrowthBlocked', reason: 'AtCeiling', message: 'It has reached its ceiling.' },
    ];
    const claim = { metadata: { name: 'data' }, spec: { volumeName: 'vol' }, status: { phase: 'Bound', conditions } };
    const view: Json = { namespace: 'db', claims: [claim], pods: [], restores: [], warnings: {} };
    const [{ fault }] = explainToTenant(view, { kind: 'claim', name: 'data' });
    expect(fault?.message).to.match(/mounted anew.*scale its workload to zero.*reached its ceiling/);
  });
});
