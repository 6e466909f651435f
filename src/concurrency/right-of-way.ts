/** A pause is bounded, so that a stream of urgent work slows the other work and never stops it. */
const LONGEST_PAUSE_MS = 5000;
/** Urgent work often comes in a row. Other work that went on in each gap would be in the way of all of it. */
const LINGER_MS = 1000;

/** Lets work that can wait pause between its steps while urgent work runs. */
export class RightOfWay {
  readonly #paused = new Set<() => void>();
  #urgent = 0;

  async runUrgent<T>(work: () => Promise<T>): Promise<T> {
    this.#urgent++;
    try {
      return await work();
    } finally {
      setTimeout(() => this.#endUrgent(), LINGER_MS).unref();
    }
  }

  #endUrgent(): void {
    if (--this.#urgent === 0) for (const resume of this.#paused) resume();
  }

  /** Returns a moment after all urgent work has ended, or once the longest pause has passed. */
  async giveWay(): Promise<void> {
    if (this.#urgent === 0) return;
    const { promise, resolve } = Promise.withResolvers<undefined>();
    const resume = () => resolve(undefined);
    const timer = setTimeout(resume, LONGEST_PAUSE_MS);
    this.#paused.add(resume);
    await promise;
    this.#paused.delete(resume);
    clearTimeout(timer);
  }
}
