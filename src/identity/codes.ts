import { randomBytes } from "node:crypto";
import { sql } from "kysely";
import type { CodeExchange } from "../contract/identity.ts";
import { newId } from "../contract/ids.ts";
import { type Db, NOW } from "../db/database.ts";
import type { Keyring } from "../keyring/keyring.ts";
import { sha256 } from "./state.ts";
import type { PrincipalRow } from "./tables.ts";

/** Hands a browser's sign-in to the program that holds the challenge's verifier, as RFC 8252 does with PKCE. */
export async function issueCode(trx: Db, keyring: Keyring, person: PrincipalRow, challenge: string): Promise<string> {
  const code = randomBytes(16).toString("hex");
  const secret_hash = (await keyring.of(trx, person.tenant)).hash("sign-in-code", code, challenge);
  const expires_at = sql<Date>`${NOW} + interval '2 minutes'`;
  await trx
    .insertInto("credentials")
    .values({ id: newId("cod"), principal_id: person.id, kind: "code", secret_hash, expires_at })
    .execute();
  return code;
}

/** Uses a code up, and gives the id of the person it was issued to. */
export async function redeemCode(trx: Db, keyring: Keyring, exchange: CodeExchange): Promise<string | undefined> {
  const challenge = sha256(exchange.code_verifier).toString("base64url");
  const secret_hash = (await keyring.of(trx, exchange.tenant)).hash("sign-in-code", exchange.code, challenge);
  const row = await trx
    .deleteFrom("credentials")
    .where("kind", "=", sql.lit("code"))
    .where("secret_hash", "=", secret_hash)
    .where("revoked_at", "is", null)
    .where("expires_at", ">", NOW)
    .returning("principal_id")
    .executeTakeFirst();
  return row?.principal_id;
}
