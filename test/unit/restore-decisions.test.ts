import { isAbandoned, isSecured, judgeMember, mayReplace } from '../../src/controller/restore/judge-restore.ts';
import type { Json } from '../lab/api.ts';
import { deleted, merge, reporting, verdicts } from './table.ts';

const available = (observedGeneration = 2) => ({
  status: { conditions: [{ type: 'StorageReady', status: 'True', reason: 'Available', observedGeneration }] },
});
const claim = { metadata: { uid: 'c' }, spec: { volumeName: 'data' } };
const volume = {
  kind: 'LocalVolume',
  metadata: { name: 'data' },
  spec: { volumeID: 'pool:present', claimRef: { uid: 'c' } },
  status: { phase: 'Ready', fence: 'f', move: { uid: 'r', name: 'back', stage: 'Fencing' } },
};
const record = {
  metadata: { generation: 2 },
  spec: { deletionPolicy: 'Retain', volumeMode: 'Filesystem' },
  ...available(),
};
const entry = { name: 'data', volumeName: 'data', source: 'it', claimUID: 'c', fromVolumeID: 'pool:present' };

const replacing = { entry: { ...entry, action: 'Replace', recordName: 'old' }, claim, volume, record };
const binding = { entry: { ...entry, action: 'Bind', recordName: 'old' }, claim, record };
const copying = {
  entry: { ...entry, action: 'Bind', snapshot: { volumeID: 'pool:night' } },
  claim,
  snapshot: { metadata: {}, spec: { volumeID: 'pool:night' }, status: { volumeMode: 'Filesystem' } },
  replica: { kind: 'LocalReplica', metadata: {}, spec: {}, ...reporting('Copying') },
};

const judging =
  (base: Json) =>
  (patch: Json = {}) =>
  () =>
    judgeMember('r', merge(base, patch))?.reason;
const [replace, bind, copy] = [judging(replacing), judging(binding), judging(copying)];
const move = (fields: Json, status = {}) => ({ volume: { status: { move: fields, ...status } } });

verdicts("why a restore gives up on a claim's switch", [
  ['all is well', replace(), undefined],
  ['the volume has yet to be enlisted', replace(move(undefined)), undefined],
  ['the claim is gone', replace({ claim: undefined }), 'ClaimChanged'],
  ['it was made anew', replace({ claim: { metadata: { uid: 'other' } } }), 'ClaimChanged'],
  ['it is being deleted', replace({ claim: deleted }), 'ClaimChanged'],
  ['its volume is gone', replace({ volume: undefined }), 'ClaimChanged'],
  ['its volume is being deleted', replace({ volume: deleted }), 'ClaimChanged'],
  ['it has moved', replace({ volume: { spec: { volumeID: 'pool:moved' } } }), 'ClaimChanged'],
  ['it serves another claim', replace({ volume: { spec: { claimRef: { uid: 'other' } } } }), 'ClaimChanged'],
  ['its newest data is elsewhere', replace({ volume: reporting('MovedAway') }), 'ClaimChanged'],
  ['a move has it', replace(move({ uid: 'm' })), 'ClaimChanged'],
  ['it is on its way back', replace(move({ stage: 'Returning' })), 'ClaimChanged'],
  [
    'a move cannot return it to a lost node',
    replace(move({ uid: 'm', stage: 'Returning' }, { phase: 'Lost' })),
    undefined,
  ],
]);

const waiting = { kind: 'LocalVolume', metadata: {}, spec: {} };
verdicts('why it gives up on a claim that has no volume', [
  ['all is well', bind(), undefined],
  ['the claim names no volume yet', bind({ claim: { spec: { volumeName: undefined } } }), undefined],
  ['a volume of the name waits to be filled', bind({ volume: waiting }), undefined],
  ['that has got storage', bind({ volume: { ...waiting, spec: { volumeID: 'pool:blank' } } }), 'ClaimChanged'],
  ['that is being deleted', bind({ volume: { ...waiting, ...deleted } }), 'ClaimChanged'],
  ['the claim has yet to be made', bind({ entry: { action: 'Create' }, claim: undefined }), undefined],
  ['the claim is gone', bind({ claim: undefined }), 'ClaimChanged'],
  ['it is being deleted', bind({ claim: deleted }), 'ClaimChanged'],
  ['it is being provisioned for', bind({ blank: waiting }), 'ClaimChanged'],
  ['it names another volume', bind({ claim: { spec: { volumeName: 'other' } } }), 'ClaimChanged'],
  ['it has another mode than the record', bind({ claim: { spec: { volumeMode: 'Block' } } }), 'ClaimChanged'],
  ['it has another mode than the snapshot', copy({ claim: { spec: { volumeMode: 'Block' } } }), 'ClaimChanged'],
]);

