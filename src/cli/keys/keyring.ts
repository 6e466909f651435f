// Reads the Secrets of encrypted data with the user's own rights, and tells whether they open it.
import pLimit from 'p-limit';
import type { DataKey, SecretRef } from '../../api/data-key.ts';
import { matchesFingerprint, trimPassphrase } from '../../api/key-fingerprint.ts';
import type { Client } from '../../kube/client.ts';
import { ApiError } from '../../kube/errors.ts';
import { keyOf } from '../../kube/types.ts';
import { secrets } from '../shared/secrets.ts';

const READS_AT_ONCE = 8;

/** The passphrase and any previous one, which the node plugin tries in this order. Or why there is none. */
type Passphrases = string[] | 'Missing' | 'Empty' | 'Unreadable';

export type KeyState = 'Opens' | 'Wrong' | 'Unproven' | Exclude<Passphrases, string[]>;

/** Whether the Secret is known not to open the data. */
export const isLocked = (state: KeyState) => state === 'Missing' || state === 'Empty' || state === 'Wrong';

export function describeKeyState(state: KeyState, secretRef: SecretRef): string {
  const it = `Secret ${keyOf(secretRef)}`;
  return {
    Opens: `${it} has the passphrase`,
    Missing: `${it} does not exist`,
    Empty: `${it} has no key named "passphrase"`,
    Wrong: `${it} has another passphrase than the one that last opened the data`,
    Unreadable: `you may not read ${it}`,
    Unproven: `there is no fingerprint to compare ${it} with`,
  }[state];
}

export const pointKeyCommand = (from: SecretRef) => ['localvolume', 'point-key', keyOf(from), 'NAMESPACE/NAME'];

/** Reads each Secret once, and so shows it as it was at that moment. */
export class Keyring {
  readonly #client: Client;
  readonly #limit = pLimit(READS_AT_ONCE);
  readonly #passphrases = new Map<string, Promise<Passphrases>>();
  readonly #states = new Map<string, Promise<KeyState>>();

  constructor(client: Client) {
    this.#client = client;
  }

  passphrasesIn(secretRef: SecretRef): Promise<Passphrases> {
    return remembered(this.#passphrases, keyOf(secretRef), () => this.#limit(() => this.#read(secretRef)));
  }

  stateOf({ secretRef, fingerprint }: DataKey): Promise<KeyState> {
    return remembered(this.#states, `${keyOf(secretRef)} ${fingerprint ?? ''}`, async () => {
      const passphrases = await this.passphrasesIn(secretRef);
      if (typeof passphrases === 'string') return passphrases;
      if (!fingerprint) return 'Unproven';
      for (const passphrase of passphrases) if (await matchesFingerprint(passphrase, fingerprint)) return 'Opens';
      return 'Wrong';
    });
  }

  async #read(secretRef: SecretRef): Promise<Passphrases> {
    try {
      const secret = await this.#client.get(secrets, secretRef);
      if (!secret) return 'Missing';
      const valueOf = (name: string) => trimPassphrase(Buffer.from(secret.data?.[name] ?? '', 'base64').toString());
      return valueOf('passphrase') ? ['passphrase', 'previousPassphrase'].map(valueOf).filter(Boolean) : 'Empty';
    } catch (error) {
      if (error instanceof ApiError && error.code === 403) return 'Unreadable';
      throw error;
    }
  }
}

function remembered<T>(memory: Map<string, T>, key: string, compute: () => T): T {
  const value = memory.get(key) ?? compute();
  memory.set(key, value);
  return value;
}
