export interface TouchedFile {
  path: string;
  how: "adds" | "edits" | "deletes";
}

const TEST_FOLDER = /(^|\/)(tests?|specs?|__tests__|__snapshots__|testdata|e2e)\//i;
const TEST_FILE = /(^|[._-])(tests?|spec)([._-]|$)|[a-z](Tests?|Spec)\.\w+$|\.(snap|bats|t)$/;
const CONFIGURATION = new RegExp(
  `^(${[
    String.raw`(drover|bunfig|pyproject|Cargo|\.?ruff|\.?clippy)\.toml`,
    String.raw`package\.json|(ts|js)config.*\.json|(biome|deno)\.jsonc?`,
    String.raw`(jest|vitest|vite|playwright|cypress|eslint|karma)\.(config|conf|setup|workspace)\.\w+`,
    String.raw`\.(eslintrc|mocharc|golangci|rubocop|pre-commit-config|gitlab-ci)(\.\w+)?|\.(flake8|rspec|coveragerc)`,
    String.raw`(pytest|tox|mypy)\.ini|setup\.cfg|(conftest|noxfile)\.py`,
    String.raw`(GNU)?[Mm]akefile|[Jj]ustfile|Rakefile|CMakeLists\.txt|pom\.xml|build\.gradle(\.kts)?|phpunit\.xml(\.dist)?`,
  ].join("|")})$`,
);
const MOST_NOTES = 20;

export function isTestFile(path: string): boolean {
  return TEST_FOLDER.test(path) || TEST_FILE.test(path.slice(path.lastIndexOf("/") + 1));
}

/** The words of the checks' commands that could be paths, such as the script that one runs. */
function pathsIn(commands: readonly string[]): Set<string> {
  return new Set(
    commands.flatMap((command) => command.split(/[\s;&|()<>'"=]+/)).map((word) => word.replace(/^\.\//, "")),
  );
}

/** Notes on the changes that could make checks pass without doing the task. A new test is not one. */
export function tamperingNotes(files: readonly TouchedFile[], checkCommands: readonly string[]): string[] {
  const named = pathsIn(checkCommands);
  const notes = files.flatMap(({ path, how }) => {
    const name = path.slice(path.lastIndexOf("/") + 1);
    const shown = JSON.stringify(path);
    if (CONFIGURATION.test(name) || path.startsWith(".github/workflows/"))
      return `${how} check configuration: ${shown}`;
    if (how === "adds") return [];
    if (isTestFile(path)) return `${how} an existing test: ${shown}`;
    return named.has(path) ? `${how} a file that a check's command names: ${shown}` : [];
  });
  return notes.length > MOST_NOTES ? [...notes.slice(0, MOST_NOTES), `and ${notes.length - MOST_NOTES} more`] : notes;
}
