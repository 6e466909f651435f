import { currentCondition, findCondition } from '../../api/conditions.ts';
import { isOver } from '../../api/local-move.ts';
import { localRestores, type LocalRestore, type RestoreStatus } from '../../api/local-restore.ts';
import { Label } from '../../api/names.ts';
import { keyOf } from '../../kube/types.ts';
import { patchShown, type Progress } from '../shared/progress.ts';
import type { Session } from '../shared/session.ts';
import { followRestore, messageOfRestore } from './request.ts';

export interface Beginning {
  /** Makes the restore go ahead, and returns it. */
  start: () => Promise<LocalRestore>;
  /** The restore, if it exists already. */
  planned?: LocalRestore;
}

/** Starts a restore at its first wait, and remembers how that stands. */
export class Run {
  latest: LocalRestore | undefined;
  readonly #session: Session;
  readonly #start: Beginning['start'];
  #hasStarted = false;

  constructor(session: Session, { start, planned }: Beginning) {
    this.#session = session;
    this.#start = start;
    this.latest = planned;
  }

  async until(progress: Progress, isReached: (status: RestoreStatus) => unknown): Promise<LocalRestore> {
    const first = this.#hasStarted && this.latest ? this.latest : await this.#start();
    [this.#hasStarted, this.latest] = [true, first];
    const hasEnded = (it: LocalRestore) =>
      isOver(it) && (it.status?.startTime ?? currentCondition(it, 'Complete')) !== undefined;
    const restore = await followRestore(
      this.#session.client,
      progress,
      first,
      (it) => hasEnded(it) || Boolean(isReached(it.status ?? {})),
    );
    this.latest = restore;
    if (restore.status?.phase !== 'Failed') return restore;
    const reason = findCondition(restore, 'Complete')?.reason ?? '';
    throw new Error(`LocalRestore ${keyOf(restore.metadata)} has failed with ${reason}. ${messageOfRestore(restore)}`);
  }

  async finish(progress: Progress): Promise<void> {
    const restore = await this.until(progress, () => false);
    await patchShown(this.#session.client, localRestores, restore, {
      metadata: { labels: { [Label.unreported]: null } },
    });
  }
}
