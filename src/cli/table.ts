import type { Cli } from "./cli.ts";
import { toJson } from "./format.ts";
import { coloursOf, note, paint, write } from "./terminal.ts";

/** Each column's heading, and its cell for an item. */
export type Columns<Item> = Record<string, (item: Item) => string | number | null | undefined>;

type Items<Item> = Iterable<Item> | AsyncIterable<Item>;

const ROWS_AT_ONCE = 1000;

/** A table for people, or a JSON array, in flat memory. `none` is what to say if there are no items. */
export async function showAll<Item>(cli: Cli, items: Items<Item>, columns: Columns<Item>, none: string): Promise<void> {
  const printRows = tableOf(cli, columns);
  let count = 0;
  for await (const batch of batchesOf(items)) {
    if (cli.json) await write(cli.io.stdout, (count ? ",\n" : "[\n") + batch.map((item) => toJson(item)).join(",\n"));
    else await printRows(batch);
    count += batch.length;
  }
  if (cli.json) await write(cli.io.stdout, count ? "\n]\n" : "[]\n");
  else if (count === 0) note(cli, none);
}

/** Prints one table in parts. The headings come once. An unseen row of the widest cells keeps later parts in line. */
export function tableOf<Item>(cli: Cli, columns: Columns<Item>): (items: Item[]) => Promise<void> {
  const colours = coloursOf(cli);
  let headings = [Object.keys(columns)];
  let widest: string[] = [];

  return async (items) => {
    const { getBorderCharacters, table } = await import("table");
    const cellsOf = (item: Item): string[] => Object.values(columns).map((cell) => String(cell(item) ?? "") || "-");
    const rows = [...headings, ...items.map(cellsOf)];
    for (const row of rows)
      widest = row.map((cell, at) => (cell.length > (widest[at]?.length ?? 0) ? cell : (widest[at] ?? "")));
    const painted = [widest, ...rows].map((row) =>
      row.map((cell) => (row === headings[0] ? colours.bold(paint(colours, cell)) : paint(colours, cell))),
    );
    headings = [];
    const text = table(painted, {
      border: getBorderCharacters("void"),
      columnDefault: { paddingLeft: 0, paddingRight: 2 },
      drawHorizontalLine: () => false,
    });
    const lines = text.split("\n").slice(1, -1);
    await write(cli.io.stdout, lines.map((line) => `${line.trimEnd()}\n`).join(""));
  };
}

async function* batchesOf<Item>(items: Items<Item>): AsyncGenerator<Item[]> {
  const batch: Item[] = [];
  for await (const item of items) if (batch.push(item) === ROWS_AT_ONCE) yield batch.splice(0);
  if (batch.length > 0) yield batch;
}

/** The first `limit` items, with a remark if more follow. 0 means all. */
export async function* upTo<Item>(cli: Cli, limit: number, items: Items<Item>): AsyncGenerator<Item> {
  let count = 0;
  for await (const item of items) {
    if (limit > 0 && count++ === limit) return note(cli, `Only the first ${limit} are shown. --limit 0 shows all.`);
    yield item;
  }
}
