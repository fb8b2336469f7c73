const ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz";
const TIME_DIGITS = 10;
const RANDOM_DIGITS = 16;

const entropy = new Uint8Array(RANDOM_DIGITS * 256);
let used = entropy.length;

/** A prefix and a lower-case ULID. Ids sort by time, so that indexes grow at one end. */
export function newId(prefix: string): string {
  if (used === entropy.length) {
    crypto.getRandomValues(entropy);
    used = 0;
  }
  const digits: number[] = [];
  for (let time = Date.now(); digits.length < TIME_DIGITS; time = Math.floor(time / 32)) digits.unshift(time % 32);
  for (const byte of entropy.subarray(used, used + RANDOM_DIGITS)) digits.push(byte % 32);
  used += RANDOM_DIGITS;
  return `${prefix}_${String.fromCharCode(...digits.map((digit) => ALPHABET.charCodeAt(digit)))}`;
}

export function idPattern(prefix: string): RegExp {
  return new RegExp(`^${prefix}_[0-9a-z]{${TIME_DIGITS + RANDOM_DIGITS}}$`);
}

/** The tenant that holds the operator's own log and keys. No real tenant can have this name. */
export const OPERATOR_TENANT = "_operator";
