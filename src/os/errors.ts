/** `usage`: the caller's input is wrong. `failure`: drover could not do the job. */
export type ErrorKind = "usage" | "failure";

export class DroverError extends Error {
  constructor(
    readonly kind: ErrorKind,
    message: string,
    readonly hint?: string,
  ) {
    super(message);
  }
}

export function usageError(message: string, hint?: string): DroverError {
  return new DroverError("usage", message, hint);
}

export function failure(message: string, hint?: string): DroverError {
  return new DroverError("failure", message, hint);
}

/** Refuses what a newer drover stored. */
export function refuseNewer(path: string, found: unknown, known: number): void {
  if (!(Number(found) > known)) return;
  throw failure(
    `${path} was written by a newer drover (format ${found}; this one reads up to ${known})`,
    "upgrade drover; the file was left untouched",
  );
}

/** The system's name for an error, such as ENOENT. */
export function errorCode(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null)?.code;
  return typeof code === "string" ? code : undefined;
}

export function errorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function isMissing(error: unknown): boolean {
  const code = errorCode(error);
  return code === "ENOENT" || code === "ENOTDIR";
}

/** Runs a file operation for which a missing path is an answer, not a fault. */
export function unlessMissing<T>(operation: () => T): T | undefined {
  try {
    return operation();
  } catch (error) {
    if (isMissing(error)) return undefined;
    throw error;
  }
}

/** Runs an operation that the system may refuse for any reason, and gives undefined if it does. */
export function unlessRefused<T>(operation: () => T): T | undefined {
  try {
    return operation();
  } catch (error) {
    if (errorCode(error) !== undefined) return undefined;
    throw error;
  }
}

/** What the files, the machine or the user's input caused, as against a fault in drover. */
export function isTrouble(error: unknown): boolean {
  return error instanceof DroverError || errorCode(error) !== undefined;
}

export function unlessTrouble<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error) => (isTrouble(error) ? undefined : Promise.reject(error)));
}

export function unwritableState(folder: string, cause: unknown): DroverError {
  return failure(
    `cannot write to the state folder ${folder} (${errorCode(cause) ?? errorMessage(cause)})`,
    "make it writable, allow it in your sandbox, or point GOVERN_DIR or DROVER_HOME somewhere else",
  );
}
