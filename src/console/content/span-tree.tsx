import { CircleAlert } from "lucide-preact";
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { Badge } from "../ui/badge.tsx";
import { elapsed, plural } from "../ui/format.ts";
import { LongList } from "../ui/long-list.tsx";
import { Notice } from "../ui/notice.tsx";
import { ClippedText } from "./clipped.tsx";
import { Conversation } from "./conversation.tsx";
import { JsonTree } from "./json-tree.tsx";
import { toConversation } from "./messages.ts";
import { type Span, type SpanTree, toAttributes, toRecord } from "./spans.ts";

const DEEPEST_INDENT = 8;

export function SpanTreeView({ tree }: { tree: SpanTree }): VNode {
  const { spans, duration, earliestFailure, looseLogs } = tree;
  const [chosen, choose] = useState(earliestFailure ?? spans[0]);
  const loose = useMemo(() => looseLogs.map(toRecord), [looseLogs]);
  const share = (ms: number): string => `${(100 * ms) / (duration || 1)}%`;
  return (
    <div class="split" data-wide translate={false}>
      <section class="card">
        <header class="card-head">
          <h2>Span tree</h2>
          <span class="muted small">
            {plural(spans.length, "span")} · {elapsed(duration)}
          </span>
        </header>
        <LongList label="Spans" items={spans} rowHeight={40} reveal={chosen && spans.indexOf(chosen)}>
          {(span) => (
            <button
              class="list-row span"
              type="button"
              data-failed={span.failed}
              aria-current={span === chosen}
              onClick={() => choose(span)}
            >
              <span class="span-name" style={{ "--depth": Math.min(span.depth, DEEPEST_INDENT) }}>
                {span.failed && <CircleAlert role="img" aria-label="Failed" />}
                <bdi class="clip">{span.name.slice(0, 200)}</bdi>
                {span === earliestFailure && <Badge tone="bad">Earliest failure</Badge>}
              </span>
              <span class="span-track">
                <span style={{ left: share(span.start), width: share(span.end - span.start) }} />
              </span>
              <span class="muted small">{elapsed(span.end - span.start)}</span>
            </button>
          )}
        </LongList>
      </section>
      <section class="card" aria-label="Content">
        {chosen && <SpanDetail key={spans.indexOf(chosen)} span={chosen} />}
        {loose.length > 0 && (
          <div class="card-body stack">
            <h2>Log records outside these spans</h2>
            <JsonTree value={loose} />
          </div>
        )}
      </section>
    </div>
  );
}

function SpanDetail({ span }: { span: Span }): VNode {
  const { chats, parts } = useMemo(() => {
    const attributes = toAttributes(span.item.attributes);
    const all = {
      Events: span.item.events?.map(toRecord) ?? [],
      "Log records": span.logs.map(toRecord),
      Attributes: attributes,
    };
    return {
      chats: Object.values(attributes).flatMap((value) => toConversation(value) ?? []),
      parts: Object.entries(all).filter(([, value]) => Object.keys(value).length > 0),
    };
  }, [span]);
  return (
    <>
      <header class="card-head">
        <h2>
          <bdi>{span.name.slice(0, 200)}</bdi>
        </h2>
        <span class="muted small">
          from {elapsed(span.start)} to {elapsed(span.end)}
        </span>
      </header>
      <div class="card-body stack">
        {span.failed && (
          <Notice tone="bad" title="This span failed">
            <ClippedText text={span.item.status?.message ?? ""} first={1000} />
          </Notice>
        )}
        {chats.length > 0 && <Conversation messages={chats} />}
        {parts.map(([name, value]) => (
          <div key={name}>
            <h3>{name}</h3>
            <JsonTree value={value} />
          </div>
        ))}
      </div>
    </>
  );
}
