import type { BytePath } from "../../os/byte-paths.ts";
import { DroverError, failure } from "../../os/errors.ts";
import { showPaths } from "../git/paths.ts";

/** Files changed while drover was reading them, so what it has read is of no single moment. */
export class Moved extends Error {
  constructor(
    readonly root: string,
    readonly paths: readonly BytePath[],
  ) {
    super(`files changed in ${root}: ${showPaths(paths)}`);
  }
}

const PAUSES_MS = [0, 10, 25, 50, 100, 200, 400];

/** How git fails when a file shrinks, grows or goes under its hands. */
const RACED_READ =
  /short read|No such file or directory|unstable object source|does not exist|is a directory|died of signal|exit 135/;

/** Starts `body` over for as long as files change under it, up to a limit. */
export async function untilSteady<T>(body: () => Promise<T>): Promise<T> {
  for (let attempt = 0; ; attempt++) {
    try {
      return await body();
    } catch (error) {
      const raced =
        error instanceof DroverError && error.message.startsWith("git update-index") && RACED_READ.test(error.message);
      const pause = PAUSES_MS[attempt];
      if (error instanceof Moved && pause === undefined) {
        const hint = "stop what writes to them, or ignore them, and try again";
        throw failure(`files keep changing in ${error.root}: ${showPaths(error.paths)}`, hint);
      }
      if (pause === undefined || !(raced || error instanceof Moved)) throw error;
      await Bun.sleep(pause);
    }
  }
}
