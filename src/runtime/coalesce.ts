/** Lets many callers share one run of a costly read, while each still gets a run that began after it asked. */
export function coalesce<T>(read: () => Promise<T>): () => Promise<T> {
  let running: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  return () => {
    if (next) return next;
    next = running.then(() => {
      next = undefined;
      return read();
    });
    running = next.catch(() => undefined);
    return next;
  };
}

/** The same for each key, which is remembered only while someone waits for it. */
export function sharedByKey<T>(read: (key: string) => Promise<T>): (key: string) => Promise<T> {
  const readers = new Map<string, { read: () => Promise<T>; waiting: number }>();
  return (key) => {
    const reader = readers.get(key) ?? { read: coalesce(() => read(key)), waiting: 0 };
    readers.set(key, reader);
    reader.waiting++;
    return reader.read().finally(() => --reader.waiting === 0 && readers.delete(key));
  };
}
