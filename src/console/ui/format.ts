const NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 6 });
const DATE_TIME = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium" });
const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];
const TIME_UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
] as const;

export function number(value: number): string {
  return NUMBER.format(value);
}

export function plural(count: number, one: string, many = `${one}s`): string {
  return `${number(count)} ${count === 1 ? one : many}`;
}

export function bytes(size: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), BYTE_UNITS.length - 1);
  return `${Number((size / 1024 ** power).toFixed(1))} ${BYTE_UNITS[power]}`;
}

/** Exact, as in "1 hour 30 minutes": people approve these. */
export function duration(seconds: number): string {
  const parts: string[] = [];
  for (const [unit, size] of TIME_UNITS) {
    if (seconds >= size) parts.push(plural(Math.floor(seconds / size), unit));
    seconds %= size;
  }
  return parts.join(" ") || "0 seconds";
}

/** Rough and short, as in "1.2 s". */
export function elapsed(ms: number): string {
  if (ms < 1000) return `${Number(ms.toFixed(ms < 10 ? 1 : 0))} ms`;
  if (ms < 120_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${number(Math.round(ms / 3_600_000))} h`;
}

export function relative(ms: number): string {
  const seconds = Math.abs(ms) / 1000;
  if (seconds < 60) return ms > 5000 ? "in under a minute" : "just now";
  const [unit, size] = TIME_UNITS.find(([, size]) => seconds >= size) ?? TIME_UNITS[3];
  const amount = plural(Math.round(seconds / size), unit);
  return ms > 0 ? `in ${amount}` : `${amount} ago`;
}

export function dateTime(time: string | number): string {
  return DATE_TIME.format(new Date(time));
}

export function utc(time: string): string {
  return `${new Date(time).toISOString().slice(0, 19).replace("T", " ")} UTC`;
}

/** `tool_result` becomes "Tool result". */
export function words(slug: string): string {
  return slug.charAt(0).toUpperCase() + slug.slice(1).replaceAll("_", " ");
}
