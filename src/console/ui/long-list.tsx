import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

const ROWS_ABOVE = 10;
const ROWS_DRAWN = 50;

interface LongListProps<Item> {
  label: string;
  items: Item[];
  rowHeight: number;
  /** The index of a row to bring into view. */
  reveal?: number;
  children(item: Item): VNode;
}

/** A scrolling list that draws only the rows near its window, so its length costs nothing. */
export function LongList<Item>({ label, items, rowHeight, reveal = -1, children }: LongListProps<Item>): VNode {
  const pane = useRef<HTMLDivElement>(null);
  const [topRow, setTopRow] = useState(0);
  const first = Math.max(0, Math.min(topRow - ROWS_ABOVE, items.length - ROWS_DRAWN));

  useLayoutEffect(() => {
    const element = pane.current;
    if (!element || reveal < 0) return;
    const offset = reveal * rowHeight - element.scrollTop;
    if (offset < -rowHeight || offset >= element.clientHeight) element.scrollTop += offset - element.clientHeight / 3;
  }, [reveal, rowHeight]);

  return (
    <div
      ref={pane}
      class="long-list"
      onScroll={(event) => setTopRow(Math.floor(event.currentTarget.scrollTop / rowHeight))}
    >
      <ol aria-label={label} style={{ height: `${items.length * rowHeight}px`, paddingTop: `${first * rowHeight}px` }}>
        {items.slice(first, first + ROWS_DRAWN).map((item, place) => (
          <li
            key={first + place}
            aria-posinset={first + place + 1}
            aria-setsize={items.length}
            style={{ height: `${rowHeight}px` }}
          >
            {children(item)}
          </li>
        ))}
      </ol>
    </div>
  );
}
