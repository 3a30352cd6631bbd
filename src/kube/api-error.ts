import { FatalError } from '../api/problem.ts';

/** An error response from the API server. */
export class ApiError extends Error {
  readonly status: number;
  /** The paths of the fields that failed validation, such as `spec.ports[1].name`. */
  readonly invalidFields: readonly string[];
  /** Replaces the expired continue token of a list that was answered with 410. */
  readonly continueToken?: string;

  constructor(status: number, body: string) {
    const { message, details, metadata } = parseStatus(body);
    super(message || `the API server returned HTTP ${status}`);
    this.status = status;
    this.continueToken = metadata?.continue || undefined;
    this.invalidFields = details?.causes?.map(({ field = '' }) => field) ?? [];
  }

  /** A 403 for a request that is refused before it is sent. */
  static forbid(message: string): ApiError {
    return new ApiError(403, JSON.stringify({ message }));
  }
}

/** A connection or authentication failure. It is not specific to a request, so it is never recorded as an app's failure. */
export class ClusterUnreachableError extends FatalError {}

export function hasStatus(error: unknown, ...statuses: readonly number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** Resolves to undefined if `request` fails with one of the HTTP `statuses`. */
export async function ignoreStatusCodes<T>(
  request: Promise<T>,
  ...statuses: readonly number[]
): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasStatus(error, ...statuses)) return undefined;
    throw error;
  }
}

/** `body` is a Status object, or plain text from a proxy. */
function parseStatus(body: string): {
  message?: string;
  metadata?: { continue?: string };
  details?: { causes?: { field?: string }[] };
} {
  try {
    return JSON.parse(body) ?? {};
  } catch {
    return { message: body.trim() };
  }
}

/** The error that `request` is rejected with, if any. */
export function captureApiError(request: Promise<unknown>): Promise<ApiError | undefined> {
  return request.then(
    () => undefined,
    (error) => (error instanceof ApiError ? error : Promise.reject(error)),
  );
}
