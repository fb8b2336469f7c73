import type { Generated } from "kysely";

export type Purpose = "wrapping" | "hashing" | "signing" | "text";

declare module "../db/database.ts" {
  interface Tables {
    keyring: { id: string; root_key: string; wrapped: Buffer; created_at: Generated<Date> };
    tenant_keys: {
      tenant: string;
      purpose: Purpose;
      version: number;
      wrapped: Buffer | null;
      created_at: Generated<Date>;
      retired_at: Date | null;
    };
    rewraps: {
      tenant: string;
      version: number;
      after_id: Generated<string>;
      rewrapped: Generated<number>;
      advanced_at: Generated<Date>;
    };
  }
}
