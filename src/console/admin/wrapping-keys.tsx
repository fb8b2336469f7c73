import { RefreshCw } from "lucide-preact";
import type { VNode } from "preact";
import type { WrappingKeys } from "../../sdk/browser.ts";
import { useLoad } from "../state/use-load.ts";
import { vault } from "../state/vault.ts";
import { Await } from "../ui/await.tsx";
import { State } from "../ui/badge.tsx";
import { Button } from "../ui/button.tsx";
import { FormDialog, showDialog } from "../ui/dialog.tsx";
import { plural } from "../ui/format.ts";
import { Notice } from "../ui/notice.tsx";
import { Card } from "../ui/page.tsx";
import { type Columns, Table } from "../ui/table.tsx";
import { When } from "../ui/time.tsx";

const COLUMNS: Columns<WrappingKeys["versions"][number]> = {
  Version: ({ version }) => <strong>{version}</strong>,
  State: ({ state }) => <State of={state} />,
  Created: ({ created_at }) => <When at={created_at} />,
  Retired: ({ retired_at }) => retired_at && <When at={retired_at} />,
  Actions: ({ state, version }) =>
    state === "previous" && <Button onClick={() => showDialog(<RetireDialog version={version} />)}>Retire</Button>,
};

export function WrappingKeysCard(): VNode {
  const keys = useLoad<WrappingKeys>(
    (options) => vault.keys.list(options),
    [],
    (last) => (last?.rewrapping ? 1000 : 30_000),
  );
  const rotate = (
    <Button tone="primary" icon={RefreshCw} onClick={() => showDialog(<RotateDialog />)}>
      Rotate
    </Button>
  );
  return (
    <Card
      title="Wrapping key"
      note="Each artifact has a key of its own. This one encrypts those."
      actions={rotate}
      flush
    >
      <Await of={keys}>
        {({ rewrapping, current_version, versions }) => (
          <>
            {rewrapping && (
              <Notice tone="info" title={`Moving artifacts to version ${current_version}`}>
                {plural(rewrapping.rewrapped, "artifact")} so far. Uploads and reads go on meanwhile.
              </Notice>
            )}
            <Table rows={versions} columns={COLUMNS} />
          </>
        )}
      </Await>
    </Card>
  );
}

function RotateDialog(): VNode {
  return (
    <FormDialog title="Rotate the wrapping key?" action="Rotate key" onSubmit={() => vault.keys.rotate()}>
      <p>New artifacts use a new version at once, and older ones move to it in the background.</p>
    </FormDialog>
  );
}

function RetireDialog({ version }: { version: number }): VNode {
  return (
    <FormDialog
      title={`Retire version ${version}?`}
      action="Retire key"
      tone="danger"
      onSubmit={() => vault.keys.retire(version)}
    >
      <p>It is destroyed for good. The vault refuses while any artifact still needs it.</p>
    </FormDialog>
  );
}
