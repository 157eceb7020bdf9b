import type { Parameter } from "../../../cli/command.ts";
import { type Position, takesFile, valuedFlags } from "./outline.ts";

function quoted(text: string): string {
  return `'${text.replace(/[\\']/g, "\\$&")}'`;
}

function valueOptions(parameter: Parameter): string[] {
  if (parameter.choices) return [`-a ${quoted(parameter.choices.join(" "))}`];
  if (parameter.names) return [`-a '(drover --names ${parameter.names})'`];
  return takesFile(parameter) ? ["-F"] : [];
}

function rules(place: Position): string[] {
  const rule = (...options: string[]): string =>
    ["complete -c drover", `-n "__drover_at ${quoted(place.name)}"`, ...options].join(" ");
  return [
    ...place.next.map(([word, summary]) => rule(`-a ${word} -d ${quoted(summary)}`)),
    ...place.flags.map(([name, flag]) => {
      const value = flag.kind === "switch" ? [] : [takesFile(flag) ? "-r" : "-x", ...valueOptions(flag)];
      return rule(`-l ${name}`, ...value, `-d ${quoted(flag.description)}`);
    }),
    ...place.positionals.flatMap(valueOptions).map((option) => rule(option)),
  ];
}

function wrapperCase(place: Position): string {
  const valued = valuedFlags(place).map(([name]) => `--${name}`);
  return `        case ${quoted(place.name)}\n            set room ${place.positionals.length}; set valued ${valued.join(" ")}`;
}

export function fishCompletions(places: readonly Position[]): string {
  const names = places.slice(1).map(({ name }) => quoted(name));
  const wrappers = places.filter(({ wraps }) => wraps).map(wrapperCase);
  return `# drover completions fish | source
function __drover_place
    set -l words (commandline -opc)
    for place in "$words[2] $words[3]" "$words[2]"
        contains -- $place ${names.join(" ")}; and echo $place; and return
    end
end

# Prints the words of the wrapped command so far. Fails where that command cannot start yet.
function __drover_wrapped
    set -l place (__drover_place)
    set -l room
    set -l valued
    switch "$place"
${wrappers.join("\n")}
        case '*'
            return 1
    end
    set -l words (commandline -opc)
    set -e words[1..(count drover (string split ' ' $place))]
    while set -q words[1]
        if test "$words[1]" = --
            string escape -- $words[2..]
            return 0
        else if contains -- $words[1] $valued
            set -q words[2]; or return 1
            set -e words[1]
        else if not string match -q -- '-*' $words[1]
            test $room = 0; and string escape -- $words; and return 0
            set room (math $room - 1)
        end
        set -e words[1]
    end
    test $room = 0; and not string match -q -- '-*' (commandline -ct)
end

function __drover_at -a wanted
    set -l place (__drover_place)
    test "$place" = "$wanted"; and not __drover_wrapped >/dev/null
end

function __drover_complete_wrapped
    complete -C (string join ' ' -- (__drover_wrapped) (commandline -ct))
end

complete -c drover -e
complete -c drover -f
complete -c drover -n '__drover_wrapped >/dev/null' -a '(__drover_complete_wrapped)'
${places.flatMap(rules).join("\n")}
`;
}
