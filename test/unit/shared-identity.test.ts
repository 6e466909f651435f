import { expect } from 'chai';
import { judgeIdentity, type IdentityFacts } from '../../src/controller/pool/judge-identity.ts';

describe("a shared pool's filesystem", () => {
  const rows: [string, Partial<IdentityFacts>, string | undefined][] = [
    ['nothing is known', {}, undefined],
    ['a new pool takes what most nodes find', { reported: ['local', 'nfs', 'nfs'] }, 'nfs'],
    ['a new pool goes by its data', { holdingData: ['nfs'], reported: ['local'] }, 'nfs'],
    ['it stays while data is on it', { current: 'nfs', holdingData: ['local', 'nfs'], reported: ['local'] }, 'nfs'],
    ['it stays while one node has it', { current: 'nfs', reported: ['local', 'local', 'nfs'] }, 'nfs'],
    ['it stays while no node has any', { current: 'nfs' }, 'nfs'],
    ['an empty pool follows its nodes', { current: 'nfs', reported: ['new'] }, 'new'],
    ['it goes back to its data', { current: 'local', holdingData: ['nfs'], reported: ['local', 'nfs'] }, 'nfs'],
    [
      'it stays on its data while no node has that',
      { current: 'nfs', holdingData: ['nfs'], reported: ['local'] },
      'nfs',
    ],
    ['a record of a former one does not stop it', { current: 'new', holdingData: ['old'], reported: ['new'] }, 'new'],
  ];
  for (const [name, facts, identity] of rows)
    it(name, () => expect(judgeIdentity({ holdingData: [], reported: [], ...facts })).to.equal(identity));
});
