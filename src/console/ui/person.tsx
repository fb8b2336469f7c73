import type { VNode } from "preact";

/** `bdi` keeps a name's direction marks from reordering the sentence around it. */
export function Name({ of }: { of: string }): VNode {
  return <bdi class="name">{of}</bdi>;
}

export function Avatar({ of }: { of: string }): VNode {
  return (
    <span class="avatar" aria-hidden="true">
      {/[\p{L}\p{N}]/u.exec(of)?.[0].toUpperCase()}
    </span>
  );
}
