import prettyBytes from "pretty-bytes";
import prettyMs from "pretty-ms";

/** What a terminal would act on, and the marks that reorder or break the text around them. */
const ACTIVE = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;
const SHORT_ESCAPES: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

function escaped(character: string): string {
  return SHORT_ESCAPES[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Text as one line that a terminal shows and does not obey. */
export function inert(text: string): string {
  return text.replace(ACTIVE, escaped);
}

/** The same, keeping its lines and tabs. */
export function inertLines(text: string): string {
  return text.replace(ACTIVE, (character, at: number) =>
    /^(\t|\r?\n)/.test(text.slice(at, at + 2)) ? character : escaped(character),
  );
}

/** JSON.stringify leaves C1 controls and direction marks as they are. Escaped, they parse to the same value. */
export function toJson(value: unknown, indent?: number): string {
  return inertLines(JSON.stringify(value, null, indent));
}

/** A word that is safe to paste into a shell. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
}

export function showBytes(bytes: number): string {
  return prettyBytes(bytes, { binary: true });
}

export function showSeconds(seconds: number): string {
  return prettyMs(seconds * 1000, { unitCount: 2, secondsDecimalDigits: 0 });
}

/** In UTC and to the second, so that it matches the log and can be given back to `--since`. */
export function showTime(time: string | null | undefined): string | undefined {
  return time ? `${new Date(time).toISOString().slice(0, 19)}Z` : undefined;
}

export function showDeadline(time: string | null | undefined): string | undefined {
  const left = (Date.parse(time ?? "") - Date.now()) / 1000;
  return left >= 1 ? `${showTime(time)} (in ${showSeconds(left)})` : showTime(time);
}

export function showList(items: readonly string[] = [], most = Number.POSITIVE_INFINITY): string {
  return items.length > most ? `${items.slice(0, most).join(", ")} and ${items.length - most} more` : items.join(", ");
}

export function clipped(text: string | null | undefined, most: number): string {
  const characters = [...(text ?? "")];
  return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : characters.join("");
}
