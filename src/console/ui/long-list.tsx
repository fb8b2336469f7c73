import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

const ROWS_ABOVE = 10;
const ROWS_DRAWN = 50;
const MOVES = new Map([
  ["ArrowDown", 1],
  ["ArrowUp", -1],
  ["PageDown", 10],
  ["PageUp", -10],
  ["End", Infinity],
  ["Home", -Infinity],
]);

interface LongListProps<Item> {
  label: string;
  items: Item[];
  rowHeight: number;
  /** The chosen item's index, or -1. */
  chosen: number;
  onChoose(item: NoInfer<Item>): void;
  children(item: Item): ComponentChildren;
}

/**
 * A list to choose from that draws only the rows near its window, so its length costs nothing.
 * It is one stop for Tab. The arrow keys move within it without choosing, since choosing may read content.
 */
export function LongList<Item>({ label, items, rowHeight, chosen, onChoose, children }: LongListProps<Item>): VNode {
  const pane = useRef<HTMLDivElement>(null);
  const wantsFocus = useRef(false);
  const [topRow, setTopRow] = useState(0);
  const [cursor, setCursor] = useState(0);
  const first = Math.max(0, Math.min(topRow - ROWS_ABOVE, items.length - ROWS_DRAWN));
  const drawn = items.slice(first, first + ROWS_DRAWN);
  const tabStop = cursor >= first && cursor < first + drawn.length ? cursor : topRow;

  function moveTo(index: number): void {
    const element = pane.current;
    if (!element || index < 0) return;
    const top = index * rowHeight;
    element.scrollTop = Math.min(top, Math.max(element.scrollTop, top + rowHeight - element.clientHeight));
    setTopRow(Math.floor(element.scrollTop / rowHeight));
    setCursor(index);
  }

  function steer(event: KeyboardEvent, from: number): void {
    const move = MOVES.get(event.key);
    if (move === undefined) return;
    event.preventDefault();
    const to = Math.max(0, Math.min(from + move, items.length - 1));
    wantsFocus.current = to !== cursor;
    moveTo(to);
  }

  useLayoutEffect(() => moveTo(chosen), [chosen]);
  useLayoutEffect(() => {
    if (wantsFocus.current) pane.current?.querySelector<HTMLElement>("[tabindex='0']")?.focus();
    wantsFocus.current = false;
  }, [cursor]);

  return (
    <div
      ref={pane}
      class="long-list"
      onScroll={(event) => setTopRow(Math.floor(event.currentTarget.scrollTop / rowHeight))}
    >
      <ol aria-label={label} style={{ height: `${items.length * rowHeight}px`, paddingTop: `${first * rowHeight}px` }}>
        {drawn.map((item, place) => {
          const index = first + place;
          return (
            <li key={index} aria-posinset={index + 1} aria-setsize={items.length} style={{ height: `${rowHeight}px` }}>
              <button
                class="list-row"
                type="button"
                tabIndex={index === tabStop ? 0 : -1}
                aria-current={index === chosen}
                onClick={() => onChoose(item)}
                onKeyDown={(event) => steer(event, index)}
              >
                {children(item)}
              </button>
            </li>
          );
        })}
      </ol>
    </div>
  );
}
