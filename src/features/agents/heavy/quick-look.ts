// The names in programs.ts once more: merely loading its patterns would cost a light command a tenth of its time.
export const PROGRAM_NAMES = `
npm pnpm yarn bun tsc tsgo vue-tsc svelte-check jest vitest mocha ava playwright cypress node deno vite next
nuxt astro ng webpack rollup turbo nx lerna cargo go golangci-lint pytest py.test unittest tox nox mypy
pyright make gmake ninja just cmake ctest meson bazel bazelisk gradle gradlew mvn mvnw sbt dotnet swift
xcodebuild zig mix rspec phpunit
`
  .trim()
  .replaceAll("\n", " ")
  .split(" ");

/** False if no word of the line could name a heavy program, so that no parser need be loaded. */
export function mentionsProgram(line: string, others: readonly string[]): boolean {
  const words = line.split(/[^\w.-]+/);
  return words.some((word) => PROGRAM_NAMES.includes(word)) || others.some((program) => line.includes(program));
}
