export const Exit = {
  /** Bad input, a refusal, a declined prompt or an error of the API server. */
  failed: 1,
  /** The command worked, and found something that needs attention. */
  attention: 2,
  /** The change was asked for, and the operator has not finished it yet. */
  unfinished: 3,
} as const;

/** Thrown when a wait times out. Nothing is rolled back, and the operator goes on with the change. */
export class Unfinished extends Error {
  /** What was waited for. */
  readonly awaited: string;

  constructor(lead: string, awaited = '') {
    super(`${lead} ${awaited}`.trim());
    this.awaited = awaited;
  }
}
