// A restic repository, and what each kind of Job does with it and with the storage that it has mounted. Which backups
// count, which one a restore takes and which expire is decided by the real functions of src/job.
import { timestampOf } from '../../src/api/conditions.ts';
import type { Answer, BackupTask, RestoreTask, SurveyTask, Task, UpkeepTask } from '../../src/api/job-task.ts';
import { DATA_PATH } from '../../src/api/job-task.ts';
import { backupsAmong, MANIFEST_PATH, type Snapshot } from '../../src/job/catalog.ts';
import { chooseBackups } from '../../src/job/choose.ts';
import { JobError } from '../../src/job/error.ts';
import { snapshotsToForget } from '../../src/job/judge-forgetting.ts';
import type { World } from './world.ts';

/** What one Job has written of a backup. It stays on this list when its snapshots are forgotten. */
export interface Run {
  /** The UID of its LocalBackup. */
  madeFor: string;
  task: BackupTask;
  /** One for each claim that has been read, in the task's order. */
  parts: { id: string; writes: string[] }[];
  /** That of its last snapshot, once that is written. */
  id?: string;
}

/** A Job does some of its work as it starts. It does the rest, and answers, only if it gets to its end. */
type Rest<Action extends Task['action']> = () => Answer<Action>;

export class Repository {
  readonly runs: Run[] = [];
  snapshots: Snapshot[] = [];
  readonly #world: World;
  #written = 0;

  constructor(world: World) {
    this.#world = world;
  }

  runOf(id: string): Run | undefined {
    return this.runs.find((run) => run.id === id);
  }

  writesOf(id: string, claimName: string): string[] {
    const { task, parts } = this.runOf(id)!;
    return parts[task.claims.findIndex(({ record }) => record.name === claimName)]!.writes;
  }

  forget(ids: string[]) {
    this.snapshots = this.snapshots.filter(({ id }) => !ids.includes(id));
    this.#world.trace?.note('repository', `forgets [${ids.join()}]`);
  }

  /** `mounts` is the storage of the task's claims, in their order. `ownerUID` is that of the object that the Job serves. */
  begin(task: Task, mounts: string[], ownerUID: string): Rest<Task['action']> {
    switch (task.action) {
      case 'Backup':
        return this.#backUp(task, mounts, ownerUID);
      case 'Survey':
        return () => this.#survey(task);
      case 'Restore':
        return this.#restore(task, mounts);
      case 'Upkeep':
        return this.#keepUp(task, ownerUID);
    }
  }

  #backUp(task: BackupTask, mounts: string[], madeFor: string): Rest<'Backup'> {
    const run: Run = { madeFor, task, parts: [] };
    const common = { run: String(this.runs.push(run)), schedule: task.schedule };
    const save = (path: string, tags: Snapshot['tags']) => {
      const id = String(++this.#written).padStart(8, '0');
      const place = { hostname: task.namespace, paths: [path] };
      this.snapshots = [...this.snapshots, { id, time: Date.parse(task.time), ...place, tags: { ...common, ...tags } }];
      this.#world.trace?.note('repository', `has ${path} of run ${common.run} as ${id}`);
      return id;
    };
    const saveNextClaim = () => {
      const { record, uid, since } = task.claims[run.parts.length]!;
      const writes = this.#read(mounts[run.parts.length]!);
      run.parts.push({ id: save(`${DATA_PATH}/${record.name}`, { 'claim-uid': uid, since }), writes });
    };
    saveNextClaim();
    return () => {
      while (run.parts.length < task.claims.length) saveNextClaim();
      run.id = save(MANIFEST_PATH, { parts: String(run.parts.length) });
      this.#world.referee.backups.written(run);
      return { id: run.id, bytesRead: 0, bytesAdded: 0 };
    };
  }

  #read(id: string): string[] {
    const stored = this.#world.stored(id);
    if (!stored || stored.fault) throw new JobError('UnreadableFile', 'The device cannot be read.');
    return stored.data?.writes ?? [];
  }

  #survey(task: SurveyTask): Answer<'Survey'> {
    try {
      const { choices, warnings } = chooseBackups(backupsAmong(this.snapshots), task);
      const chosen = choices.flatMap(({ backup: { id, time }, parts }) => {
        this.#world.referee.backups.chosen(id);
        const { claims, user, placement } = this.runOf(id)!.task;
        return parts.map(({ claimName: name, snapshotID, path, since }) => {
          const { record } = claims.find((claim) => claim.record.name === name)!;
          const { volumeMode, capacityBytes: sizeBytes } = record;
          const data = { id, snapshotID, path, since: timestampOf(since), volumeMode, sizeBytes };
          return { name, time: timestampOf(time), record, user, placement, data };
        });
      });
      return { held: [], chosen, warnings };
    } catch (error) {
      if (!(error instanceof JobError)) throw error;
      return { held: [], chosen: [], warnings: [], refusal: { reason: error.reason, message: error.message } };
    }
  }

  #restore({ claims }: RestoreTask, mounts: string[]): Rest<'Restore'> {
    const { referee } = this.#world;
    const overwrite = (id: string, writes?: string[]) => {
      referee.backups.overwriting(id);
      this.#world.alter(id, { data: referee.data.begin(writes) });
    };
    // Storage that is half filled holds nobody's data.
    for (const id of mounts) overwrite(id);
    return () => {
      for (const [at, { snapshotID }] of claims.entries()) {
        if (!this.snapshots.some(({ id }) => id === snapshotID))
          throw new JobError('JobFailed', 'The repository has no such snapshot.');
        overwrite(mounts[at]!, this.runs.flatMap(({ parts }) => parts).find(({ id }) => id === snapshotID)!.writes);
        this.#read(mounts[at]!);
      }
      return {};
    };
  }

  /** The real Job lists the repository with no lock, so a backup can go on between that and the forgetting. */
  #keepUp(task: UpkeepTask, scheduleUID: string): Rest<'Upkeep'> {
    const listed = this.snapshots;
    return () => {
      const ids = snapshotsToForget(listed, task);
      this.#world.referee.backups.forgetting(ids, scheduleUID, listed);
      this.forget(ids);
      return { pruned: task.prune };
    };
  }
}
