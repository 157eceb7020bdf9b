// What the tracer knows about particular tools. All else that it concludes comes from the system calls alone.

export const HABIT = {
  /** Writes a file in the same way whether or not one is there, so its look beforehand is no input. */
  overwrites: 1,
  /** Makes a folder only if it is missing, and goes on in the same way. */
  ensuresFolders: 2,
  /** Decides what to do by comparing mtimes. */
  comparesTimes: 4,
  /** Lists every folder above the tree, but only to find SETTINGS_ABOVE. */
  listsAbove: 8,
  /** Chooses its work by what its last run cached, so the files do not decide its result. */
  followsCache: 16,
  /** Stats a README only to learn that there is one. */
  seeksReadme: 32,
  /** Connects only to ask whether it has a newer version. */
  asksForUpdates: 64,
  /** Does not retry a stat that SIGCHLD interrupts, and takes the file to be missing. */
  neverRetries: 128,
  /** Looks into .git, which differs between work trees, only to find the repository's own ignore rules. */
  seeksGitExcludes: 256,
} as const;

interface Tool {
  /** Its caches, locks and logs, as the ends of their paths. A folder counts with all that is in it. */
  scratch?: string[];
  /** By its command line: the program's name, or the name of an interpreter's script, and the arguments. */
  habits?: [commandLine: RegExp, habits: number][];
}

const TOOLS: Record<string, Tool> = {
  dash: { habits: [[/^(da|a)?sh /, HABIT.neverRetries]] },
  coreutils: {
    habits: [
      [
        /^(cp|mv|install) (?!(.* )?(-[a-zA-Z]*[nuibC]|--(no-clobber|update|interactive|backup|compare)))/,
        HABIT.overwrites,
      ],
      [/^mkdir (.* )?(-v?p|--parents)/, HABIT.ensuresFolders],
    ],
  },
  node: { scratch: ["node-compile-cache", "v8-compile-cache-\\d+", "node_modules/\\.cache"] },
  npm: {
    scratch: ["\\.npm/(_logs|_cacache|_update-notifier-last-checked)"],
    habits: [[/^npm(-cli)? (t|test|run|run-script) /, HABIT.asksForUpdates]],
  },
  pnpm: { scratch: ["pnpm/pnpm-state\\.json(\\.\\d+)?", "_tmp_\\d+_[\\da-f]+"] },
  bun: {
    scratch: ["(\\.bun/install/cache|\\.cache/bun)/@t@", "bun-node-[\\da-f]{7,}"],
    habits: [[/^(bunx?|esbuild) /, HABIT.listsAbove]],
  },
  tsc: {
    habits: [
      [/^(tsc|tsgo) (?!(-b|--build) )/, HABIT.overwrites | HABIT.ensuresFolders],
      [/^(tsc|tsgo) (-b|--build) /, HABIT.comparesTimes],
    ],
  },
  vitest: {
    scratch: ["node_modules/\\.(vite(-temp|st)?|(experimental-)?vitest-cache)", "[^/]+\\.timestamp-\\d+-\\w+\\.mjs"],
  },
  jest: { scratch: ["jest_\\w+(?=/(haste-map|jest-transform-cache|perf-cache)-)/[^/]+"] },
  eslint: { scratch: ["\\.eslintcache"] },
  biome: { scratch: ["\\.cache/biome"], habits: [[/^biome /, HABIT.seeksGitExcludes]] },
  gcc: {
    habits: [[/^([\w-]+-)?(cc|c\+\+|gcc|g\+\+|cc1|cc1plus|collect2|as|ld(\.\w+)?)(-\d+)? /, HABIT.overwrites]],
  },
  make: { habits: [[/^(g?make|ninja) /, HABIT.comparesTimes]] },
  cargo: {
    scratch: [
      "\\.(global-cache(-journal|-wal|-shm)?|package-cache(-mutate)?|rustc_info\\.json)",
      "target/([^/]+/)?(debug|release)/(incremental|\\.cargo(-\\w+)?-lock)",
    ],
    habits: [[/^cargo /, HABIT.comparesTimes | HABIT.seeksReadme]],
  },
  go: { scratch: ["\\.cache/go-build", "\\.config/go/telemetry"] },
  python: { scratch: ["__pycache__", "\\.(mypy|ruff)_cache"] },
  pytest: {
    scratch: ["\\.pytest_cache", "pytest-cache-files-\\w+", "pytest-of-[^/]+"],
    habits: [[/^py\.?test (.* )?--(lf|last-failed|sw|stepwise) /, HABIT.followsCache]],
  },
};

/** What Bun and esbuild want from the folders above the tree. */
export const SETTINGS_ABOVE = ["package.json", "tsconfig.json", "jsconfig.json", "node_modules", "bunfig.toml"];

/** pytest asks of each name in a folder whether it is a Python environment, and then stats it only to learn its kind. */
export const ASKED_BEFORE_KIND = "pyvenv.cfg";

export const README = /^README(\.\w+)?$/;

/** tsc's record of a build. While it says that the files were not emitted, it is only a cache for checking types. */
export const TYPE_CHECK_CACHE = { name: /\.tsbuildinfo$/, holds: '"affectedFilesPendingEmit"' };

/** In the tree, tools make this for their caches even where no package is installed. With only those, it counts as absent. */
export const CACHE_HOME = /^([^/]+\/)*node_modules$/;

/** Folders of installed packages, whose files are never the outputs of a build. */
export const PACKAGE_FOLDER = /(^|\/)(node_modules|site-packages|\.venv|\.git)(\/|$)/;

/** Daemons that only turn names into numbers. */
export const NAME_SERVICE = /^(\/var)?\/(run\/(nscd|nslcd|avahi-daemon|systemd\/(resolve|userdb))|lib\/sss\/pipes)\//;

const tools = Object.values(TOOLS);
const SCRATCH = new RegExp(`(?:^|/)(?:${tools.flatMap(({ scratch = [] }) => scratch).join("|")})$`);

export function isToolScratch(path: string): boolean {
  return SCRATCH.test(path);
}

export function habitsOf(argv: readonly string[]): number {
  const isInterpreter = /(^|\/)(node|python[\d.]*)$/.test(argv[0] ?? "");
  const start = isInterpreter ? argv.findIndex((word, index) => index > 0 && !word.startsWith("-")) : 0;
  const [program = "", ...args] = argv.slice(start);
  const line = `${[program.replace(/^.*\/|\.(js|exe)$/g, ""), ...args].join(" ")} `;
  const rows = tools.flatMap(({ habits = [] }) => habits);
  return rows.reduce((all, [commandLine, habits]) => (commandLine.test(line) ? all | habits : all), 0);
}
