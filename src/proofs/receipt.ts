import { compactVerify, createLocalJWKSet, errors } from "jose";
import type { Jwks, Receipt } from "../contract/erasures.ts";
import { StrongroomError } from "../contract/errors.ts";

export const RECEIPT_ALGORITHM = "EdDSA";
export const RECEIPT_TYPE = "erasure-receipt+jwt";

const FAULTS: Record<string, string> = {
  [errors.JWKSInvalid.code]: "The keys are not a JWKS. Save the answer of /v1/tenants/{name}/jwks.",
  [errors.JWKSNoMatchingKey.code]: "None of these keys signed the receipt. Use the keys of the tenant that issued it.",
  [errors.JWSSignatureVerificationFailed.code]: "The receipt's signature is wrong: it was changed after it was signed.",
};
const NOT_A_RECEIPT = "This is not an erasure receipt. Pass the `receipt` of a completed erasure.";

/** Checks a receipt offline, against the tenant's public keys, and returns what it says. */
export async function verifyReceipt(receipt: string, keys: Jwks): Promise<Receipt> {
  try {
    const options = { algorithms: [RECEIPT_ALGORITHM] };
    const { payload, protectedHeader } = await compactVerify(receipt.trim(), createLocalJWKSet(keys), options);
    if (protectedHeader.typ === RECEIPT_TYPE) return JSON.parse(new TextDecoder().decode(payload));
  } catch (cause) {
    const fault = cause instanceof errors.JOSEError ? FAULTS[cause.code] : undefined;
    throw new StrongroomError("invalid", fault ?? NOT_A_RECEIPT, {}, { cause });
  }
  throw new StrongroomError("invalid", NOT_A_RECEIPT);
}
