import { createSecretKey, type KeyObject, randomBytes, timingSafeEqual } from "node:crypto";
import { decodeJwt, jwtVerify, SignJWT } from "jose";
import { idPattern } from "../contract/ids.ts";
import type { TenantKeys } from "../keyring/keyring.ts";

const API_KEY = /^srk_([0-9a-z]{26})_[0-9a-f]{64}$/;
const TOKEN_ID = idPattern("tok");
const ISSUER = "strongroom";

/** The prefix lets secret scanners find a leaked key, and the id in it says which key to revoke. */
export function newApiKey(keys: TenantKeys, id: string): { api_key: string; secret_hash: string } {
  const api_key = `${id.replace("key_", "srk_")}_${randomBytes(32).toString("hex")}`;
  return { api_key, secret_hash: keys.hash("api-key", api_key) };
}

export function signToken(keys: TenantKeys, id: string, principalId: string, expires: Date): Promise<string> {
  return new SignJWT({ iss: ISSUER, sub: principalId, jti: id, exp: Math.ceil(expires.getTime() / 1000) })
    .setProtectedHeader({ alg: "HS256", typ: "JWT" })
    .sign(derivedKey(keys, "token"));
}

/** The row that a key or token claims to stand for. Nothing is proved until `isGenuine` says so. */
export function claimedCredentialId(secret: string): string | undefined {
  const key = API_KEY.exec(secret);
  if (key) return `key_${key[1]}`;
  try {
    const { jti } = decodeJwt(secret);
    return typeof jti === "string" && TOKEN_ID.test(jti) ? jti : undefined;
  } catch {
    return undefined;
  }
}

/** Whether the vault issued this secret for this row. The row alone says whether it still works. */
export async function isGenuine(
  keys: TenantKeys,
  secret: string,
  row: { id: string; secret_hash: string | null; issued_at: Date },
): Promise<boolean> {
  if (row.secret_hash !== null) {
    return timingSafeEqual(Buffer.from(keys.hash("api-key", secret)), Buffer.from(row.secret_hash));
  }
  const expected = { algorithms: ["HS256"], issuer: ISSUER, subject: row.id, currentDate: row.issued_at };
  return jwtVerify(secret, derivedKey(keys, "token"), expected).then(
    () => true,
    () => false,
  );
}

export function derivedKey(keys: TenantKeys, purpose: "token" | "oidc-flow"): KeyObject {
  return createSecretKey(keys.hash("identity-key", purpose), "hex");
}
