import { LoaderCircle, type LucideIcon } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";

interface Look {
  tone?: "primary" | "danger" | "quiet";
  icon?: LucideIcon;
  children?: ComponentChildren;
}

interface ButtonProps extends Look {
  /** For a button without text, or whose text is the same on every row. */
  label?: string;
  type?: "submit" | "button";
  isBusy?: boolean;
  disabled?: boolean;
  onClick?(): void;
}

export function Button({ tone, icon, label, children, type = "button", isBusy, ...rest }: ButtonProps): VNode {
  const Icon = isBusy ? LoaderCircle : icon;
  return (
    <button class="button" type={type} data-tone={tone} aria-label={label} title={label} aria-busy={isBusy} {...rest}>
      {Icon && <Icon />}
      {children}
    </button>
  );
}

export function LinkButton({ tone, icon: Icon, children, ...rest }: Look & { href: string; download?: string }): VNode {
  return (
    <a class="button" data-tone={tone} {...rest}>
      {Icon && <Icon />}
      {children}
    </a>
  );
}
