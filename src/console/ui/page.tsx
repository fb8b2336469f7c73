import { ChevronLeft } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";

interface PageProps {
  title: string;
  heading?: ComponentChildren;
  badges?: ComponentChildren;
  lead?: ComponentChildren;
  back?: { href: string; text: string };
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Strongroom`;
  }, [title]);
}

export function Page({ title, heading, badges, lead, back, actions, children }: PageProps): VNode {
  useTitle(title);
  return (
    <div class="page stack">
      <header class="page-head">
        <div>
          {back && (
            <a class="back" href={back.href}>
              <ChevronLeft />
              {back.text}
            </a>
          )}
          <div class="row">
            <h1>{heading ?? title}</h1>
            {badges}
          </div>
          {lead && <p class="muted">{lead}</p>}
        </div>
        {actions && <div class="row">{actions}</div>}
      </header>
      {children}
    </div>
  );
}

interface CardProps {
  title?: string;
  note?: ComponentChildren;
  actions?: ComponentChildren;
  /** For a table or a list, which brings its own padding. */
  flush?: boolean;
  children: ComponentChildren;
}

export function Card({ title, note, actions, flush, children }: CardProps): VNode {
  return (
    <section class="card">
      {title && (
        <header class="card-head">
          <div>
            <h2>{title}</h2>
            {note && <p class="muted small">{note}</p>}
          </div>
          {actions && <div class="row">{actions}</div>}
        </header>
      )}
      {flush ? children : <div class="card-body stack">{children}</div>}
    </section>
  );
}
