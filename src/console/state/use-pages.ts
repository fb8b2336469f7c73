import { useRef, useState } from "preact/hooks";
import type { CallOptions, Listing, Page } from "../../sdk/browser.ts";
import { type Loaded, useLoad } from "./use-load.ts";

export interface Paged<Item, Sheet = Page<Item>> extends Loaded<Item[]> {
  sheets: Sheet[];
  /** Present while there is a further page. */
  more?(): void;
  isLoadingMore: boolean;
}

/** A list that grows a page at a time. */
export function usePages<Item, Sheet extends Page<Item>>(
  list: (options: CallOptions) => Listing<Item, Sheet>,
  inputs: unknown[],
): Paged<Item, Sheet> {
  const [isLoadingMore, setLoadingMore] = useState(false);
  const key = JSON.stringify(inputs);
  const extending = useRef<{ key: string; sheets: Sheet[] } | undefined>(undefined);

  const { value, error, reload } = useLoad(async (options) => {
    const earlier = extending.current?.key === key ? extending.current.sheets : [];
    try {
      const sheets = [...earlier, await list(options).page(earlier.at(-1)?.next_cursor ?? undefined)];
      extending.current = undefined;
      return { sheets, items: sheets.flatMap((sheet) => sheet.items) };
    } finally {
      setLoadingMore(false);
    }
  }, inputs);

  const sheets = value?.sheets ?? [];

  function more(): void {
    extending.current = { key, sheets };
    setLoadingMore(true);
    reload();
  }

  return {
    value: value?.items,
    sheets,
    error,
    reload,
    isLoadingMore,
    more: sheets.at(-1)?.next_cursor ? more : undefined,
  };
}
