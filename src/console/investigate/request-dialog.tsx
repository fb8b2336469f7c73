import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { SENSITIVITIES } from "../../contract/sensitivities.ts";
import type { Artifact } from "../../sdk/browser.ts";
import { TallyLine } from "../grants/tally.tsx";
import { can } from "../state/session.ts";
import { useLoad } from "../state/use-load.ts";
import { vault } from "../state/vault.ts";
import { Await } from "../ui/await.tsx";
import { FormDialog } from "../ui/dialog.tsx";
import { Check, type Entered, Input, Select } from "../ui/field.tsx";
import { duration, plural, words } from "../ui/format.ts";
import { shorten } from "../ui/id.tsx";
import { Notice } from "../ui/notice.tsx";
import { levelFor, type Source, scopeOf } from "./access.ts";

const DURATIONS = [900, 1800, 3600, 7200, 14_400, 28_800];
const USUAL_SECONDS = 3600;
const EMERGENCY_SECONDS = 900;

interface RequestDialogProps {
  source: Source;
  /** The locked artifacts that the caller is after. */
  wanted: Artifact[];
  /** One that the request may be narrowed to. */
  only?: Artifact;
}

export function RequestDialog({ source, wanted, only }: RequestDialogProps): VNode {
  const [extent, setExtent] = useState(only ? "one" : "all");
  const [level, setLevel] = useState(levelFor(wanted));
  const [chosenSeconds, setSeconds] = useState<number>();
  const [emergency, setEmergency] = useState(false);

  const named = only && extent === "one" ? { artifact_ids: [only.artifact_id] } : scopeOf(source);
  const scope = { ...named, max_sensitivity: level };
  const terms = useLoad((options) => vault.grants.preview(scope, options), [scope]);
  const longest = terms.value?.longest_seconds ?? Math.max(...DURATIONS);
  const seconds = Math.min(chosenSeconds ?? (emergency ? EMERGENCY_SECONDS : USUAL_SECONDS), longest);
  const durations = [...DURATIONS.filter((each) => each < longest), longest];

  const whole = source.run_id === undefined ? `Trace ${shorten(source.trace_id)}` : `Run ${shorten(source.run_id)}`;
  const extents: [string, string][] = [["all", whole]];
  if (only) extents.push(["one", `Only this ${words(only.kind).toLowerCase()}`]);

  function request(entered: Entered): Promise<unknown> {
    const incident = entered("incident").trim() || undefined;
    return vault.grants.request({ reason: entered("reason"), incident, scope, duration_seconds: seconds, emergency });
  }

  return (
    <FormDialog
      title="Request access"
      action={emergency ? "Take emergency access" : "Send request"}
      tone={emergency ? "danger" : "primary"}
      disabled={Boolean(terms.value?.refusal)}
      onSubmit={request}
    >
      <Input label="Why do you need it?" name="reason" type="paragraph" hint="Approvers and auditors read this." />
      <div class="fields">
        <Select label="What" value={extent} options={extents} onChange={setExtent} />
        <Input label="Incident" name="incident" optional maxLength={200} placeholder="INC-1234" />
        <Select
          label="Up to"
          value={level}
          options={SENSITIVITIES.map((each) => [each, words(each)] as const)}
          onChange={setLevel}
        />
        <Select
          label="For"
          value={seconds}
          options={durations.map((each) => [each, duration(each)] as const)}
          onChange={setSeconds}
        />
      </div>
      {can("grant.emergency") && (
        <Check
          label="This is an emergency."
          hint="It opens at once, approvers are told, and someone else must review it."
          checked={emergency}
          onChange={setEmergency}
        />
      )}
      <Await of={terms}>
        {({ preview, approvals_required, refusal }) =>
          refusal ? (
            <Notice tone="warn" role="status" title="You cannot ask for this">
              {refusal}
            </Notice>
          ) : (
            <Notice
              role="status"
              title={
                <>
                  Opens <TallyLine tally={preview} />
                </>
              }
            >
              {emergency
                ? "The time starts now."
                : `It needs ${plural(approvals_required, "approval")}, and the time starts only then.`}
            </Notice>
          )
        }
      </Await>
    </FormDialog>
  );
}
