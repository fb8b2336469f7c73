// Values that follow an OpenAPI schema, and ways to spoil one part of them.
import fc from "fast-check";

/** Things that exist, by a word in the names of the fields that take them. */
export type Known = Record<string, string[]>;

const ODD_TEXTS = [
  ...["", " ", "\0", "a\0b", "\ud800", "한글", "\u202e", "line\nbreak", "%", "..", "'", '"', "\\", "{a,b}"],
  ...["__proto__", "constructor", "_operator", "NaN", "-1", "0", "1.5", "1e400", "2147483648", "9".repeat(30)],
  ...["0000-01-01T00:00:00Z", "1970-01-01T00:00:00+23:59", "9998-12-31T23:59:59-23:59", "2027-02-30T00:00:00Z"],
  ...["bytes=5-1", "bytes=-0", "sha-256=:?:", "gzip", "x".repeat(255), "😀".repeat(256), "x".repeat(70_000)],
];
const ODD_VALUES = [null, true, -1, 0, 0.5, 2 ** 31, 2 ** 53 - 1, 1e308, [], {}, [[]], [null], Array(1500).fill("a")];

export const ODD_TEXT = fc.oneof(
  { weight: 4, arbitrary: fc.constantFrom(...ODD_TEXTS) },
  fc.string({ unit: "binary" }),
  fc.jsonValue({ maxDepth: 1 }).map((value) => Buffer.from(JSON.stringify(value)).toString("base64url")),
);
const ODD_VALUE = fc.oneof({ weight: 2, arbitrary: ODD_TEXT }, fc.constantFrom<unknown>(...ODD_VALUES));

export function arbitraryFor(document: any, schema: any, known: Known, name: string, depth = 0): fc.Arbitrary<unknown> {
  const inner = (part: any, partName = name) => arbitraryFor(document, part ?? {}, known, partName, depth + 1);
  if (depth > 10) return fc.constant(null);
  if (schema.$ref) return inner(document.components.schemas[schema.$ref.split("/").at(-1)]);
  const choices = schema.anyOf ?? schema.oneOf ?? schema.allOf;
  if (choices) return fc.oneof(...choices.map((choice: any) => inner(choice)));
  if (schema.enum || "const" in schema) return fc.constantFrom(...(schema.enum ?? [schema.const]));

  switch ([schema.type].flat()[0]) {
    case "object": {
      if (!schema.properties) return fc.dictionary(fc.constantFrom("a", "b"), inner(schema.additionalProperties));
      const fields = Object.entries(schema.properties).map(([key, part]) => [
        key,
        // Most optional fields are left out, since many exclude each other.
        schema.required?.includes(key) ? inner(part, key) : rarely(inner(part, key)),
      ]);
      return fc.record(Object.fromEntries(fields));
    }
    case "array":
      return fc.array(inner(schema.items), { minLength: 1, maxLength: 2 });
    case "integer":
    case "number":
      return fc.constantFrom(schema.minimum ?? 1, 1, 60, schema.maximum ?? Number.MAX_SAFE_INTEGER);
    case "boolean":
      return fc.boolean();
    case "string": {
      if (schema.format === "date-time") return fc.constantFrom("2000-01-01T00:00:00Z", "2100-01-01T00:00:00.5+02:00");
      const real = Object.entries(known).find(([word]) => name.includes(word))?.[1];
      return real ? fc.constantFrom(...real) : fc.stringMatching(/^[a-z]{12}$/);
    }
    default:
      return fc.jsonValue({ maxDepth: 2 });
  }
}

export function rarely<T>(arbitrary: fc.Arbitrary<T>) {
  return fc.oneof({ weight: 3, arbitrary: fc.constant(undefined) }, arbitrary);
}

type Place = [holder: any, key: string];

function placesIn(holder: unknown): Place[] {
  if (typeof holder !== "object" || holder === null) return [];
  return Object.entries(holder).flatMap(([key, value]) => [[holder, key] as Place, ...placesIn(value)]);
}

/** Mostly puts an odd value in one place, anywhere inside one of the parts. */
export function spoil<T extends object>(parts: fc.Arbitrary<T>): fc.Arbitrary<T> {
  return fc
    .tuple(parts, fc.noBias(fc.nat()), fc.option(ODD_VALUE, { freq: 4, nil: undefined }))
    .map(([sound, at, odd]) => {
      const spoilt = structuredClone(sound);
      const places = Object.values(spoilt).flatMap(placesIn);
      const [holder, key] = places[at % places.length] ?? [];
      if (key && odd !== undefined) holder[key] = odd;
      return spoilt;
    });
}
