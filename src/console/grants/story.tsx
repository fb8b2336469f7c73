import { Ban, Check, ClipboardCheck, Hand, Lock, LockOpen, type LucideIcon, Siren, TimerOff, X } from "lucide-preact";
import type { VNode } from "preact";
import type { Grant, GrantStep } from "../../sdk/browser.ts";
import type { Tone } from "../ui/badge.tsx";
import { words } from "../ui/format.ts";
import { Name } from "../ui/person.tsx";
import { Step } from "../ui/steps.tsx";
import { When } from "../ui/time.tsx";

const STEPS: Record<GrantStep["action"], [text: string, icon: LucideIcon, tone?: Tone]> = {
  request: ["Requested", Hand],
  emergency: ["Taken as an emergency", Siren, "bad"],
  approve: ["Approved", Check, "good"],
  deny: ["Denied", X, "bad"],
  revoke: ["Revoked", Ban, "bad"],
  review: ["Reviewed", ClipboardCheck, "good"],
  start: ["Access began", LockOpen, "info"],
  end: ["Access ended", Lock],
  lapse: ["Lapsed undecided", TimerOff],
};

export function Story({ grant }: { grant: Grant }): VNode {
  return (
    <ol>
      {grant.timeline.map(({ action, actor, time, comment, reason_code }) => {
        const [text, icon, tone] = STEPS[action];
        return (
          <Step
            key={`${action} ${actor?.id}`}
            icon={icon}
            tone={tone}
            title={
              <>
                {text}
                {actor && (
                  <>
                    {" "}
                    by <Name of={actor.name} />
                  </>
                )}
              </>
            }
          >
            <p class="muted small">
              <When at={time} />
              {reason_code && ` · ${words(reason_code)}`}
            </p>
            {comment && <blockquote class="prose">{comment}</blockquote>}
          </Step>
        );
      })}
    </ol>
  );
}
