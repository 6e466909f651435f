export const isRoot = process.getuid?.() === 0;

/** Call it from a `before` hook or a test, written with `function`, as `requireRoot(this)`. */
export function requireRoot(context: Mocha.Context): void {
  if (isRoot) return;
  const title = context.test?.parent?.fullTitle() ?? 'this test';
  if (process.env.CI) throw new Error(`"${title}" needs root, and nothing may be skipped when CI is set`);
  console.warn(`\n  !!! SKIPPED: "${title}" needs root for loop devices and LVM !!!\n`);
  context.skip();
}
