import type { VNode } from "preact";
import { useNow } from "../state/clock.ts";
import { dateTime, relative, utc } from "./format.ts";

/** In the reader's time zone, with UTC on hover. */
export function When({ at }: { at: string }): VNode {
  return (
    <time dateTime={at} title={utc(at)}>
      {dateTime(at)}
    </time>
  );
}

export function Ago({ at }: { at: string }): VNode {
  return (
    <time dateTime={at} title={utc(at)}>
      {relative(Date.parse(at) - useNow(15_000))}
    </time>
  );
}

export function Countdown({ to }: { to: string }): VNode {
  const left = Math.max(0, Math.floor((Date.parse(to) - useNow(500)) / 1000));
  const hours = Math.floor(left / 3600);
  const rest = new Date(left * 1000).toISOString().slice(14, 19);
  return (
    <span class="countdown" role="timer" title={`Until ${utc(to)}`}>
      {hours > 0 ? `${hours}:${rest}` : rest}
    </span>
  );
}
