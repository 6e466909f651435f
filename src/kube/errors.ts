export interface Status {
  code?: number;
  reason?: string;
  message?: string;
  details?: { name?: string; causes?: { message?: string }[] };
}

export class ApiError extends Error {
  readonly code: number;
  readonly status: Status;

  constructor(request: string, code: number, status: Status) {
    super(`${request}: ${status.message ?? `HTTP ${code}`}`);
    this.code = code;
    this.status = status;
  }
}

/** A precondition failed, or the name is taken: someone else got there first. */
export function isConflict(error: unknown): boolean {
  return error instanceof ApiError && error.code === 409;
}

/** True if the API server says that the named object is absent. A 404 for the whole kind, or from a proxy, is no proof. */
export function isGone(error: unknown): boolean {
  return error instanceof ApiError && error.code === 404 && Boolean(error.status.details?.name);
}

export function isForbidden(error: unknown): error is ApiError {
  return error instanceof ApiError && error.code === 403;
}

export function isKindMissing(error: unknown): boolean {
  return error instanceof ApiError && error.code === 404 && !isGone(error);
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}

/** For `catch`: a kind that is not installed has no objects. */
export function ignoreMissingKind(error: unknown): undefined {
  if (!isKindMissing(error)) throw error;
  return undefined;
}

/** For `catch`: the API server answers 400 to a selector on a field that the installed CRD does not offer. */
export function ignoreUnknownSelector(error: unknown): undefined {
  if (!(error instanceof ApiError && error.code === 400)) throw error;
  return undefined;
}

/** For `catch`: the caller can do without what it may not read. */
export function ignoreForbidden(error: unknown): undefined {
  if (!isForbidden(error)) throw error;
  return undefined;
}

/** For `catch`: someone else has made or replaced the object, which serves as well. */
export function ignoreConflict(error: unknown): undefined {
  if (!isConflict(error)) throw error;
  return undefined;
}

/** Returns the API server's words if a quota, a policy, a webhook or validation has refused a write. Any other error is thrown. */
export function refusalOf(error: unknown): string {
  if (error instanceof ApiError && [400, 403, 422].includes(error.code)) return error.status.message ?? error.message;
  throw error;
}
