import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { useSandboxes } from "../support/sandbox.ts";
import { json, must, project, replica } from "./support.ts";

// Real package managers and filters. Every package is a local tarball, so no registry is asked.

const sandbox = useSandboxes();
const withTool = (name: string) => test.skipIf(!Bun.which(name) && !process.env.DROVER_TEST_NO_SKIP);

const TARBALLS = `for version in 1 2; do mkdir -p vendor/package
  echo '{"name":"dep","version":"'$version'.0.0","bin":{"dep":"cli.js"}}' >vendor/package/package.json
  printf '#!/usr/bin/env node\\nconsole.log(%s)\\n' $version >vendor/package/cli.js
  tar -czf vendor/dep-$version.tgz -C vendor package; rm -r vendor/package; done`;

for (const [manager, install, link] of [
  ["npm", "npm install --offline --no-audit --no-fund --no-update-notifier", "*"],
  [
    "pnpm",
    "pnpm install --offline --no-frozen-lockfile --config.update-notifier=false --config.confirm-modules-purge=false",
    "workspace:*",
  ],
  ["bun", "bun install", "workspace:*"],
]) {
  withTool(manager)(
    `a ${manager} workspace runs its own sources, and is checked with the packages of its lock file`,
    async () => {
      const files = {
        ".gitignore": "node_modules\n",
        "drover.toml": '[replica]\ncopy = "node_modules"\n',
        "pnpm-workspace.yaml": "packages: [app, lib]\n",
        "package.json":
          '{"name":"top","private":true,"workspaces":["app","lib"],"dependencies":{"dep":"file:vendor/dep-1.tgz"}}',
        "lib/package.json": '{"name":"lib","version":"1.0.0"}',
        "lib/index.js": 'module.exports = "parent"',
        "app/package.json": `{"name":"app","version":"1.0.0","dependencies":{"lib":"${link}"}}`,
      };
      const { box, there, forkSaid } = await project(sandbox(), files, `${TARBALLS}; ${install}; commit packages`);
      const run = `echo $(cd app && node -p 'require("lib")') $(node_modules/.bin/dep)`;
      expect(forkSaid).toBe("");
      expect(
        await there(
          `echo 'module.exports = "replica"' >lib/index.js; ${run}; ! grep -rlF '${box.work}/' node_modules/.bin`,
        ),
      ).toBe("replica 1");
      const joinSeeing = (output: string) =>
        json(box, ["join", "r", "--dry-run", "--check", `test "$(${run})" = '${output}'`]);
      expect((await joinSeeing("replica 1")).status).toBe("ready");

      await there(`sed -i.x s/dep-1/dep-2/ package.json; rm package.json.x; ${install}`);
      expect((await joinSeeing("replica 2")).status).toBe("ready");
      await there("rm -rf node_modules");
      expect((await joinSeeing("replica 1")).reasons).toEqual([expect.stringContaining("no installed packages fit")]);
      box.write("drover.toml", `${files["drover.toml"]}install = "${install}"\n`);
      expect((await joinSeeing("replica 2")).status).toBe("ready");
    },
  );
}

withTool("python3")(
  "a Python environment runs the replica's sources and its own launchers, from a path with a space",
  async () => {
    const box = sandbox();
    box.env.DROVER_HOME = `${box.root}/the state`;
    const make = `python3 -m venv .venv; echo "$PWD/src" >"$(echo .venv/lib/python*/site-packages)/editable.pth"`;
    const { path, there } = await project(box, { ".gitignore": ".venv\n__pycache__\n", "src/lib.py": "" }, make, [
      "--copy",
      ".venv",
    ]);
    expect(await there(".venv/bin/python -c 'import lib; print(lib.__file__)'")).toBe(`${path}/src/lib.py`);
    expect(await there(".venv/bin/pip --version")).toContain(`from ${path}/.venv/`);
    expect(await there(". .venv/bin/activate; command -v python")).toBe(`${path}/.venv/bin/python`);
  },
);

withTool("git-lfs")("git-lfs: files arrive whole, are landed as pointers, and conflict without markers", async () => {
  const { box, sh, there } = await project(
    sandbox(),
    {},
    "git lfs install --local; git lfs track '*.bin'; echo base >x.bin; commit lfs",
  );
  expect(await there("cat x.bin; echo replica >x.bin")).toBe("base");
  await sh("echo parent >x.bin; commit parent");
  expect((await json(box, ["sync", "r"])).unmarked).toEqual(["x.bin"]);
  expect((await replica(box, ["join", "r"])).code).toBe(1);
  expect(await there("cat x.bin; git checkout -q --theirs x.bin; cat x.bin; echo both >x.bin")).toBe("replica\nparent");
  await must(box, ["land", "r", "-m", "both", "--check", "grep both x.bin"]);
  expect(await sh("cat x.bin; git status --porcelain; git show HEAD:x.bin")).toMatch(/^both\nversion /);
  await there("echo unjoined >x.bin");
  const ref = await must(box, ["drop", "r", "--force"]);
  expect(box.read(`${await must(box, ["fork", "--from", ref])}/x.bin`)).toBe("unjoined\n");
});

withTool("git-crypt")("git-crypt: a replica is unlocked, and no plain text gets into git", async () => {
  const lock =
    "git-crypt init; echo '*.secret filter=git-crypt diff=git-crypt' >.gitattributes; echo plain >a.secret; commit secret";
  const { box, sh, there } = await project(sandbox(), {}, lock);
  expect(await there("cat a.secret; echo plainer >a.secret; commit edit")).toBe("plain");
  await must(box, ["land", "r", "--check", "grep plainer a.secret"]);
  await there("echo plainest >a.secret");
  await must(box, ["drop", "r", "--force"]);
  expect([box.read("a.secret"), existsSync(box.path(".git/git-crypt/keys/default"))]).toEqual(["plainer\n", true]);
  expect(await sh("git cat-file --batch --batch-all-objects")).not.toContain("plain");
});
