import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { homedir, hostname } from "node:os";
import { shellQuote } from "../../src/os/shell/quote.ts";

// A real sshd, Slurm and S3 server, as scripts/install-servers unpacks them. The benchmark and the soak use them too.

const CACHE = process.env.XDG_CACHE_HOME || `${homedir()}/.cache`;
export const INSTALLED = process.env.DROVER_TEST_SERVERS || `${CACHE}/drover-test-servers`;
const DEBIAN = `${INSTALLED}/debian/usr`;
const MINIO = `${INSTALLED}/minio/bin/minio`;
const LIBRARIES = `${DEBIAN}/lib/${process.arch === "arm64" ? "aarch64" : "x86_64"}-linux-gnu`;
const SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";

/** Why these servers cannot run here, if they cannot. */
export function whyNoServers(kind: "hosts" | "s3") {
  if (!existsSync(kind === "s3" ? MINIO : `${DEBIAN}/sbin/sshd`)) return "run scripts/install-servers first";
  const canIsolate = () => Bun.spawnSync(["unshare", "--mount", "--net", "true"]).success;
  return kind === "s3" || canIsolate() ? undefined : "they need the right to make namespaces, as root has";
}

/** For `describe.skipIf`. It says what it skips; under .ci/run, which sets the variable, it fails instead. */
export function skips(kind: "hosts" | "s3") {
  const why = whyNoServers(kind);
  const message = `the tests with ${kind === "s3" ? "an S3 server" : "sshd and Slurm"}: ${why}`;
  if (why && process.env.DROVER_TEST_NO_SKIP) throw new Error(`cannot run ${message}`);
  if (why) console.error(`skipping ${message}`);
  return why !== undefined;
}

async function listening(server: ReturnType<typeof createServer>) {
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  return (server.address() as { port: number }).port;
}

