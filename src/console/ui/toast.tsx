import type { VNode } from "preact";
import { createStore, useStore } from "../state/store.ts";

const SHOWN_FOR_MS = 4000;

const message = createStore("");
let timer: ReturnType<typeof setTimeout> | undefined;

/** Confirms what a person just did, on screen and to a screen reader. */
export function toast(text: string): void {
  clearTimeout(timer);
  message.set(text);
  timer = setTimeout(() => message.set(""), SHOWN_FOR_MS);
}

export function Toast(): VNode {
  return (
    <div class="toast" role="status">
      {useStore(message) || null}
    </div>
  );
}
