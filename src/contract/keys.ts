import { z } from "zod";
import { EventFields } from "./event-fields.ts";
import { Time } from "./fields.ts";

export const KeyVersion = z.coerce
  .number<number | string>()
  .int()
  .min(1)
  .max(2 ** 31 - 1);

export const WrappingKeys = z
  .object({
    current_version: z.int().meta({ description: "The version that wraps new artifacts' keys." }),
    rewrapping: z
      .object({ rewrapped: z.int() })
      .nullable()
      .meta({ description: "Progress in moving older artifacts to the current version; null when that is over." }),
    versions: z.array(
      z.object({
        version: z.int(),
        state: z.enum(["current", "previous", "retired"]),
        created_at: Time,
        retired_at: Time.nullable(),
      }),
    ),
  })
  .meta({ id: "WrappingKeys", description: "The versions of a tenant's wrapping key." });
export type WrappingKeys = z.infer<typeof WrappingKeys>;

export const RootKeyStatus = z
  .object({
    in_use: z.string().meta({ description: "The root key that wraps the vault's keys." }),
    configured: z.string().meta({ description: "The root key that this server would rotate to." }),
    rotation_pending: z.boolean().meta({ description: "True while the previous root key is still needed." }),
    in_use_since: Time,
  })
  .meta({ id: "RootKeyStatus", description: "Which root key the vault depends on. Names are no secret." });
export type RootKeyStatus = z.infer<typeof RootKeyStatus>;

export const KeyEvent = EventFields.extend({
  action: z.enum(["key.list", "key.rotate", "key.rewrap", "key.retire", "root_key.rotate"]),
  key_version: z.int().optional(),
  root_key: z.string().optional(),
  previous_root_key: z.string().optional(),
});
export type KeyEvent = z.infer<typeof KeyEvent>;