/** A loopback port on which nothing listens. */
export async function freePort() {
  const server = createServer();
  const port = await listening(server);
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** A TCP link to a loopback port, which can be counted, cut or silenced. */
export class Wire {
  port = 0;
  sent = 0;
  received = 0;
  isSilent = false;
  /** Called before each chunk is passed on. */
  onTraffic = () => {};
  private readonly sockets = new Set<Socket>();
  private readonly server = createServer({ noDelay: true });

  static async to(port: number) {
    const wire = new Wire();
    wire.server.on("connection", (near) => {
      const far = connect({ port, host: "127.0.0.1", noDelay: true });
      wire.carry(near, far, "sent");
      wire.carry(far, near, "received");
    });
    wire.port = await listening(wire.server);
    return wire;
  }

  private carry(from: Socket, to: Socket, counter: "sent" | "received") {
    this.sockets.add(from);
    from.on("error", () => {});
    from.on("close", () => this.isSilent || to.end());
    from.on("data", (chunk) => {
      this[counter] += chunk.length;
      this.onTraffic();
      if (!this.isSilent && !to.destroyed) to.write(chunk);
    });
  }

  cut() {
    for (const socket of this.sockets) socket.destroy();
  }

  close() {
    this.cut();
    this.server.close();
  }
}

/** Daemons that are started together, with one folder, and are stopped by their pids. */
class Servers {
  /** Outside /tmp, which the far side cannot see. */
  readonly root = mkdtempSync("/var/tmp/drover-servers-");
  private readonly daemons: Bun.Subprocess[] = [];

  write(name: string, text: string, mode = 0o600) {
    const path = `${this.root}/${name}`;
    mkdirSync(path.slice(0, path.lastIndexOf("/")), { recursive: true });
    writeFileSync(path, text, { mode });
    return path;
  }

  protected start(argv: string[], env: Record<string, string>) {
    const log = Bun.file(this.write(`logs/${this.daemons.length}`, ""));
    // The kernel ends it if this process is killed before it can.
    const daemon = Bun.spawn(["/usr/bin/setpriv", "--pdeathsig=KILL", ...argv], {
      cwd: "/",
      env,
      stdio: ["ignore", "ignore", log],
      detached: true,
    });
    this.daemons.push(daemon);
    return daemon;
  }

  protected async ready(what: string, probe: () => unknown) {
    for (const deadline = Date.now() + 60_000; !(await probe()); await Bun.sleep(50)) {
      if (Date.now() < deadline && this.daemons.every(({ exitCode }) => exitCode === null)) continue;
      const logs = this.daemons.map((_, index) => readFileSync(`${this.root}/logs/${index}`, "utf8"));
      await this.stop();
      throw new Error(`${what} did not start:\n${logs.join("\n")}`);
    }
  }

  async stop() {
    for (const daemon of this.daemons) daemon.kill("SIGKILL");
    await Promise.all(this.daemons.map(({ exited }) => exited));
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}

/** The far side: an sshd, and on request a Slurm. It has its own home, /tmp and users, so it sees no sandbox. */
export class Hosts extends Servers {
  port = 0;
  sshdPid = 0;
  readonly home = `${this.root}/home`;
  /** Holds ssh, rsync and Slurm's clients. */
  readonly tools = `${this.root}/tools`;
  readonly drover = `${this.root}/installed/drover`;
  private readonly env = {
    PATH: `${SYSTEM_PATH}:${INSTALLED}/debian/bin`,
    LD_LIBRARY_PATH: `${LIBRARIES}:${LIBRARIES}/slurm-wlm:${LIBRARIES.replace("/debian/usr/", "/debian/")}`,
    SLURM_CONF: `${this.root}/slurm.conf`,
  };

  static async start(drover: string) {
    const hosts = new Hosts();
    hosts.write("installed/drover", "", 0o755);
    copyFileSync(drover, hosts.drover);
    await hosts.startSsh();
    return hosts;
  }

  /** No file of the user's own is read, and only the test's host key is accepted. */
  sshOptions(port = this.port) {
    const settings = [
      "IdentitiesOnly=yes",
      "IdentityAgent=none",
      "HostKeyAlias=far",
      "StrictHostKeyChecking=yes",
      `UserKnownHostsFile=${this.root}/known_hosts`,
    ];
    return ["-F", "/dev/null", "-p", `${port}`, "-i", `${this.root}/key`, ...settings.flatMap((one) => ["-o", one])];
  }

  private isolated(argv: string[]) {
    const script = `mount -t tmpfs none /tmp && mount -t tmpfs none /run && mkdir -m 755 /run/sshd &&
      mount --bind "$0/passwd" /etc/passwd && exec "$@"`;
    return ["unshare", "--mount", "sh", "-c", script, this.root, ...argv];
  }

  private tool(name: string, before: string[] = []) {
    const { LD_LIBRARY_PATH, SLURM_CONF } = this.env;
    const env = ["env", `LD_LIBRARY_PATH=${LD_LIBRARY_PATH}`, `SLURM_CONF=${SLURM_CONF}`];
    const words = [...before, ...env, `${DEBIAN}/bin/${name}`].map(shellQuote);
    this.write(`tools/${name}`, `#!/bin/sh\nexec ${words.join(" ")} "$@"\n`, 0o755);
  }

  private async startSsh() {
    const { root } = this;
    for (const name of ["ssh", "rsync"]) this.tool(name);
    for (const key of ["key", "host_key"]) {
      Bun.spawnSync([`${DEBIAN}/bin/ssh-keygen`, "-q", "-t", "ed25519", "-N", "", "-f", `${root}/${key}`]);
    }
    this.write("known_hosts", `far ${readFileSync(`${root}/host_key.pub`)}`);
    this.write("home/.bashrc", "");
    const users = [
      `root:*:0:0::${this.home}:/bin/bash`,
      `far:*:0:0::${this.home}:/bin/bash`,
      "sshd:*:999:999::/run/sshd:",
    ];
    this.write("passwd", `${users.join("\n")}\n`, 0o644);
    this.port = await freePort();
    const settings = `ListenAddress 127.0.0.1:${this.port}
      HostKey ${root}/host_key
      AuthorizedKeysFile ${root}/key.pub
      AllowUsers far
      PasswordAuthentication no
      KbdInteractiveAuthentication no
      StrictModes no
      PidFile none
      SetEnv PATH=${this.tools}:${SYSTEM_PATH}\n`;
    const config = this.write("sshd_config", settings);
    this.sshdPid = this.start(this.isolated([`${DEBIAN}/sbin/sshd`, "-D", "-e", "-f", config]), this.env).pid;
    await this.ready("sshd", () => readFileSync(`${root}/logs/0`, "utf8").includes("Server listening"));
  }

  /** Two nodes of four CPUs. Slurm trusts every caller here, so it lives in a network namespace of its own. */
  async startSlurm() {
    const { root } = this;
    const node = (n: number) =>
      `NodeName=node${n} NodeHostname=localhost NodeAddr=127.0.0.1 Port=${6820 + n} CPUs=4 RealMemory=8000`;
    const settings = `ClusterName=test
      SlurmctldHost=${hostname().split(".")[0]}(127.0.0.1)
      AuthType=auth/none
      CredType=cred/none
      SlurmUser=root
      PluginDir=${LIBRARIES}/slurm-wlm
      PlugStackConfig=/dev/null
      ProctrackType=proctrack/linuxproc
      MpiDefault=none
      MailProg=/bin/true
      SelectType=select/cons_tres
      SelectTypeParameters=CR_CPU_Memory
      DefMemPerCPU=500
      SchedulerParameters=sched_interval=1
      SlurmdParameters=config_overrides
      CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
      ReturnToService=2
      KillWait=5
      StateSaveLocation=${root}/slurm
      SlurmdSpoolDir=${root}/slurm/%n
      SlurmctldPidFile=${root}/slurm/controller.pid
      SlurmdPidFile=${root}/slurm/%n.pid
      ${node(1)}
      ${node(2)}
      PartitionName=dev Nodes=ALL Default=YES State=UP
      PartitionName=small Nodes=ALL State=UP DefMemPerCPU=50 MaxMemPerNode=100
      PartitionName=closed Nodes=ALL State=DOWN\n`;
    this.write("slurm.conf", settings.replace(/^ +/gm, ""));
    mkdirSync(`${root}/slurm`);
    // getaddrinfo gives no address at all while the only one is 127.0.0.1.
    const network = 'ip link set lo up && ip address add 127.0.0.2/8 dev lo && exec "$@"';
    const controller = ["unshare", "--net", "sh", "-c", network, "sh", `${DEBIAN}/sbin/slurmctld-wlm`, "-D", "-i"];
    const { pid } = this.start(controller, this.env);
    await this.ready("slurmctld", () => existsSync(`${root}/slurm/controller.pid`));
    const enter = [Bun.which("nsenter"), `--net=/proc/${pid}/ns/net`];
    for (const name of ["srun", "squeue", "scancel", "scontrol", "sinfo"]) this.tool(name, enter);
    for (const name of ["node1", "node2"]) {
      const slurmd = [`${DEBIAN}/sbin/slurmd-wlm`, "-D", "-N", name, "-d", `${DEBIAN}/sbin/slurmstepd-wlm`];
      this.start([...enter, ...this.isolated(slurmd)], this.env);
    }
    await this.ready("Slurm", async () => (await this.slurm("sinfo", "-h", "-p", "dev", "-o", "%D %T")) === "2 idle");
  }

  /** Runs one of Slurm's clients, and gives its stdout. */
  async slurm(name: string, ...args: string[]) {
    const child = Bun.spawn([`${this.tools}/${name}`, ...args], { env: this.env, stderr: "ignore" });
    return (await child.stdout.text()).trim();
  }
}

/** MinIO, with one bucket and made-up keys. */
export class S3 extends Servers {
  port = 0;
  private readonly keys = { accessKeyId: "made-up-user", secretAccessKey: "made-up-secret" };

  static async start() {
    const s3 = new S3();
    s3.port = await freePort();
    mkdirSync(`${s3.root}/data/bucket`, { recursive: true });
    s3.start([MINIO, "server", "--quiet", "--address", `127.0.0.1:${s3.port}`, `${s3.root}/data`], {
      HOME: s3.root,
      MINIO_ROOT_USER: s3.keys.accessKeyId,
      MINIO_ROOT_PASSWORD: s3.keys.secretAccessKey,
      MINIO_BROWSER: "off",
      MINIO_UPDATE: "off",
    });
    await s3.ready("MinIO", () =>
      s3.client.write("ready", "").then(
        () => true,
        () => false,
      ),
    );
    return s3;
  }

  get client() {
    return new Bun.S3Client({ ...this.keys, endpoint: `http://127.0.0.1:${this.port}`, bucket: "bucket", retry: 0 });
  }

  /** The variables that lead drover here, and nowhere else. */
  variables(port = this.port) {
    return {
      S3_ENDPOINT: `http://127.0.0.1:${port}`,
      S3_ACCESS_KEY_ID: this.keys.accessKeyId,
      S3_SECRET_ACCESS_KEY: this.keys.secretAccessKey,
    };
  }
}
