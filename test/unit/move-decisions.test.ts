import { mayLiftFence } from '../../src/agent/replica/may-lift-fence.ts';
import { mayServe } from '../../src/agent/replica/may-serve.ts';
import { isCaughtUp } from '../../src/agent/replica/pace.ts';
import { judgeFailure, maySwitch } from '../../src/controller/move/judge-move.ts';
import type { Json } from '../lab/api.ts';
import { deleted, merge, reporting, verdicts } from './table.ts';

const atStage = (stage: string) => ({ status: { move: { stage } } });

const volume = (patch: Json = {}) =>
  merge(
    {
      kind: 'LocalVolume',
      metadata: { name: 'data', uid: 'v' },
      spec: { volumeID: 'pool:old' },
      status: {
        phase: 'Ready',
        fence: 'f1',
        move: { uid: 'm', stage: 'Fencing', copyName: 'copy', from: { volumeID: 'pool:old' } },
      },
    },
    patch,
  );
const replica = (patch: Json = {}) =>
  merge(
    {
      kind: 'LocalReplica',
      metadata: { name: 'copy' },
      spec: { nodeName: 'b', volume: { name: 'data' } },
      status: { copy: { fence: 'f1' }, ...reporting('Copied').status },
    },
    patch,
  );

verdicts('whether a move may switch', [
  ['the copy was verified under the present fence', () => maySwitch(volume(), replica()), true],
  ['under an earlier fence', () => maySwitch(volume({ status: { fence: 'f2' } }), replica()), false],
  [
    'neither has a fence',
    () => maySwitch(volume({ status: { fence: undefined } }), replica({ status: { copy: { fence: undefined } } })),
    false,
  ],
  ['the fence is about to be lifted', () => maySwitch(volume(atStage('Returning')), replica()), false],
  ['the copy has been lost since', () => maySwitch(volume(), replica(reporting('VolumeMissing'))), false],
  ['there is no copy', () => maySwitch(volume(), undefined), false],
]);

const failure = (source: Json, target: Json) => () =>
  judgeFailure('m', { name: 'data', uid: 'v', fromVolumeID: 'pool:old', poolName: 'p' }, source, target)?.reason;
verdicts('whether a move has failed', [
  ['all is well', failure(volume(), replica()), undefined],
  ['it has only just begun', failure(volume({ status: { move: undefined } }), undefined), undefined],
  ['its copy has no report yet', failure(volume(), replica({ status: undefined })), undefined],
  ['the link is broken', failure(volume(), replica(reporting('CopyInterrupted'))), undefined],
  ['the volume is gone', failure(undefined, replica()), 'VolumeDeleted'],
  ['it is being deleted', failure(volume(deleted), replica()), 'VolumeDeleted'],
  ['it was made anew', failure(volume({ metadata: { uid: 'other' } }), replica()), 'VolumeDeleted'],
  ['another move has it', failure(volume({ status: { move: { uid: 'other' } } }), replica()), 'CannotMove'],
  ['another move has had it', failure(volume({ spec: { volumeID: 'pool:new' } }), replica()), 'CannotMove'],
  ['it is on its way back', failure(volume(atStage('Returning')), replica()), 'CannotMove'],
  [
    'version 0.2.0 began it',
    failure(volume({ status: { move: { copyName: 'copy-of-data' } } }), undefined),
    'CannotMove',
  ],
  ['it is Lost', failure(volume({ status: { phase: 'Lost' } }), replica()), 'SourceLost'],
  ['its node is gone', failure(volume({ status: { phase: 'Orphaned' } }), replica()), 'SourceLost'],
  ['the copy is gone', failure(volume(), undefined), 'TargetLost'],
  ['the copy is being deleted', failure(volume(atStage('Copying')), replica(deleted)), 'TargetLost'],
  ["the copy's node is gone", failure(volume(), replica(reporting('NodeNotFound', 'NodePresent'))), 'TargetLost'],
  ["the copy's disk is gone", failure(volume(), replica(reporting('PoolMissing'))), 'TargetLost'],
  ['the target has no room', failure(volume(), replica(reporting('NoRoom'))), 'NoRoom'],
  ['the target has given up', failure(volume(), replica(reporting('CopyFailed'))), 'CopyFailed'],
]);

const serves = (facts: Json) => () =>
  mayServe({ copy: replica(), source: volume(), publicKey: 'b', peerKey: 'b', ...facts });
const clone = (patch: Json = {}) =>
  merge(
    {
      kind: 'LocalVolume',
      metadata: { name: 'clone' },
      spec: { source: { volumeName: 'data', copyAcrossNodes: true } },
    },
    patch,
  );
verdicts('whether a peer may read a volume', [
  ['the target of its move', serves({}), true],
  ["another node's key", serves({ peerKey: 'c' }), false],
  ['a target that has published no key', serves({ publicKey: undefined }), false],
  ['the move is called off', serves({ source: volume(atStage('Returning')) }), false],
  ['the move is over', serves({ source: volume({ status: { move: undefined } }) }), false],
  ['the volume has been switched', serves({ source: volume({ spec: { volumeID: 'pool:new' } }) }), false],
  ['the copy of an earlier move', serves({ copy: replica({ metadata: { name: 'earlier' } }) }), false],
  ['a move that names a snapshot', serves({ source: volume({ kind: 'LocalSnapshot' }) }), false],
  ['the copy is being deleted', serves({ copy: replica(deleted) }), false],
  ['a clone across nodes', serves({ copy: clone(), source: volume({ status: { move: undefined } }) }), true],
  [
    "a claim's clone of a volume that has gone to another namespace",
    serves({
      copy: clone({ metadata: { annotations: { 'localvolume.io/provisioned-for': 'claim' } } }),
      source: volume({ spec: { claimRef: { namespace: 'next' } } }),
    }),
    false,
  ],
  ['the copy of a move of version 0.2.0', serves({ copy: clone({ spec: { source: { moveName: 'off' } } }) }), false],
  ['a clone that is done', serves({ copy: clone({ spec: { volumeID: 'pool:clone' } }) }), false],
  ['a clone beside its source', serves({ copy: clone({ spec: { source: { copyAcrossNodes: undefined } } }) }), false],
]);

const lifts = (live: Json) => () =>
  mayLiftFence(live, { poolIdentity: 'pool', key: 'old', owner: { uid: 'v' } } as Json);
verdicts('whether a fence may be lifted', [
  ['the move is called off', lifts(volume(atStage('Returning'))), true],
  ['the move is gone', lifts(volume({ status: { move: undefined } })), true],
  ['it is verifying', lifts(volume()), false],
  ['it is committed', lifts(volume(atStage('Switching'))), false],
  ['it has switched', lifts(volume({ spec: { volumeID: 'pool:new' }, status: { move: undefined } })), false],
  ['the volume is gone', lifts(undefined), false],
  ['it was made anew', lifts(volume({ metadata: { uid: 'other' }, status: { move: undefined } })), false],
]);

const after =
  (...mebibytes: number[]) =>
  () =>
    isCaughtUp(mebibytes.map((size) => size * 2 ** 20));
verdicts('whether a copy has caught up', [
  ['no pass has compared yet', after(), false],
  ['little had changed', after(10), true],
  ['much had changed', after(1000), false],
  ['each pass finds far less', after(1000, 500), false],
  ['the pod writes as fast as it is copied', after(1000, 900), true],
  ['it has been tried often enough', after(12_800, 6400, 3200, 1600, 800, 400, 200, 100), true],
]);
