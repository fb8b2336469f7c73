import type { HttpBindings } from "@hono/node-server";
import type { OpenAPIHono } from "@hono/zod-openapi";
import type { Context } from "hono";
import type { z } from "zod";
import type { Actor } from "../audit/record.ts";
import type { ErrorCode } from "../contract/errors.ts";
import { MIB } from "../contract/limits.ts";
import { parse } from "../contract/parse.ts";
import { toFailure } from "../db/failures.ts";
import { authenticate, authenticateOperator, authenticateRecent } from "../identity/authenticate.ts";
import type { Caller, Origin } from "../identity/caller.ts";
import { networkOf } from "../identity/throttle.ts";
import type { Release } from "./admission.ts";
import { bodyOf, collect, parseJson, refuseEncoding } from "./body.ts";
import { tokenOf } from "./credentials.ts";
import { describeRoute, type RouteDocs } from "./openapi.ts";
import { originOf } from "./origin.ts";
import { failureResponse, json } from "./respond.ts";
import type { Vault } from "./vault.ts";

const MAX_JSON_BYTES = MIB;
/** One tenant's calls keep half of the database's connections busy at most, and one caller's half of those. */
const TURNS_PER_TENANT = 8;
const TURNS_PER_CALLER = 4;

export type Env = { Bindings: HttpBindings };
export type RequestContext = Context<Env>;

/** `recent` may use a check of the caller that is up to a second old. */
export type Auth = "caller" | "recent" | "operator" | "open";

export interface Route<A extends Auth, Params, Query, Body, Answer> extends RouteDocs {
  auth?: A;
  /** For those who watch the server: never limited, refused or counted. */
  probe?: boolean;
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
  /** For heavy work on a body that has been read: waits until fewer than `most` of the tenant's calls here are at it. */
  turn(most: number): Promise<void>;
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
      app.openAPIRegistry.registerPath(describeRoute(route));
      const path = route.path.replaceAll(/{(\w+)}/g, ":$1");
      app.on(route.method, path, handlerOf(vault, route as AnyRoute, handle as AnyHandle));
    },
  };
}

type AnyRoute = Route<Auth, unknown, unknown, unknown, unknown>;
type AnyHandle = (call: Call<Auth, unknown, unknown, unknown>) => unknown;

function handlerOf(vault: Vault, route: AnyRoute, handle: AnyHandle): (c: RequestContext) => Promise<Response> {
  const { auth = "caller", status = 200, token = (c) => tokenOf(c, vault), failure = failureResponse } = route;
  const method = route.method.toUpperCase();
  // Routes that stream go at their client's pace, so they hold no turn unless they ask for one.
  const takesTurns = auth === "caller" && !route.consumes && !route.produces;
  const { admission, monitor, log } = vault;

  return async (c) => {
    const startedAt = performance.now();
    const origin = originOf(c.env.incoming, vault.trustedProxies);
    const held: Release[] = [];
    const wait = async (lane: string, most: number): Promise<void> => void held.push(await admission.turn(lane, most));
    let caller: Actor | undefined;
    let response: Response;
    let code: ErrorCode | undefined;
    try {
      if (vault.refusal && !route.probe) throw vault.refusal;
      caller = await AUTHENTICATE[auth](vault, auth === "open" ? undefined : token(c), origin);
      if (!route.probe) held.push(admission.enter(caller?.id ?? networkOf(origin.address)));
      const params = route.params && parse(route.params, c.req.param(), "path");
      const query = route.query && parse(route.query, c.req.query(), "query");
      const body = route.body && parse(route.body, await jsonBody(c), "body");
      if (takesTurns && caller) {
        await wait(`caller ${caller.id}`, TURNS_PER_CALLER);
        await wait(`tenant ${caller.tenant}`, TURNS_PER_TENANT);
      }
      const turn = (most: number): Promise<void> => wait(`${route.path} ${caller?.tenant}`, most);
      const answer = await handle({ caller, params, query, body, origin, c, turn });
      response = answer instanceof Response ? answer : json(answer, status, origin);
    } catch (error) {
      code = toFailure(error).code;
      response = failure(error, { c, origin, log });
    }
    for (const release of held) release();
    if (!route.probe) {
      const { headersSent, statusCode } = c.env.outgoing;
      const sent = headersSent ? statusCode : response.status;
      monitor.served({
        method,
        route: route.path,
        origin,
        startedAt,
        status: sent,
        failure: code,
        tenant: caller?.tenant,
      });
    }
    return response;
  };
}

/** Read as JSON whatever the Content-Type, since `curl -d` labels it a form. */
async function jsonBody({ env: { incoming } }: RequestContext): Promise<unknown> {
  refuseEncoding(incoming);
  const bytes = await collect(bodyOf(incoming, MAX_JSON_BYTES));
  return bytes.length === 0 ? {} : parseJson(bytes, "body");
}
