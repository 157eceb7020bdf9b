import { LIMITS } from "../limits.ts";

const ID_SHAPES = [
  /^\d+$/,
  /^[0-9a-f]{12,}$/i,
  /^(?=.*[a-z])(?=.*\d)[\w-]{16,}$/i,
  // A UUID, alone or after a prefix, is one of these too.
  /.-(\d+|[0-9a-f-]{8,})$/i,
];

/** A URL's path, without credentials, host, query or fragment. */
export function pathOf(url: string): string {
  return url
    .replace(/[?#].*/s, "")
    .replace(/^([a-z][a-z0-9+.-]*:)?\/\/[^/]*/i, "")
    .slice(0, LIMITS.routeLength);
}

/** The same page for any record: `https://shop.test/orders/42/?tab=2` is `/orders/:id`. */
export function routeOf(url: string): string {
  const segments = pathOf(url).split("/");
  while (segments.at(-1) === "") segments.pop();
  const route = segments.map((segment) => (ID_SHAPES.some((shape) => shape.test(segment)) ? ":id" : segment)).join("/");
  return route.startsWith("/") ? route : `/${route}`;
}
