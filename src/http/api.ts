import type { HttpBindings } from "@hono/node-server";
import type { OpenAPIHono } from "@hono/zod-openapi";
import type { Context } from "hono";
import type { z } from "zod";
import type { Actor } from "../audit/record.ts";
import { MIB } from "../contract/limits.ts";
import { parse } from "../contract/parse.ts";
import { authenticate, authenticateOperator, authenticateRecent } from "../identity/authenticate.ts";
import type { Caller, Origin } from "../identity/caller.ts";
import { bodyOf, collect, parseJson, refuseEncoding } from "./body.ts";
import { tokenOf } from "./credentials.ts";
import { describeRoute, type RouteDocs } from "./openapi.ts";
import { originOf } from "./origin.ts";
import { failureResponse, json } from "./respond.ts";
import type { Vault } from "./vault.ts";

const MAX_JSON_BYTES = MIB;

export type Env = { Bindings: HttpBindings };
export type RequestContext = Context<Env>;

/** `recent` may use a check of the caller that is up to a second old. */
export type Auth = "caller" | "recent" | "operator" | "open";

export interface Route<A extends Auth, Params, Query, Body, Answer> extends RouteDocs {
  auth?: A;
  params?: z.ZodType<Params> & z.ZodObject;
  query?: z.ZodType<Query> & z.ZodObject;
  /** A JSON body. A request without a body is read as `{}`. */
  body?: z.ZodType<Body>;
  answer?: z.ZodType<Answer>;
  /** Finds the credential, where a protocol carries it in its own way. */
  token?(c: RequestContext): string | undefined;
  /** Answers a failure, where a protocol has its own form for it. */
  failure?: typeof failureResponse;
}

export interface Call<A extends Auth, Params, Query, Body> {
  caller: A extends "open" ? undefined : A extends "operator" ? Actor : Caller;
  params: Params;
  query: Query;
  body: Body;
  origin: Origin;
  c: RequestContext;
}

export interface Api {
  route<A extends Auth = "caller", Params = undefined, Query = undefined, Body = undefined, Answer = undefined>(
    route: Route<A, Params, Query, Body, Answer>,
    handle: (call: Call<A, Params, Query, Body>) => NoInfer<Answer> | Response | Promise<NoInfer<Answer> | Response>,
  ): void;
}

const AUTHENTICATE = {
  caller: authenticate,
  recent: authenticateRecent,
  operator: authenticateOperator,
  open: () => undefined,
};

/** Each route is declared once: that gives its validation, its OpenAPI entry and its handler's types. */
export function createApi(app: OpenAPIHono<Env>, vault: Vault): Api {
  return {
    route(route, handle) {
      const { auth = "caller", status = 200, token = (c) => tokenOf(c, vault), failure = failureResponse } = route;
      app.openAPIRegistry.registerPath(describeRoute(route));
      app.on(route.method, route.path.replaceAll(/{(\w+)}/g, ":$1"), async (c) => {
        const origin = originOf(c.env.incoming, vault.trustedProxies);
        try {
          const caller = await AUTHENTICATE[auth](vault, auth === "open" ? undefined : token(c), origin);
          const params = route.params && parse(route.params, c.req.param(), "path");
          const query = route.query && parse(route.query, c.req.query(), "query");
          const body = route.body && parse(route.body, await jsonBody(c), "body");
          const answer = await handle({ caller, params, query, body, origin, c } as Parameters<typeof handle>[0]);
          return answer instanceof Response ? answer : json(answer, status, origin);
        } catch (error) {
          return failure(error, { c, origin, log: vault.log });
        }
      });
    },
  };
}

/** Read as JSON whatever the Content-Type, since `curl -d` labels it a form. */
async function jsonBody({ env: { incoming } }: RequestContext): Promise<unknown> {
  refuseEncoding(incoming);
  const bytes = await collect(bodyOf(incoming, MAX_JSON_BYTES));
  return bytes.length === 0 ? {} : parseJson(bytes, "body");
}
