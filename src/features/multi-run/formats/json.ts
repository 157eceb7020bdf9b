import { errorMessage } from "../../../os/errors.ts";
import { UnreadableReport } from "../record.ts";

/** The parser's complaint without the piece of the file that it quotes, which may be a secret. */
export function jsonFault(error: unknown): string {
  return errorMessage(error)
    .replace(/^JSON Parse error: /, "")
    .replace(/^(Unexpected|Unrecognized|Invalid) (identifier|token|escape character|number|unicode).*/s, "$1 $2")
    .replace(/\s*".*/s, "");
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new UnreadableReport(
      text.trim() === "" ? "is empty" : `is cut short or not valid JSON (${jsonFault(error)})`,
    );
  }
}
