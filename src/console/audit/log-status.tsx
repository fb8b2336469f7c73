import { ShieldAlert, ShieldCheck, ShieldQuestion } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { LogCheck } from "../../sdk/browser.ts";
import { useAction } from "../state/use-action.ts";
import { useLoad } from "../state/use-load.ts";
import { vault } from "../state/vault.ts";
import { Await, Problem } from "../ui/await.tsx";
import { Button } from "../ui/button.tsx";
import { Facts } from "../ui/facts.tsx";
import { number, plural } from "../ui/format.ts";
import { Notice } from "../ui/notice.tsx";
import { Card } from "../ui/page.tsx";
import { Ago } from "../ui/time.tsx";

const DIFFERENCES_SHOWN = 10;
const STATES = {
  verified: { tone: "good", icon: ShieldCheck, title: "The log is verified" },
  diverged: { tone: "bad", icon: ShieldAlert, title: "The log has diverged" },
  unknown: { tone: "warn", icon: ShieldQuestion, title: "The log cannot be verified now" },
} as const;

export function LogStatusCard(): VNode {
  const status = useLoad(
    (options) => vault.audit.status(options),
    [],
    () => 10_000,
  );
  const [check, setCheck] = useState<LogCheck>();
  const { isBusy, error, run } = useAction();
  return (
    <Card
      title="Integrity"
      actions={
        <Button isBusy={isBusy} onClick={() => run(() => vault.audit.check({ onProgress: setCheck }))}>
          Check every entry
        </Button>
      }
    >
      <Await of={status}>
        {({ state, detail, size, waiting, sealed_at }) => (
          <>
            <Notice {...STATES[state]}>{state === "verified" ? "It matches its signed copy." : detail}</Notice>
            <Facts
              of={{
                "Signed entries": number(size),
                "Last signed": sealed_at && <Ago at={sealed_at} />,
                "Not yet signed": number(waiting),
              }}
            />
          </>
        )}
      </Await>
      <Problem error={error} />
      {check && !error && <CheckResult {...check} />}
    </Card>
  );
}

function CheckResult({ checked, size, next, differences }: LogCheck): VNode {
  if (next !== null) return <progress aria-label="Entries checked" value={checked} max={size} />;
  if (differences.length === 0) {
    return (
      <Notice tone="good" role="status">
        {plural(checked, "entry", "entries")} checked: each is as it was signed.
      </Notice>
    );
  }
  return (
    <Notice tone="bad" role="alert" title={`${plural(differences.length, "difference")} from what was signed`}>
      {differences.slice(0, DIFFERENCES_SHOWN).map(({ index, kind, detail }) => (
        <p key={index + kind}>
          Entry {number(index)}: {detail}
        </p>
      ))}
    </Notice>
  );
}
