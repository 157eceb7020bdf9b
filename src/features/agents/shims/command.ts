import { defineCommand } from "../../../cli/command.ts";
import { EXIT } from "../../../cli/exit-codes.ts";
import { print } from "../../../cli/output.ts";
import { makeShims } from "./folder.ts";

export default defineCommand({
  summary: "Print a folder of stand-ins for this machine's heavy tools; first on the PATH, they take turns",
  example: 'export DROVER_SHIMS="$(drover shims)"\nexport PATH="$DROVER_SHIMS:$PATH"',
  run() {
    print(makeShims(process.cwd()));
    return EXIT.yes;
  },
});
