import { expect } from 'chai';
import { keptSourceOf } from '../../src/cli/abandon/kept-source.ts';
import type { Json } from '../lab/api.ts';

describe("a lost volume's kept source", () => {
  const successor = { name: 'db', uid: 'uid', volumeID: 'b:key', claim: { namespace: 'shop', name: 'data' } };
  const record: Json = {
    metadata: { name: 'a-record', creationTimestamp: '2026-01-01T00:00:00Z' },
    spec: { nodeName: 'a', poolName: 'default', volumeID: 'a:key', size: '1Gi', reason: 'Moved', successor },
  };
  const offeredTo = (namespace: string) => {
    const volume: Json = { metadata: successor, spec: { volumeID: 'b:key', claimRef: { namespace, name: 'data' } } };
    return keptSourceOf(volume, [record], { liveAgents: new Set(['a']) })?.recordName;
  };

  it('is offered to the tenant whose data it holds, and to no later tenant of the volume', () => {
    expect([offeredTo('shop'), offeredTo('other')]).to.eql(['a-record', undefined]);
  });
});
