import { createConsola } from "consola/core";
import { isTerminal } from "../os/platform/descriptors.ts";
import { plain, say, writeError } from "./output.ts";

/** Progress on stderr: a block that is redrawn on a terminal, and plain lines elsewhere. */
export interface Progress {
  /** Replaces the live block. Shown only on a terminal. */
  draw(lines: readonly string[]): void;
  /** A step that the live block shows anyway. Shown only where there is no terminal. */
  step(message: string): void;
  /** A line that stays, above the live block. */
  note(message: string): void;
  /** Clears the live block. */
  finish(): void;
}

const INFO_LEVEL = 3;

export function canRedraw(fd: 1 | 2): boolean {
  return isTerminal(fd) && process.env.TERM !== "dumb";
}

export function startProgress(): Progress {
  const live = canRedraw(2);
  // A fixed level and reporter: by default consola writes to stdout, and goes silent under NODE_ENV=test.
  const log = createConsola({
    level: INFO_LEVEL,
    throttle: 0,
    reporters: [{ log: (entry) => say(entry.args.join(" ")) }],
  });
  let shown: readonly string[] = [];
  const draw = (lines: readonly string[]): void => {
    if (!live) return;
    const erase = shown.length > 0 ? `\x1b[${shown.length}F\x1b[J` : "";
    // Wrapping is off while drawing, so that a line is one row and the next erase is exact.
    writeError(`${erase}\x1b[?7l${lines.map((line) => `${plain(line)}\n`).join("")}\x1b[?7h`);
    shown = lines;
  };
  return {
    draw,
    step: (message) => {
      if (!live) log.info(message);
    },
    note: (message) => {
      const block = shown;
      draw([]);
      log.info(message);
      draw(block);
    },
    finish: () => draw([]),
  };
}
