import { shellQuote } from "../../../os/shell/quote.ts";
import { type Position, takesFile, valuedFlags } from "./outline.ts";

function describe(place: Position): string {
  const list = (words: readonly string[]): string => shellQuote(words.join(" "));
  const valued = valuedFlags(place);
  const choices = valued.flatMap(([name, flag]) => flag.choices?.map((choice) => `--${name}=${choice}`) ?? []);
  const settings = [
    `next=${list(place.next.map(([word]) => word))}`,
    `flags=${list(place.flags.map(([name]) => `--${name}`))}`,
    `valued=${list(valued.map(([name]) => `--${name}`))}`,
    `choices=${list(choices)}`,
    `files=${list([
      ...valued.flatMap(([name, flag]) => (takesFile(flag) ? `--${name}` : [])),
      ...(place.positionals.some(takesFile) ? ["operand"] : []),
    ])}`,
    `operands=${list(place.positionals.flatMap((positional) => positional.choices ?? []))}`,
    `names=${list(place.positionals.flatMap((positional) => positional.names ?? []))}`,
    `room=${place.wraps ? place.positionals.length : -1}`,
  ];
  return `    ${shellQuote(place.name)}) ${settings.join(" ")} ;;`;
}

/** Works in bash 3.2, and without the bash-completion package. */
export function bashCompletions(places: readonly Position[]): string {
  return `# eval "$(drover completions bash)"
_drover_place() {
  case $1 in
${places.map(describe).join("\n")}
  esac
}

_drover_files() {
  local file
  compopt -o filenames 2>/dev/null
  while IFS= read -r file; do COMPREPLY+=("$file"); done < <(compgen -f -- "$1")
}

_drover() {
  local next flags valued choices files operands names room place='' flag='' start='' count=0 index word choice
  local current=\${COMP_WORDS[COMP_CWORD]}
  COMPREPLY=()
  _drover_place ''
  for ((index = 1; index < COMP_CWORD; index++)); do
    word=\${COMP_WORDS[index]}
    # bash splits words at = and :, so --judge=a=b arrives in five parts.
    if [[ $word == [=:] ]]; then
      flag=\${flag:-operand}
    elif [[ $flag ]]; then
      flag=''
    elif [[ " $next " == *" $word "* ]]; then
      place=\${place:+$place }$word
      _drover_place "$place"
    elif [[ $word == -- && $room -ge 0 ]]; then
      start=$((index + 1))
      break
    elif [[ $word == -* ]]; then
      [[ " $valued " == *" $word "* ]] && flag=$word
    elif ((count++ == room)); then
      start=$index
      break
    fi
  done
  [[ $current == = ]] && current='' flag=\${flag:-operand}
  [[ ! $start$flag && $current != -* && $count -eq $room ]] && start=$COMP_CWORD
  if [[ $start ]]; then
    if declare -F _command_offset >/dev/null; then
      _command_offset "$start"
    elif ((start == COMP_CWORD)) && [[ $current != */* ]]; then
      COMPREPLY=($(compgen -c -- "$current"))
    else
      _drover_files "$current"
    fi
  elif [[ $flag ]]; then
    for choice in $choices; do
      [[ $choice == "$flag=$current"* ]] && COMPREPLY+=("\${choice#*=}")
    done
    [[ $flag == operand || " $files " == *" $flag "* ]] && _drover_files "$current"
  elif [[ $current == -* ]]; then
    COMPREPLY=($(compgen -W "$flags" -- "$current"))
  else
    [[ $names ]] && operands=$(drover --names "$names")
    COMPREPLY=($(compgen -W "$next $operands" -- "$current"))
    [[ $files == *operand ]] && _drover_files "$current"
  fi
  return 0
}

complete -F _drover drover
`;
}
