/** Finds objects by values derived from them. */
export class Index<T> {
  readonly #valuesOf: (object: T) => string | string[] | undefined;
  readonly #buckets = new Map<string, Map<string, T>>();

  constructor(valuesOf: (object: T) => string | string[] | undefined) {
    this.#valuesOf = valuesOf;
  }

  find(value: string): T[] {
    return [...(this.#buckets.get(value)?.values() ?? [])];
  }

  update(key: string, previous: T | undefined, current: T | undefined): void {
    for (const value of this.#values(previous)) {
      const bucket = this.#buckets.get(value);
      bucket?.delete(key);
      if (bucket?.size === 0) this.#buckets.delete(value);
    }
    if (current === undefined) return;
    for (const value of this.#values(current)) {
      this.#buckets.set(value, (this.#buckets.get(value) ?? new Map<string, T>()).set(key, current));
    }
  }

  #values(object: T | undefined): string[] {
    return object === undefined ? [] : [this.#valuesOf(object) ?? []].flat();
  }
}
