import type { Host } from "../../config/hosts.ts";
import { failure } from "../../os/errors.ts";
import { localRelay } from "../runners/slurm.ts";
import { sshCarrier } from "../runners/ssh.ts";
import { Connection, refuseMismatch, WrongDrover } from "./connection.ts";
import type { FromHost } from "./protocol.ts";

export function connect(host: Host): Connection {
  return new Connection(host.ssh === undefined ? localRelay() : sshCarrier(host), host.silenceMs);
}

export function faultIn(message: FromHost): Error {
  if (message.kind !== "failed") return failure(`it sent "${message.kind}" out of turn`);
  return message.isMissing ? new WrongDrover(message.why) : failure(message.why);
}

/** Waits until the drover that will do the work has answered, which under Slurm may take long. Gives its platform. */
export async function reach(connection: Connection, host: Host, srunArguments: readonly string[]): Promise<string> {
  const { platform } = await connection.greeted();
  if (!host.slurm) return platform;
  await connection.link.send({ kind: "srun", args: srunArguments, drover: host.drover, silenceMs: host.silenceMs });
  const { message } = await connection.link.next();
  if (message.kind !== "greeting") throw faultIn(message);
  refuseMismatch(message.greeting);
  return message.greeting.platform;
}
