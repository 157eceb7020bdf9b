/** Where a job runs instead of here, and what goes and comes with it beside the work tree. */
export interface RemoteSettings {
  /** A name in config.toml. */
  host: string;
  /** Patterns for the files that come back into the work tree. The memo's outputs do too. */
  outputs?: readonly string[];
  /** Names of variables that the command gets. The memo's go too. */
  env?: readonly string[];
  /** A shell line that prepares the tree there, instead of the project's `setup`. */
  setup?: string;
  /** Patterns for files that come back `into` another folder, in which they have their paths in the tree. */
  reports?: { patterns: readonly string[]; into: string };
  /** A folder outside the tree that the command's words or variables name. What it writes there comes back. */
  folder?: string;
  /** Files outside the tree, or ignored, that the command's words or variables name. They go with it. */
  files?: readonly string[];
}
