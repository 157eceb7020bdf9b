import type { Parameter } from "../../../cli/command.ts";
import { shellQuote } from "../../../os/shell/quote.ts";
import { type Position, takesFile } from "./outline.ts";

function escaped(text: string): string {
  return text.replace(/[\\[\]:]/g, "\\$&");
}

function valueSpec(parameter: Parameter): string {
  const files = parameter.kind === "named-path" ? '{compset -P "*="; _files}' : "_files";
  const names = parameter.names ? `{compadd -- $(drover --names ${parameter.names})}` : " ";
  const action = parameter.choices ? `(${parameter.choices.join(" ")})` : takesFile(parameter) ? files : names;
  return `:${escaped(parameter.hint ?? parameter.kind)}:${action}`;
}

function flagSpec([name, flag]: [string, Parameter]): string {
  const description = `[${escaped(flag.description)}]`;
  if (flag.kind === "switch") return `--${name}${description}`;
  return `${flag.repeats ? "*" : ""}--${name}=${description}${valueSpec(flag)}`;
}

function functionName(place: string): string {
  return `_drover ${place}`.trim().replaceAll(" ", "_");
}

function branches({ name, next }: Position): string[] {
  if (next.length === 0) return [];
  const prefix = name && `${name} `;
  return [
    `  local -a next=(${next.map(([word, summary]) => shellQuote(`${word}:${summary}`)).join("\n    ")})`,
    "  if ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then _describe command next; return; fi",
    "  case $words[2] in",
    ...next.map(([word]) => `    ${word}) shift words; ((CURRENT--)); ${functionName(prefix + word)}; return ;;`),
    "  esac",
  ];
}

function define(place: Position): string {
  const specs = [
    ...place.flags.map(flagSpec),
    ...place.positionals.map((positional) => `${positional.repeats ? "*" : ""}${valueSpec(positional)}`),
    ...(place.wraps ? ["(-)*:::command:_normal"] : []),
  ];
  const call = ["  _arguments -S", ...specs.map(shellQuote)].join(" \\\n    ");
  return [`${functionName(place.name)}() {`, ...branches(place), call, "}"].join("\n");
}

/** Works both as a file on fpath and when evaluated. */
export function zshCompletions(places: readonly Position[]): string {
  return `#compdef drover
# eval "$(drover completions zsh)"

${places.map(define).join("\n\n")}

if [[ $funcstack[1] == _drover ]]; then
  _drover "$@"
else
  (($+functions[compdef])) || { autoload -Uz compinit && compinit -i }
  compdef _drover drover
fi
`;
}
