import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { plural } from "../ui/format.ts";

// Content can be of any size, and the page draws only as much of it as was asked for.

const TEXT_STEP = 100_000;

export function ClippedText({ text, first }: { text: string; first: number }): VNode {
  const [steps, setSteps] = useState(0);
  const edge = (step: number): number => {
    const at = step < 0 ? 0 : first + step * TEXT_STEP;
    const splitsPair = (text.codePointAt(at - 1) ?? 0) > 0xffff;
    return splitsPair ? at + 1 : at;
  };
  const left = text.length - edge(steps);
  return (
    <>
      {Array.from({ length: steps + 1 }, (_, step) => text.slice(edge(step - 1), edge(step)))}
      {left > 0 && <More left={plural(left, "character")} onClick={() => setSteps(steps + 1)} />}
    </>
  );
}

interface ClippedListProps<Item> {
  items: Item[];
  step: number;
  noun: string;
  children(item: Item, index: number): VNode;
}

export function ClippedList<Item>({ items, step, noun, children }: ClippedListProps<Item>): VNode {
  const [shown, setShown] = useState(step);
  return (
    <>
      {items.slice(0, shown).map(children)}
      {shown < items.length && (
        <More left={plural(items.length - shown, noun)} onClick={() => setShown(shown + step)} />
      )}
    </>
  );
}

function More({ left, onClick }: { left: string; onClick(): void }): VNode {
  return (
    <button class="more" type="button" onClick={onClick}>
      Show more ({left} left)
    </button>
  );
}
