// The part of a plan that keeps it from reporting success for encrypted data that no key opens.
import type { LeakedVolume } from '../../api/leaked-volume.ts';
import type { RestoreStatus } from '../../api/local-restore.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { keyOf } from '../../kube/types.ts';
import { Exit } from '../shared/exit.ts';
import type { Step } from '../shared/plan.ts';
import type { Session } from '../shared/session.ts';
import { encryptedRecords, type EncryptedData } from './encrypted-data.ts';
import { describeKeyState, isLocked, Keyring, pointKeyCommand } from './keyring.ts';

export interface KeyCheck {
  /** Fails if a key is missing or wrong. If one cannot be checked, the command goes on and exits with 2. */
  steps: Step[];
  warnings: string[];
  outcome: string[];
}

type Checked = Pick<EncryptedData, 'name' | 'key'>;

export function planKeyCheck(session: Session, records: LeakedVolume[]): Promise<KeyCheck> {
  return planCheckOf(session, encryptedRecords(records));
}

export function planRestoreKeyCheck(
  session: Session,
  namespace: string,
  { claims = [], snapshots = [] }: RestoreStatus,
) {
  const checked = [
    ...claims.map(({ name, source, key }) => ({ name: `${source}, for claim ${keyOf({ namespace, name })}`, key })),
    ...snapshots.map(({ name, key }) => ({ name: `snapshot ${keyOf({ namespace, name })}`, key })),
  ];
  return planCheckOf(
    session,
    checked.flatMap(({ name, key }) => (key ? { name, key } : [])),
  );
}

/** A fallback volume uses the Secret of the lost volume. Its passphrase may have changed since the move. */
export function planFallbackKeyCheck(session: Session, { spec }: LocalVolume, source?: LeakedVolume) {
  const { encryption } = spec;
  if (!encryption || !source) return planCheckOf(session, []);
  const key = { ...encryption, fingerprint: source.spec.keyFingerprint };
  return planCheckOf(session, [{ name: `LeakedVolume ${source.metadata.name}`, key }]);
}

async function planCheckOf(session: Session, encrypted: Checked[]): Promise<KeyCheck> {
  if (encrypted.length === 0) return { steps: [], warnings: [], outcome: [] };
  const planned = await inspect(session, encrypted);
  const run = async () => {
    // The user may have restored a Secret after reading the warnings.
    const { locked, advice, unverified } = await inspect(session, encrypted);
    if (locked.length > 0)
      throw new Error(['the data is kept, but it cannot be opened.', ...locked, ...advice].join('\n'));
    if (unverified.length > 0) process.exitCode = Exit.attention;
  };
  return {
    steps: [{ description: 'Check that the keys open the encrypted data', run }],
    warnings: [...planned.locked, ...planned.unverified],
    outcome: planned.unverified,
  };
}

async function inspect(session: Session, encrypted: Checked[]) {
  const keyring = new Keyring(session.client);
  const all = await Promise.all(
    encrypted.map(async ({ name, key }) => {
      const state = await keyring.stateOf(key);
      return { name, key, state, cause: describeKeyState(state, key.secretRef) };
    }),
  );
  const locked = all.filter(({ state }) => isLocked(state));
  const secretRefs = new Map(locked.map(({ key: { secretRef } }) => [keyOf(secretRef), secretRef]));
  return {
    locked: locked.map(({ name, cause }) => `No key opens ${name}: ${cause}.`),
    advice: [...secretRefs].flatMap(([name, secretRef]) => [
      `Put the data's passphrase into Secret ${name}, as previousPassphrase if that has a newer one. Or name another:`,
      `  ${session.kubectl(pointKeyCommand(secretRef))}`,
    ]),
    unverified: all
      .filter(({ state }) => state !== 'Opens' && !isLocked(state))
      .map(({ name, cause }) => `Only a pod can show whether its key opens ${name}: ${cause}.`),
  };
}
