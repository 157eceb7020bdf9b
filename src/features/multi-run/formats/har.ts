import { type Fields, fields, objects, text } from "../../../os/json.ts";
import { clipIdentity } from "../limits.ts";
import { mergeRequests, type Requests, statusesIn, UnreadableReport } from "../record.ts";
import { pathOf, routeOf } from "./route.ts";

const CALL_TYPES = new Set(["document", "xhr", "fetch", "websocket", "eventsource"]);
const ASSET_TYPES = new Set(["script", "stylesheet", "image", "font", "media", "manifest", "texttrack"]);
const ASSET_NAME =
  /\.([cm]?js|css|map|wasm|png|jpe?g|gif|svg|ico|webp|avif|woff2?|[ot]tf|eot|mp[34]|webm|webmanifest)$/i;
const ASSET_MEDIA =
  /^(image\/|font\/|audio\/|video\/|text\/css|(text|application)\/(x-)?javascript|application\/wasm)/i;

/** What the browser asked for counts first: the media type of one route changes with its status. */
function isAsset(entry: Fields, path: string): boolean {
  const type = text(entry._resourceType)?.toLowerCase() ?? "";
  if (CALL_TYPES.has(type)) return false;
  const media = text(fields(fields(entry.response).content).mimeType) ?? "";
  return ASSET_TYPES.has(type) || ASSET_NAME.test(path) || ASSET_MEDIA.test(media);
}

/** Keeps method, route and status. Nothing else in the file is passed on. */
export function readHar(document: unknown): Requests {
  const { entries } = fields(fields(document).log);
  if (!Array.isArray(entries)) throw new UnreadableReport("has no log.entries");
  return mergeRequests(
    objects(entries).flatMap((entry): [string, number[]][] => {
      const request = fields(entry.request);
      const [method, url] = [text(request.method), text(request.url)];
      if (method === undefined || url === undefined) throw new UnreadableReport("has a request with no method or URL");
      // `data:` and `blob:` addresses are content, not requests.
      if (!/^((https?|wss?):|\/)/i.test(url)) return [];
      // Some servers carry the session in the path, as `;jsessionid=…`.
      const path = pathOf(url).replace(/;[^/]*/g, "");
      if (isAsset(entry, path)) return [];
      return [[clipIdentity(`${method.toUpperCase()} ${routeOf(path)}`), statusesIn([fields(entry.response).status])]];
    }),
  );
}
