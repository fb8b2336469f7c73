import { createStore } from "./store.ts";

export interface Route {
  path: string[];
  query: Record<string, string>;
}

export const route = createStore(parse(location.hash));

addEventListener("hashchange", () => route.set(parse(location.hash)));

export function link(path: string[], query: Record<string, string | undefined> = {}): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : []));
  const search = new URLSearchParams(given).toString();
  return `#/${path.map((part) => encodeURIComponent(part.toWellFormed())).join("/")}${search && "?"}${search}`;
}

export function go(to: string): void {
  location.assign(to);
}

/** Leaves no entry in the history. */
export function redirect(to: string): void {
  location.replace(to);
}

function parse(hash: string): Route {
  const [, path = "", search] = /^#?\/?([^?]*)\??(.*)$/s.exec(hash) ?? [];
  return { path: path.split("/").filter(Boolean).map(decode), query: Object.fromEntries(new URLSearchParams(search)) };
}

/** A link that was written by hand may hold a bare `%`. */
function decode(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}
