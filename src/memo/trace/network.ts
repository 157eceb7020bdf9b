import { socketInode } from "../../os/platform/linux-processes.ts";
import { type Address, protocolOf, receiversAt } from "../../os/platform/sockets.ts";
import { NAME_SERVICE } from "./tools.ts";

const DNS_PORT = 53;

/** Tells connections within a traced tree from those that leave it. */
export class Network {
  private readonly ownSockets = new Set<string | undefined>();
  /** Ports and abstract names that the tree set out to bind. */
  private readonly bound = new Set<number | string>();
  /** Ports that the tree was seen to serve. */
  private readonly served = new Set<string>();
  /** Local ports at which nobody listened. A command may be waiting for its own server to come up. */
  private readonly refused = new Map<number, string>();
  private stranger: string | undefined;

  /** The first place outside the tree that it connected to, or tried to. */
  get outside(): string | undefined {
    return this.stranger ?? [...this.refused].find(([port]) => !this.bound.has(port))?.[1];
  }

  listen(pid: number, fd: number): void {
    this.ownSockets.add(socketInode(pid, fd));
  }

  bind(pid: number, fd: number, address: Exclude<Address, { kind: "path" }>): void {
    this.listen(pid, fd);
    if (address.kind !== "other") this.bound.add(address.kind === "ip" ? address.port : address.name);
  }

  connectToPath(path: string): void {
    if (!NAME_SERVICE.test(path)) this.stranger ??= path;
  }

  connect(pid: number, fd: number, address: Exclude<Address, { kind: "path" }>): void {
    if (this.stranger) return;
    if (address.kind === "other") this.stranger = `an address of family ${address.family}`;
    else if (address.kind === "ip") this.connectByIp(pid, fd, address);
    else if (!this.bound.has(address.name)) this.stranger = `@${address.name}`;
  }

  private connectByIp(pid: number, fd: number, { host, port, isLocal }: Extract<Address, { kind: "ip" }>): void {
    const protocol = protocolOf(pid, fd);
    // To sort the addresses of a name, the C library connects a UDP socket to port 0 of each, and sends nothing.
    if (port === DNS_PORT || (protocol === "udp" && port === 0)) return;
    const name = `${host}:${port}`;
    if (!isLocal || protocol === "other") {
      this.stranger = name;
    } else if (!this.served.has(`${protocol} ${port}`)) {
      this.listen(pid, fd);
      const receivers = receiversAt(pid, protocol, port);
      if (receivers.some((inode) => !this.ownSockets.has(inode))) this.stranger = name;
      else if (receivers.length > 0) this.served.add(`${protocol} ${port}`);
      else if (protocol === "tcp") this.refused.set(port, name);
    }
  }
}
