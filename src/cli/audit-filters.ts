import { type Command, Option } from "@commander-js/extra-typings";
import { idPattern } from "../contract/ids.ts";
import { artifactIdOf } from "../sdk/artifacts.ts";
import type { EventFilter } from "../sdk/index.ts";
import { usage } from "./failure.ts";
import { pastTime } from "./options.ts";

type Named = "artifact" | "run" | "grant" | "erasure" | "hold" | "actor" | "principal" | "action" | "since" | "until";

const NOT_PRINCIPALS = ["system", "operator", "anonymous", "oidc"];

export type Filters = { [name in Named]?: string } & { outcome?: "allowed" | "denied" };

export function withFilters(command: Command): Command<[], Filters> {
  return command
    .option("--artifact <id>", "about this artifact")
    .option("--run <id>", "about this run")
    .option("--grant <id>", "about this grant, or under it")
    .option("--erasure <id>", "about this erasure")
    .option("--hold <id>", "about this hold")
    .option("--actor <id>", "done by this principal")
    .option("--principal <id>", "done to this principal")
    .option("--action <action>", "such as artifact.read or grant.approve")
    .addOption(new Option("--outcome <outcome>", "only these").choices(["allowed", "denied"] as const))
    .option("--since <time>", "a time, or a duration ago", pastTime)
    .option("--until <time>", "a time, or a duration ago", pastTime);
}

/** A misspelt action, or a name given for an id, would match nothing, and read as "it never happened". */
export async function filterOf({ action, outcome, since, until, ...ids }: Filters): Promise<EventFilter> {
  if (action !== undefined) {
    const actions: string[] = (await import("../contract/events.ts")).ACTIONS;
    if (!actions.includes(action))
      throw usage(`--action: there is no ${action}.`, `The actions: ${actions.join(", ")}.`);
  }
  for (const id of [ids.actor, ids.principal]) {
    if (id === undefined || idPattern("[a-z]+").test(id) || NOT_PRINCIPALS.includes(id)) continue;
    throw usage(`${id} is not a principal's id.`, "An event's actor_id is in `strongroom audit search --json`.");
  }
  return {
    artifact_id: ids.artifact && artifactIdOf(ids.artifact),
    run_id: ids.run,
    grant_id: ids.grant,
    erasure_id: ids.erasure,
    hold_id: ids.hold,
    actor_id: ids.actor,
    principal_id: ids.principal,
    action,
    outcome,
    since,
    until,
  };
}
