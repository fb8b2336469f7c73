import { Plus, Scale } from "lucide-preact";
import type { VNode } from "preact";
import type { Hold } from "../../sdk/browser.ts";
import { can } from "../state/session.ts";
import { usePages } from "../state/use-pages.ts";
import { vault } from "../state/vault.ts";
import { State } from "../ui/badge.tsx";
import { Button } from "../ui/button.tsx";
import { FormDialog, showDialog } from "../ui/dialog.tsx";
import { type Entered, Input } from "../ui/field.tsx";
import { Empty } from "../ui/notice.tsx";
import { Card } from "../ui/page.tsx";
import { Name } from "../ui/person.tsx";
import { type Columns, PagedTable } from "../ui/table.tsx";
import { Ago } from "../ui/time.tsx";
import { toast } from "../ui/toast.tsx";
import { ScopeName, SelectorFields, selectorOf } from "./selector.tsx";

export function Holds(): VNode {
  const holds = usePages((options) => vault.holds.list({ limit: 50 }, options), []);
  const mayManage = can("hold.manage");

  const columns: Columns<Hold> = {
    Reason: ({ reason, release_reason }) => (
      <>
        <p class="prose">{reason}</p>
        {release_reason && (
          <p class="prose muted small">
            {" "}
            Released: <bdi>{release_reason}</bdi>
          </p>
        )}
      </>
    ),
    On: ({ scope }) => <ScopeName scope={scope} />,
    State: ({ state }) => <State of={state} />,
    Placed: (hold) => (
      <>
        <Ago at={hold.placed_at} />
        <p class="muted small">
          by <Name of={hold.placed_by_name ?? hold.placed_by} />
        </p>
      </>
    ),
    Actions: (hold) =>
      mayManage &&
      hold.state === "active" && (
        <Button onClick={() => showDialog(<ReleaseDialog hold={hold} onDone={holds.reload} />)}>Release</Button>
      ),
  };
  const place = mayManage && (
    <Button tone="primary" icon={Plus} onClick={() => showDialog(<PlaceDialog onDone={holds.reload} />)}>
      Place a hold
    </Button>
  );
  const empty = (
    <Empty icon={Scale} title="No legal holds">
      Place one when data must be kept for a dispute or an inquiry.
    </Empty>
  );
  return (
    <Card
      title="All holds"
      note="A hold suspends expiry and erasure, covers later uploads too, and opens nothing."
      actions={place}
      flush
    >
      <PagedTable of={holds} columns={columns} empty={empty} />
    </Card>
  );
}

function PlaceDialog({ onDone }: { onDone(): void }): VNode {
  async function place(entered: Entered): Promise<void> {
    await vault.holds.place({ ...selectorOf(entered), reason: entered("reason") });
    toast("The hold is in place.");
    onDone();
  }
  return (
    <FormDialog title="Place a legal hold" action="Place hold" onSubmit={place}>
      <SelectorFields />
      <Input
        label="Reason"
        name="reason"
        type="paragraph"
        hint="Name the matter: the list shows a subject only as a keyed hash."
      />
    </FormDialog>
  );
}

function ReleaseDialog({ hold, onDone }: { hold: Hold; onDone(): void }): VNode {
  async function release(entered: Entered): Promise<void> {
    await vault.holds.release(hold.id, { reason: entered("reason") });
    toast("The hold is released.");
    onDone();
  }
  return (
    <FormDialog title="Release this hold?" action="Release hold" tone="danger" onSubmit={release}>
      <blockquote class="prose reason">{hold.reason ?? hold.id}</blockquote>
      <p>Erasures and expiry that it held back go ahead at once, and cannot be undone.</p>
      <Input label="Reason" name="reason" type="paragraph" />
    </FormDialog>
  );
}
