import { CircleAlert, CircleCheck, Info, type LucideIcon, TriangleAlert } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import type { Tone } from "./badge.tsx";

const ICONS = { good: CircleCheck, warn: TriangleAlert, bad: CircleAlert, info: Info };

interface NoticeProps {
  tone?: Tone;
  icon?: LucideIcon;
  title?: ComponentChildren;
  role?: "alert" | "status";
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export function Notice({ tone, icon, title, role, actions, children }: NoticeProps): VNode {
  const Icon = icon ?? ICONS[tone ?? "info"];
  return (
    <div class="notice" data-tone={tone}>
      <Icon />
      <div class="notice-text" role={role}>
        {title && <strong>{title}</strong>}
        {children && <div>{children}</div>}
      </div>
      {actions && <div class="row">{actions}</div>}
    </div>
  );
}

export function Empty({ icon: Icon, title, actions, children }: NoticeProps & { icon: LucideIcon }): VNode {
  return (
    <div class="empty">
      <span class="emblem">
        <Icon />
      </span>
      <strong>{title}</strong>
      {children && <p class="muted">{children}</p>}
      {actions && <div class="row">{actions}</div>}
    </div>
  );
}
