import type { ComponentChildren, VNode } from "preact";

interface FactsProps {
  /** Values by name. Those that are absent are left out. */
  of: Record<string, ComponentChildren>;
  /** `list` puts each value beside its name, `grid` beneath it, and `figures` shows it large. */
  layout?: "list" | "grid" | "figures";
}

export function Facts({ of, layout = "list" }: FactsProps): VNode {
  const given = Object.entries(of).filter(([, value]) => value || value === 0);
  return (
    <dl class="facts" data-layout={layout}>
      {given.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
