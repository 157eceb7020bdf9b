export interface Tool {
  /** It is heavy only with one of these as its first operands. Shims look for its words, so each must be spelled out. */
  only?: RegExp;
  /** Its operands are named tasks, and it is heavy if one of them is. `default`: also with none. */
  tasks?: "named" | "default";
  /** Arguments with which it is quick, or never ends. */
  light?: RegExp;
  /** Flags whose value is the next word. */
  valued?: RegExp;
  /** It may start a server that later builds share. */
  daemon?: boolean;
}

const GRADLE: Tool = {
  tasks: "named",
  light: /^(-t|-m|--continuous|--stop|--status)$/,
  valued: /^(-[pxb]|--(tests|project-dir|exclude-task))$/,
  daemon: true,
};
const MAVEN: Tool = { tasks: "named", valued: /^-(pl|f|P|T|s|rf)$/, daemon: true };
const MAKE: Tool = { tasks: "default", light: /^(-[nqpvt]|--just-print|--question)$/, valued: /^-[CfIoW]$/ };
const BAZEL: Tool = { only: /^(build|test|coverage) /, daemon: true };
const TYPESCRIPT: Tool = { light: /^(-[wv]|--(init|showConfig|all|lsp))$/ };
const PYTEST: Tool = { light: /^(-[fV]|--(looponfail|pdb|trace|co|collect-only|fixtures|markers))$/ };
const BUILDS: Tool = { only: /^build /, light: /^-w$/ };

/** Type checkers, test runners and builds. Each is also named in quick-look.ts. */
export const TOOLS: Record<string, Tool> = {
  tsc: TYPESCRIPT,
  tsgo: TYPESCRIPT,
  "vue-tsc": TYPESCRIPT,
  "svelte-check": {},
  jest: { light: /^(-v|--(init|listTests|showConfig|clearCache))$/ },
  vitest: { light: /^(-[wv]|watch|dev|init|list|--standalone)$/ },
  mocha: { light: /^(-[wV]|init)$/ },
  ava: { light: /^(-w|debug|reset-cache)$/ },
  playwright: { only: /^test /, light: /^--(debug|list)$/ },
  cypress: { only: /^run / },
  node: { only: /^--test / },
  deno: { only: /^(test|check|compile) / },
  vite: BUILDS,
  next: BUILDS,
  nuxt: BUILDS,
  astro: { only: /^(build|check) / },
  ng: BUILDS,
  webpack: { light: /^(-[wv]|serve|server|s|watch|w|init|info)$/ },
  rollup: { light: /^-[wv]$/ },
  turbo: { tasks: "named", light: /^--(dry|graph)(=|$)/, valued: /^(-F|--(filter|concurrency|cwd))$/, daemon: true },
  nx: {
    tasks: "named",
    light: /^(g|generate|show|graph|--graph)$/,
    valued: /^(-[pc]|--(projects|base))$/,
    daemon: true,
  },
  lerna: { tasks: "named", valued: /^--(scope|since)$/, daemon: true },
  // sccache, where it is set up, starts its server under cargo.
  cargo: {
    only: /^(build|b|check|c|test|t|clippy|bench|doc|llvm-cov|nextest (run|r)) /,
    light: /^--open$/,
    valued: /^(-[CZ]|--(config|color))$/,
    daemon: true,
  },
  go: { only: /^(build|test|vet|install) /, light: /^(-n|--?fuzz(=.*)?)$/, valued: /^-C$/ },
  "golangci-lint": { only: /^run / },
  pytest: PYTEST,
  "py.test": PYTEST,
  unittest: {},
  tox: { light: /^(-[la]|list|config|devenv)$/ },
  nox: { light: /^(-l|--list)$/ },
  mypy: { light: /^-V$/ },
  pyright: { light: /^-w$/ },
  make: MAKE,
  gmake: MAKE,
  ninja: { tasks: "default", light: /^-[nt]$/, valued: /^-[Cfdw]$/ },
  just: { tasks: "named", light: /^(-[nls]|--(list|show))$/, valued: /^-[fd]$/ },
  cmake: { only: /^--build / },
  ctest: { light: /^-N$/ },
  meson: { only: /^(compile|test) / },
  bazel: BAZEL,
  bazelisk: BAZEL,
  gradle: GRADLE,
  gradlew: GRADLE,
  mvn: MAVEN,
  mvnw: MAVEN,
  sbt: { tasks: "named", light: /^~/, daemon: true },
  dotnet: { only: /^(build|test|publish) /, daemon: true },
  swift: { only: /^(build|test) / },
  xcodebuild: { light: /^-(list|version|help|show\w+)$/, daemon: true },
  zig: { only: /^(build |build test |test .*)$/ },
  mix: { only: /^(test|compile|dialyzer) / },
  rspec: { light: /^(-v|--init)$/ },
  phpunit: {},
};

const PIP: Tool = { only: /^(install|wheel) / };
const LINTER: Tool = { light: /^(-[vV]|--(init|stdin|lsp|print-config)|-)$/ };

/** Installs and linters, which only a shim queues. */
export const CHORES: Record<string, Tool> = {
  npm: {
    only: /^(install|i|ci|add|update|up|rebuild|dedupe|clean-install|install-test|it) /,
    valued: /^(-[wC]|--prefix)$/,
  },
  pnpm: { only: /^(install|i|add|update|up|rebuild|dedupe) /, valued: /^(-[CF]|--(filter|dir))$/ },
  yarn: { only: /^((install|add|up|upgrade|dedupe) | $)/, light: /^-v$/, valued: /^--cwd$/ },
  bun: { only: /^(install|i|ci|add|update) / },
  pip: PIP,
  pip3: PIP,
  uv: { only: /^(sync|add|lock|pip (install|sync)) / },
  poetry: { only: /^(install|sync|add|update|lock) / },
  pipenv: { only: /^(install|sync|update|lock) / },
  pdm: { only: /^(install|sync|add|update|lock) / },
  bundle: { only: /^((install|update) | $)/, light: /^-v$/ },
  composer: { only: /^(install|update|require) / },
  cargo: { only: /^install /, light: /^--list$/, daemon: true },
  go: { only: /^(get|mod download) / },
  deno: { only: /^(lint|install) / },
  next: { only: /^lint / },
  biome: { only: /^(check|lint|ci) / },
  ruff: { ...LINTER, only: /^check / },
  eslint: LINTER,
  oxlint: LINTER,
  stylelint: LINTER,
  pylint: {},
  flake8: {},
  rubocop: LINTER,
  "clang-tidy": {},
};

/** Launchers that fetch or find a package's program, which therefore passes no shim of its own. */
export const PACKAGE_RUNNERS: readonly string[] = ["npx", "bunx", "uvx", "coverage"];

export const PACKAGE_MANAGERS: readonly string[] = ["npm", "pnpm", "yarn", "bun"];
