import { Copy } from "lucide-preact";
import type { VNode } from "preact";
import { Button } from "./button.tsx";
import { toast } from "./toast.tsx";

const LONGEST_SHOWN = 24;

/** Ids that the server makes begin with their time and differ at the end, so the middle is what goes. */
export function shorten(id: string): string {
  const letters = [...id];
  return letters.length <= LONGEST_SHOWN ? id : `${letters.slice(0, 8).join("")}…${letters.slice(-6).join("")}`;
}

export function Id({ of, href }: { of: string; href?: string }): VNode {
  const code = <code title={of}>{shorten(of)}</code>;
  return href ? <a href={href}>{code}</a> : code;
}

export function Copyable({ text, name, short }: { text: string; name: string; short?: boolean }): VNode {
  return (
    <span class="copyable">
      {short ? <Id of={text} /> : <code>{text}</code>}
      <Button tone="quiet" icon={Copy} label={`Copy the ${name}`} onClick={() => copy(text, name)} />
    </span>
  );
}

export function CopyButton({ text, name }: { text: string; name: string }): VNode {
  return (
    <Button icon={Copy} onClick={() => copy(text, name)}>
      Copy {name}
    </Button>
  );
}

async function copy(text: string, name: string): Promise<void> {
  try {
    await navigator.clipboard.writeText(text);
    toast(`Copied the ${name}.`);
  } catch {
    toast("The browser refused to copy. Select the text instead.");
  }
}
