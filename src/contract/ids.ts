const ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz";
const TIME_DIGITS = 10;
const RANDOM_DIGITS = 16;

const entropy = new Uint8Array(RANDOM_DIGITS * 256);
let used = entropy.length;
const codes = Array.from({ length: TIME_DIGITS + RANDOM_DIGITS }, () => 0);

/** A prefix and a lower-case ULID. Ids sort by time, so that indexes grow at one end. */
export function newId(prefix: string): string {
  if (used === entropy.length) {
    crypto.getRandomValues(entropy);
    used = 0;
  }
  for (let at = TIME_DIGITS - 1, time = Date.now(); at >= 0; at--, time = Math.floor(time / 32)) {
    codes[at] = ALPHABET.charCodeAt(time % 32);
  }
  for (let at = TIME_DIGITS; at < codes.length; at++) codes[at] = ALPHABET.charCodeAt((entropy[used++] as number) % 32);
  return `${prefix}_${String.fromCharCode(...codes)}`;
}

export function idPattern(prefix: string): RegExp {
  return new RegExp(`^${prefix}_[0-9a-z]{${TIME_DIGITS + RANDOM_DIGITS}}$`);
}

/** The tenant that holds the operator's own log and keys. No real tenant can have this name. */
export const OPERATOR_TENANT = "_operator";
