/** A failed move, restore or backup is listed for this long. Its claims have their data, so nobody has to delete it. */
const FAILURE_SHOWN_MS = 3_600_000;

export function hasJustFailed(
  { status }: { status?: { phase?: string; completionTime?: string } },
  now: number,
): boolean {
  return status?.phase === 'Failed' && now - Date.parse(status.completionTime ?? '') < FAILURE_SHOWN_MS;
}
