// Simulated time. One task runs at a time, chosen at random among those that are ready.
import type { Random } from './random.ts';

/** Whatever has tasks of its own: a controller, an agent, or Kubernetes' controllers. */
export interface Actor {
  scheduler: Scheduler;
  /** How far its wall clock is ahead of the true time. */
  skewMs: number;
  dead: boolean;
  /** While this is a list, the actor is frozen and its tasks collect here. */
  heldTasks?: Task[];
}

export interface Task {
  actor: Actor;
  run: () => void;
  /** It changes a disk or an object that matters to users, so a history may want to act just before or after it. */
  isWrite?: boolean;
  cancelled?: boolean;
}

export class Timer implements Task {
  actor: Actor;
  run: () => void;
  dueAt: number;
  cancelled = false;

  constructor(actor: Actor, run: () => void, dueAt: number) {
    this.actor = actor;
    this.run = run;
    this.dueAt = dueAt;
  }

  unref() {
    return this;
  }
}

/** Far more tasks than any history needs. */
const MAX_TASKS = 30_000;

/** The actor whose code is running. Every promise that a task settles is followed to its end before the next task. */
export let running: Actor | undefined;

const microtasksDone = () => new Promise((resolve) => process.nextTick(resolve));

export class Scheduler {
  /** The true time, which no actor can read. */
  now = Date.parse('2030-01-01T12:00:00Z');
  readonly random: Random;
  readonly #ready: Task[] = [];
  /** The next one due is last. */
  readonly #timers: Timer[] = [];
  #tasksRun = 0;

  constructor(random: Random) {
    this.random = random;
  }

  add(task: Task) {
    this.#ready.push(task);
  }

  after(delayMs: number, actor: Actor, run: () => void): Timer {
    const timer = new Timer(actor, run, this.now + Math.max(Math.ceil(delayMs) || 1, 1));
    this.#timers.splice(this.#timers.findLastIndex(({ dueAt }) => dueAt > timer.dueAt) + 1, 0, timer);
    return timer;
  }

  thaw(actor: Actor) {
    this.#ready.push(...(actor.heldTasks ?? []));
    actor.heldTasks = undefined;
  }

  /** Runs tasks and timers until the time that `end` gives, or until `stopBefore` refuses a task. */
  async run(end: () => number, stopBefore?: (task: Task) => boolean) {
    // A tick waits for all microtasks only if it was asked for from within one.
    await Promise.resolve();
    while (this.#ready.length > 0 || this.#fireTimer(end())) {
      const index = this.random.below(this.#ready.length);
      const task = this.#ready[index]!;
      const { actor } = task;
      const live = !task.cancelled && !actor.dead;
      if (live && !actor.heldTasks && stopBefore?.(task)) return;
      this.#ready[index] = this.#ready.at(-1)!;
      this.#ready.pop();
      if (!live) continue;
      if (actor.heldTasks) {
        actor.heldTasks.push(task);
        continue;
      }
      if (++this.#tasksRun > MAX_TASKS) throw new Error('the operator never comes to rest');
      running = actor;
      try {
        task.run();
        await microtasksDone();
      } finally {
        running = undefined;
      }
    }
  }

  /** Moves the time on to the next timer and returns true, or else to `end`. */
  #fireTimer(end: number): boolean {
    const due = (this.#timers.at(-1)?.dueAt ?? Infinity) <= end ? this.#timers.pop() : undefined;
    this.now = Math.max(this.now, due?.dueAt ?? end);
    if (due) this.#ready.push(due);
    return due !== undefined;
  }
}
