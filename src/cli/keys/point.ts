// Points everything that is opened by one Secret at another.
import type { SecretRef } from '../../api/data-key.ts';
import { leakedVolumes } from '../../api/leaked-volume.ts';
import { localSnapshots } from '../../api/local-snapshot.ts';
import { localVolumes } from '../../api/local-volume.ts';
import { isVolume } from '../../api/owner.ts';
import type { Client } from '../../kube/client.ts';
import { keyOf } from '../../kube/types.ts';
import { Exit } from '../shared/exit.ts';
import type { Plan } from '../shared/plan.ts';
import { patchShown, retryOnConflict } from '../shared/progress.ts';
import type { Session } from '../shared/session.ts';
import { encryptedDataIn, isRecord, type EncryptedData } from './encrypted-data.ts';
import { describeKeyState, Keyring } from './keyring.ts';

export const pointKeyCommand = (from: SecretRef) => ['localvolume', 'point-key', keyOf(from), 'NAMESPACE/NAME'];

export async function planPointKey({ client }: Session, from: SecretRef, to: SecretRef): Promise<Plan> {
  if (keyOf(from) === keyOf(to)) throw new Error('name two different Secrets');
  const keyring = new Keyring(client);
  const offered = await keyring.passphrasesIn(to);
  if (typeof offered === 'string') throw new Error(`nothing changed: ${describeKeyState(offered, to)}`);
  const users = await dataOpenedBy(client, from);
  if (users.length === 0) throw new Error(`no volume, snapshot or record names Secret ${keyOf(from)}`);

  // Data without a fingerprint is taken to have the passphrase of its present Secret, if that can be read.
  const present = await keyring.passphrasesIn(from);
  const isCopy = typeof present === 'string' || present.every((passphrase) => offered.includes(passphrase));
  const states = await Promise.all(users.map(({ key }) => keyring.stateOf({ ...key, secretRef: to })));
  const fitting = users.filter((_, index) => states[index] === 'Opens' || (states[index] === 'Unproven' && isCopy));
  const leftOut = users
    .filter((data) => !fitting.includes(data))
    .map(({ name }) => `Left out: Secret ${keyOf(to)} lacks the passphrase of ${name}.`);
  if (fitting.length === 0) throw new Error(['nothing changed.', ...leftOut].join('\n'));
  if (leftOut.length > 0) process.exitCode = Exit.attention;

  const unchecked = typeof present === 'string' ? fitting.filter(({ key }) => !key.fingerprint) : [];
  const hasVolumes = fitting.some(({ object }) => object.kind === localVolumes.kind);
  const keepOld = `Keep Secret ${keyOf(from)} while a volume says ConversionWaiting: its pods must stop for a moment.`;
  return {
    title: `Point the data of Secret ${keyOf(from)} at Secret ${keyOf(to)}`,
    warnings: [...leftOut, ...unchecked.map(({ name }) => `Only a pod can show whether that opens ${name}.`)],
    steps: fitting.map(({ object, name }) => ({
      description: `Name Secret ${keyOf(to)} for ${name}`,
      run: () => point(client, object, to),
    })),
    outcome: [
      `Pointed at Secret ${keyOf(to)}. New claims, restores and clones take their Secret from their StorageClass.`,
      ...(hasVolumes ? [keepOld] : []),
      ...leftOut,
    ].join('\n'),
  };
}

async function dataOpenedBy(client: Client, secretRef: SecretRef): Promise<EncryptedData[]> {
  const [volumes, snapshots] = await Promise.all([client.list(localVolumes), client.list(localSnapshots)]);
  // Records are read last, so that data which passes from its owner to a record meanwhile is seen.
  const leaks = await client.list(leakedVolumes);
  const all = encryptedDataIn({ volumes: volumes.items, snapshots: snapshots.items, leaks: leaks.items });
  return all.filter(({ key }) => keyOf(key.secretRef) === keyOf(secretRef));
}

function point(client: Client, object: EncryptedData['object'], secretRef: SecretRef): Promise<unknown> {
  const encryption = { secretRef };
  if (isRecord(object)) return patchShown(client, leakedVolumes, object, { spec: { publishing: { encryption } } });
  if (isVolume(object)) return patchShown(client, localVolumes, object, { spec: { encryption } });
  return retryOnConflict(async () => {
    const live = await client.get(localSnapshots, object.metadata);
    if (live?.metadata.uid !== object.metadata.uid)
      throw new Error(`snapshot ${keyOf(object.metadata)} has gone meanwhile: run this command again`);
    return client.patchStatus(localSnapshots, live, { encryption });
  });
}
