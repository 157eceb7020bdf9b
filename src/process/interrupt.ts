import { dieBy, exitAtOnce } from "../os/platform/signals.ts";
import { inheritance } from "./inheritance.ts";

export const SIGNAL_NUMBERS = { SIGHUP: 1, SIGINT: 2, SIGQUIT: 3, SIGKILL: 9, SIGTERM: 15 } as const;

export type InterruptSignal = Exclude<keyof typeof SIGNAL_NUMBERS, "SIGKILL">;

/** The reason of an abort that a signal to drover caused. */
export class Interrupt {
  constructor(readonly name: InterruptSignal) {}

  get exitCode(): number {
    return 128 + SIGNAL_NUMBERS[this.name];
  }
}

export function interruptOf(signal: AbortSignal | undefined): Interrupt | undefined {
  return signal?.reason instanceof Interrupt ? signal.reason : undefined;
}

let controller: AbortController | undefined;

/** From the first call on, TERM, INT, HUP and QUIT abort this signal instead of ending drover. */
export function watchInterrupts(): AbortSignal {
  if (controller) return controller.signal;
  const aborter = new AbortController();
  controller = aborter;
  const { ignoredSignals, hasTerminal } = inheritance();
  for (const name of ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"] as const) {
    if (!ignoredSignals.includes(name)) process.on(name, () => aborter.abort(new Interrupt(name)));
  }
  process.on("exit", (code) => {
    if (!hasTerminal) return;
    // After Ctrl-C a shell script stops only if the command that it waited for died of the signal.
    if (interruptOf(aborter.signal)?.name === "SIGINT") dieBy(SIGNAL_NUMBERS.SIGINT);
    // Bun's own exit would put back the terminal's settings, undoing what the command made of them.
    exitAtOnce(code);
  });
  return aborter.signal;
}
