import { Connection } from "../../job/remote/connection.ts";
import type { FromHost, ToHost } from "../../job/remote/protocol.ts";
import { srunCarrier } from "../../job/runners/slurm.ts";
import { errorMessage, failure } from "../../os/errors.ts";
import type { CallerLink } from "./serve.ts";

/** What srun prints when Slurm ends a job: scancel, preemption, the time limit or a failed node. */
const ENDED_BY_SLURM = /\*\*\* (JOB|STEP) .* CANCELLED|Force Terminated|Job step aborted|Node failure/;
const LAST_WORDS: FromHost["kind"][] = ["result", "unfit", "failed", "fit"];
/** TERM makes srun kill the job outright, so a node's drover first gets this long to end it in order. */
const NODE_WAIT_MS = 4000;

/** Runs srun, and passes messages between the caller and the drover on the node. Gives that one's last message. */
export async function relay(
  caller: CallerLink,
  { args, drover, silenceMs }: Extract<ToHost, { kind: "srun" }>,
  interrupt: AbortSignal,
): Promise<FromHost> {
  const srun = new Connection(srunCarrier(args, drover), Infinity);
  const node = srun.link;
  const stop = AbortSignal.any([caller.ended, interrupt]);
  stop.addEventListener("abort", () => node.end("the drover that ran srun was ended"));
  let isPlaced = false;
  try {
    stop.throwIfAborted();
    await caller.send({ kind: "greeting", greeting: await srun.greeted() });
    isPlaced = true;
    node.silenceMs = silenceMs;
    // A cancel must not wait behind stdin that the command is not reading.
    caller.intercept = (message) => message.kind === "cancel" && Boolean(node.send(message));
    const passDown = async (): Promise<never> => {
      for (;;) await caller.next().then(({ message, bytes }) => node.send(message, bytes));
    };
    passDown().catch(() => {});
    for (;;) {
      const { message, bytes } = await node.next().catch(async (error: unknown) => {
        throw failure(await srun.explain(errorMessage(error)));
      });
      // A command that Slurm has told to stop may still exit, with any code, before its drover hears of that.
      const isLast = LAST_WORDS.includes(message.kind);
      if (isLast && ENDED_BY_SLURM.test(srun.complaints)) throw failure(await srun.explain("Slurm ended it"));
      if (isLast) return message;
      await caller.send(message, bytes);
    }
  } finally {
    await srun.close(isPlaced ? NODE_WAIT_MS : 0);
  }
}
