import type { LucideIcon } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import type { Tone } from "./badge.tsx";

interface StepProps {
  icon: LucideIcon;
  tone?: Tone;
  isBusy?: boolean;
  title: ComponentChildren;
  aside?: ComponentChildren;
  children?: ComponentChildren;
}

/** One item of an ordered list: a story, or work in progress. */
export function Step({ icon: Icon, tone, isBusy, title, aside, children }: StepProps): VNode {
  return (
    <li class="step">
      <span class="emblem" data-tone={tone} aria-busy={isBusy}>
        <Icon />
      </span>
      <div class="step-text">
        <div class="row spread">
          <span>{title}</span>
          <span class="muted small">{aside}</span>
        </div>
        {children}
      </div>
    </li>
  );
}
