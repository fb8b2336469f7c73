import { z } from "zod";
import { ERROR_TITLES, type ErrorCode } from "./errors.ts";

export const Problem = z
  .looseObject({
    type: z.string(),
    title: z.string(),
    status: z.number(),
    code: z.enum(Object.keys(ERROR_TITLES) as ErrorCode[]),
    detail: z.string().meta({ description: "The cause and the fix, for people." }),
    field: z.string().optional().meta({ description: "The input at fault." }),
    reason_code: z.string().optional().meta({ description: "A finer, stable cause, such as no_grant." }),
    request_id: z.string().optional(),
  })
  .meta({ id: "Problem", description: "An RFC 9457 problem." });
export type Problem = z.infer<typeof Problem>;
