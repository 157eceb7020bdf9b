import { afterEach, expect, test } from "bun:test";
import { isAlive, until, useSandboxes } from "../support/sandbox.ts";

const sandbox = useSandboxes();
const shells = [];
afterEach(() => {
  for (const shell of shells.splice(0)) {
    shell.kill("SIGKILL");
    shell.terminal.close();
  }
});

/** An interactive bash on a terminal of its own. */
function openTerminal(box) {
  let screen = "";
  const shell = Bun.spawn(["bash", "--norc", "--noprofile", "--noediting", "-i"], {
    cwd: box.work,
    env: { ...box.env, PS1: "prompt> ", TERM: "xterm" },
    terminal: {
      data: (_, bytes) => {
        screen += Buffer.from(bytes).toString();
      },
    },
  });
  shells.push(shell);
  return {
    type: (text) => shell.terminal.write(text),
    /** Waits for a match, and forgets the screen up to there. */
    async sees(pattern) {
      const match = await until(String(pattern), () => pattern.exec(screen), 30_000).catch((error) => {
        throw new Error(`${error}\n${screen}`);
      });
      screen = screen.slice(match.index + match[0].length);
      return match;
    },
  };
}

test("the command reads the terminal and opens /dev/tty", async () => {
  const box = sandbox();
  box.write("ask", 'read a; read b </dev/tty; [ -t 1 ] && echo "got $a and $b"');
  const terminal = openTerminal(box);
  terminal.type("drover gate -- sh ask\none\ntwo\n");
  expect((await terminal.sees(/got (.*)\r/))[1]).toBe("one and two");
});

test("Ctrl-C ends the whole tree and the calling script, and reaches the command once", async () => {
  const box = sandbox();
  // bash holds back a trap whose signal came just before a read, until that read ends.
  const idle = "while :; do read -t 0.1 x; done";
  const count = `trap 'echo INT >>signals; sleep 0.3; exit 0' INT; nohup sleep 600 >/dev/null 2>&1 & echo "pid $!"; ${idle}`;
  box.write("job", count);
  box.write("caller", "drover run-bounded --grace 1s 10m bash job\ntouch went-on");
  const terminal = openTerminal(box);
  terminal.type("bash caller\n");
  const pid = Number((await terminal.sees(/pid (\d+)/))[1]);
  terminal.type("\x03");
  await terminal.sees(/prompt> /);
  terminal.type('echo "code $? $(ls went-on 2>/dev/null)."\n');
  expect((await terminal.sees(/code (\d+.*)\./))[1]).toBe("130 ");
  expect(isAlive(pid)).toBe(false);
  expect(box.read("signals")).toBe("INT\n");
});

test("Ctrl-Z stops the command, and fg goes on", async () => {
  const box = sandbox();
  box.write("job", 'echo "pid $$"; read x; echo "got $x"; exit 5');
  const terminal = openTerminal(box);
  terminal.type("drover gate -- sh job\n");
  await terminal.sees(/pid \d+/);
  terminal.type("\x1a");
  await terminal.sees(/Stopped[\s\S]*prompt> /);
  terminal.type('fg; echo "code $?"\n');
  await terminal.sees(/drover gate/);
  terminal.type("more\n");
  expect((await terminal.sees(/got (\w+)\s+code (\d+)/)).slice(1)).toEqual(["more", "5"]);
});

test("a deadline spares the calling script, whose group the command shares", async () => {
  const box = sandbox();
  box.write(
    "caller",
    'sleep 600 & other=$!\ndrover run-bounded 0.3 sleep 600\necho "code $?"\nkill $other && echo spared',
  );
  const terminal = openTerminal(box);
  terminal.type("bash caller\n");
  expect((await terminal.sees(/code (\d+)\s+spared/))[1]).toBe("124");
});

test("terminal settings that the command made are left as it made them", async () => {
  const box = sandbox();
  box.write("caller", 'drover run-bounded 1m stty -echo\nstty -a | grep -ow -e -echo -e echo | sed "s/^/mode /"');
  const terminal = openTerminal(box);
  terminal.type("bash caller\n");
  expect((await terminal.sees(/mode (\S+)\r/))[1]).toBe("-echo");
});

test("a gate in the background is not stopped for touching the terminal", async () => {
  const terminal = openTerminal(sandbox());
  terminal.type('drover gate -- sh -c "exit 3" & wait $!; echo "code $?"\n');
  expect((await terminal.sees(/code (\d+)/))[1]).toBe("3");
});
