import { KeyRound, Search, SearchX } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { artifactIdOf } from "../../sdk/browser.ts";
import { GRANT_COLUMNS } from "../grants/grants-page.tsx";
import { go, link } from "../state/route.ts";
import { can } from "../state/session.ts";
import { isEmailAddress } from "../state/subject.ts";
import { useAction } from "../state/use-action.ts";
import { useLoad } from "../state/use-load.ts";
import { vault } from "../state/vault.ts";
import { Await, Problem } from "../ui/await.tsx";
import { Button } from "../ui/button.tsx";
import { submitting } from "../ui/field.tsx";
import { Empty, Notice } from "../ui/notice.tsx";
import { Card, Page } from "../ui/page.tsx";
import { Table } from "../ui/table.tsx";

const ARTIFACT = /^artifact:\/\/[^/]+\/.|^art_\w{26}$/;
const TRACEPARENT = /^\w{2}-([0-9a-f]{32})-[0-9a-f]{16}-\w{2}$/;

export function SearchPage(): VNode {
  const input = useRef<HTMLInputElement>(null);
  const { isBusy, error, run } = useAction();
  const [isPerson, setIsPerson] = useState(false);
  useEffect(() => input.current?.focus(), []);

  async function find(pasted: string): Promise<void> {
    const text = pasted.trim().replace(/^"(.+)",?$/, "$1");
    setIsPerson(isEmailAddress(text));
    if (text && !isEmailAddress(text)) go(await addressOf(text));
  }

  return (
    <Page title="Investigate" lead="See what an agent stored, and ask to open it.">
      <Card>
        <form class="search" onSubmit={submitting((entered) => run(() => find(entered("id"))))}>
          <Search />
          <input
            ref={input}
            name="id"
            required
            autocomplete="off"
            autocapitalize="off"
            spellcheck={false}
            aria-label="Run id, trace id or artifact URI"
            placeholder="Run id, trace id or artifact:// URI"
          />
          <Button type="submit" tone="primary" isBusy={isBusy}>
            Find
          </Button>
        </form>
        <Problem error={error} />
        {isPerson && (
          <Notice icon={SearchX} role="alert" title="That looks like a person's address">
            Runs cannot be looked up by person. Find the run or trace id in your tracing tool.
          </Notice>
        )}
        <p class="muted small">
          In your tracing tool, a span's content is replaced by its <code>artifact.uri</code> attribute. Copy that, or
          the trace's id.
        </p>
      </Card>
      {can("grant.request") && <OwnGrants />}
    </Page>
  );
}

/** Any label can be a trace id, and a trace's run is often named after it. So only the vault can tell the two apart. */
async function addressOf(text: string): Promise<string> {
  if (ARTIFACT.test(text)) return link(["artifacts", artifactIdOf(text)]);
  const trace_id = TRACEPARENT.exec(text)?.[1] ?? text;
  const [first] = (await vault.artifacts.list({ trace_id, limit: 1 }).page()).items;
  return first?.trace_id ? link(["traces", first.trace_id]) : link(["runs", text]);
}

function OwnGrants(): VNode {
  const grants = useLoad(
    (options) => vault.grants.list({ mine: "true", limit: 8 }, options).page(),
    [],
    () => 5000,
  );
  const { Requester: _, ...columns } = GRANT_COLUMNS;
  return (
    <Card title="Your access" note="Your latest requests, and what became of them." flush>
      <Await of={grants}>
        {({ items }) =>
          items.length > 0 ? (
            <Table rows={items} columns={columns} />
          ) : (
            <Empty icon={KeyRound} title="You have not asked for access yet">
              Find a run above. Its content stays locked until someone approves your request.
            </Empty>
          )
        }
      </Await>
    </Card>
  );
}
