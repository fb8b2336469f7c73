import { expect, test } from "vitest";
import { randomKey } from "../../src/crypto/random.ts";
import type { RootKey } from "../../src/crypto/root-key.ts";

const REFUSED = { code: "misconfigured" };

/** What every root key must do. `provision` makes a new key, and returns a way to open it as a server would. */
export function conformsAsRootKey(provision: () => Promise<() => RootKey>): void {
  const secret = randomKey();

  test("unwraps after a restart what it wrapped before", async () => {
    const open = await provision();
    const wrapped = await open().wrap(secret, "keyring_1");
    expect(await open().unwrap(wrapped, "keyring_1")).toEqual(secret);
  });

  test("hides the secret, differently each time", async () => {
    const rootKey = (await provision())();
    const wrapped = await rootKey.wrap(secret, "keyring_1");
    expect(wrapped.includes(secret) || wrapped.includes(secret.toString("base64"))).toBe(false);
    expect(await rootKey.wrap(secret, "keyring_1")).not.toEqual(wrapped);
  });

  test("refuses another context, changed bytes and another provider's bytes", async () => {
    const rootKey = (await provision())();
    const wrapped = await rootKey.wrap(secret, "keyring_1");
    const changed = Buffer.from(wrapped);
    changed[changed.length - 8]! ^= 1;
    await expect(rootKey.unwrap(wrapped, "keyring_2")).rejects.toMatchObject(REFUSED);
    await expect(rootKey.unwrap(changed, "keyring_1")).rejects.toMatchObject(REFUSED);
    await expect(rootKey.unwrap(Buffer.alloc(76, 0xf1), "keyring_1")).rejects.toMatchObject(REFUSED);
  });

  test("has a name of its own that lasts", async () => {
    const [open, openOther] = [await provision(), await provision()];
    expect(open().name).toBe(open().name);
    expect(open().name).not.toBe(openOther().name);
  });

  test("refuses what another key wrapped, and names itself", async () => {
    const [rootKey, other] = [(await provision())(), (await provision())()];
    await expect(rootKey.unwrap(await other.wrap(secret, "keyring_1"), "keyring_1")).rejects.toMatchObject({
      ...REFUSED,
      message: expect.stringContaining(rootKey.name),
    });
  });
}