verdicts('why it gives up on its data', [
  [
    "a backup's data needs no replica or snapshot",
    bind({ entry: { recordName: undefined, backup: { volumeMode: 'Filesystem' } }, record: undefined }),
    undefined,
  ],
  ['the record is gone', bind({ record: undefined }), 'SourceNotFound'],
  ['the record is being deleted', bind({ record: deleted }), 'SourceNotFound'],
  ['its wipe has begun', bind({ record: reporting('PartlyDestroyed') }), 'SourceNotFound'],
  ['it was never finished', bind({ record: reporting('NotPrepared') }), 'CannotRestore'],
  ['its disk is away', bind({ record: reporting('PoolMissing') }), undefined],
  ['another volume has taken it', bind({ rival: volume }), 'SourceNotFound'],
  ['the copy is under way', copy(), undefined],
  ['the copy has yet to be made', copy({ replica: undefined }), undefined],
  ['the copy is being deleted', copy({ replica: deleted }), 'TargetLost'],
  ["the copy's disk is gone", copy({ replica: reporting('PoolMissing') }), 'TargetLost'],
  ["the copy's node is gone", copy({ replica: reporting('NodeNotFound', 'NodePresent') }), 'TargetLost'],
  ['there is no room', copy({ replica: reporting('NoRoom') }), 'NoRoom'],
  ['the snapshot is gone', copy({ snapshot: undefined }), 'SourceNotFound'],
  ['it went before the copy was made', copy({ snapshot: undefined, replica: undefined }), 'SourceNotFound'],
  ['it is being deleted', copy({ snapshot: deleted }), 'SourceNotFound'],
  ['it was taken anew', copy({ snapshot: { spec: { volumeID: 'pool:later' } } }), 'SourceNotFound'],
  [
    'it went after it was copied',
    copy({ snapshot: undefined, replica: merge(available(), { status: { volumeID: 'pool:copy' } }) }),
    undefined,
  ],
]);

const secured = (patch: Json) => () => isSecured(merge(record, patch));
verdicts('whether deleted data is safe from its purge', [
  ['the agent has seen it whole since that was called off', secured({}), true],
  ['only before', secured(available(1)), false],
  ['the purge is still to come', secured({ spec: { purgeAfter: '2030-01-01T00:00:00Z' } }), false],
  ['it is not whole', secured({ metadata: { generation: undefined }, ...reporting('VolumeMissing') }), false],
  ['the record is gone', () => isSecured(undefined), false],
]);

const unfenced = merge(volume, { status: { fence: undefined } });
const abandoned = { metadata: { annotations: { 'localvolume.io/acknowledged': 'burnt' } } };
const replaces = (patch: Json, agentAlive: boolean) => () => mayReplace(merge(unfenced, patch), agentAlive);
verdicts("whether a claim's present data may be replaced", [
  ['it is fenced', () => mayReplace(volume as Json, true), true],
  [
    'that fence is about to be lifted',
    () => mayReplace(merge(volume, move({ stage: 'Returning' }).volume), true),
    false,
  ],
  ['it is not fenced yet', replaces({}, true), false],
  ['its agent says that it is gone', replaces(reporting('VolumeMissing'), true), true],
  ['its agent said so before it fell silent', replaces(reporting('VolumeMissing'), false), false],
  ['its agent is silent', replaces({}, false), false],
  ['its Node is gone too', replaces({ status: { phase: 'Orphaned' } }, false), true],
  ['its Node is gone, and its agent lives', replaces({ status: { phase: 'Orphaned' } }, true), false],
  ['it is abandoned with its node', replaces(abandoned, false), true],
  ['it was abandoned, and its agent is back', replaces(abandoned, true), false],
]);

verdicts("whether a volume's pods are deleted without waiting for their kubelet", [
  ['it is abandoned with its node', () => isAbandoned(abandoned as Json, false), true],
  ['its agent is back', () => isAbandoned(abandoned as Json, true), false],
]);
