import type { VNode } from "preact";

interface Choices<Value> {
  label: string;
  value: Value;
  options: readonly (readonly [value: Value, text: string])[];
}

/** The parts of a page that have an address each. The values are those addresses. */
export function Tabs({ label, value, options }: Choices<string>): VNode {
  return (
    <nav class="tabs" aria-label={label}>
      {options.map(([href, text]) => (
        <a key={href} href={href} aria-current={href === value ? "page" : undefined}>
          {text}
        </a>
      ))}
    </nav>
  );
}

/** A choice among a few ways to see one thing. */
export function Switch<Value extends string>(props: Choices<Value> & { onChange(value: NoInfer<Value>): void }): VNode {
  return (
    <fieldset class="switch" aria-label={props.label}>
      {props.options.map(([value, text]) => (
        <button key={value} type="button" aria-pressed={value === props.value} onClick={() => props.onChange(value)}>
          {text}
        </button>
      ))}
    </fieldset>
  );
}
