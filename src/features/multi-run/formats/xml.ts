import { errorMessage } from "../../../os/errors.ts";
import { type Fields, fields, text } from "../../../os/json.ts";
import { clip } from "../limits.ts";
import { UnreadableReport } from "../record.ts";

// An element is an object: `@name` is an attribute, `#text` its text, and any other key its children with that tag.

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it looks for
const COLOUR_CODE = /(?:\x1b|&#0*27;|&#x0*1b;)\[[\d;]*[a-z]/gi;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it looks for
const CONTROL_CODE = /[\0-\x08\x0b\x0c\x0e-\x1f]|&#(?:x0*1?[\da-f]|0*(?:[12]?\d|3[01]));/gi;

/** Gives an object whose one key is the root's tag. */
export function parseXml(bytes: Buffer): Fields {
  try {
    return Bun.XML.parse(bytes);
  } catch {
    // Test runners copy terminal codes into their reports, and wrappers add blank lines. XML allows neither.
    const tidied = bytes
      .toString("latin1")
      .replace(/^(\xef\xbb\xbf)?\s+/, "")
      .replace(COLOUR_CODE, "")
      .replace(CONTROL_CODE, " ");
    if (tidied === "") throw new UnreadableReport("is empty");
    try {
      return Bun.XML.parse(Buffer.from(tidied, "latin1"));
    } catch (error) {
      const fault = errorMessage(error).replace(/^XML Parse error: /, "");
      throw new UnreadableReport(`is cut short or not valid XML (${clip(fault, 120)})`);
    }
  }
}

export function childrenOf(element: Fields, tag: string): Fields[] {
  const found = element[tag];
  const all = Array.isArray(found) ? found : found === undefined ? [] : [found];
  return all.map((child) => (typeof child === "string" ? { "#text": child } : fields(child)));
}

export function tagsIn(element: Fields): string[] {
  return Object.keys(element).filter((key) => key[0] !== "@" && key[0] !== "#");
}

/** The elements at a path of tags. */
export function elementsAt(element: Fields, ...tags: string[]): Fields[] {
  return tags.reduce((found, tag) => found.flatMap((parent) => childrenOf(parent, tag)), [element]);
}

export function textAt(element: Fields, ...tags: string[]): string | undefined {
  return text(elementsAt(element, ...tags)[0]?.["#text"]);
}

/** Undefined also where it is empty. */
export function attribute(element: Fields | undefined, key: `@${string}`): string | undefined {
  return text(element?.[key]) || undefined;
}
