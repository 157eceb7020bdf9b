export interface Placeholders {
  run: string;
  run_dir: string;
  persona: string | undefined;
  storage_state: string | undefined;
}

const PLACEHOLDER = /\{(run|run_dir|persona|storage_state)\}/g;

/** In one pass, so that a value which looks like a placeholder stays as it is. */
export function fill(template: string, values: Placeholders): string {
  return template.replace(PLACEHOLDER, (_, name: keyof Placeholders) => values[name] ?? "");
}

export function withoutPlaceholders(template: string): string {
  return template.replace(PLACEHOLDER, "");
}
