import type { VNode } from "preact";
import { link } from "../state/route.ts";
import { can } from "../state/session.ts";
import { Page } from "../ui/page.tsx";
import { Tabs } from "../ui/tabs.tsx";
import { Principals } from "./principals.tsx";
import { ServicePage } from "./service-page.tsx";
import { WrappingKeysCard } from "./wrapping-keys.tsx";

const TABS = [
  { name: "people", text: "People", permission: "principal.manage" },
  { name: "services", text: "Services", permission: "principal.manage" },
  { name: "keys", text: "Encryption keys", permission: "key.manage" },
];

export function AdminPage({ tab, id }: { tab?: string; id?: string }): VNode {
  if (tab === "services" && id) return <ServicePage id={id} />;
  const tabs = TABS.filter(({ permission }) => can(permission));
  const current = (tabs.find(({ name }) => name === tab) ?? tabs[0])?.name ?? "";
  return (
    <Page title="Admin" lead="Who may do what. Every change here is recorded, and shown to approvers.">
      <Tabs
        label="Admin"
        value={link(["admin", current])}
        options={tabs.map(({ name, text }) => [link(["admin", name]), text] as const)}
      />
      {current === "keys" ? <WrappingKeysCard /> : <Principals type={current === "people" ? "person" : "service"} />}
    </Page>
  );
}
