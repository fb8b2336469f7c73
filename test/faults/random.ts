import { hash } from "node:crypto";

export type Random = ReturnType<typeof createRandom>;

/** A stream of choices that depends only on its name. Each actor has its own, so that none disturbs another's. */
export function createRandom(name: string) {
  let drawn = 0;
  const fraction = () => hash("sha256", `${name} ${drawn++}`, "buffer").readUInt32BE() / 2 ** 32;
  const between = (least: number, below: number) => least + Math.floor(fraction() * (below - least));
  return {
    between,
    chance: (odds: number) => fraction() < odds,
    pick: <T>(items: readonly T[]) => items[between(0, items.length)]!,
    shuffled: <T>(items: readonly T[]) =>
      items
        .map((item) => ({ item, place: fraction() }))
        .sort((a, b) => a.place - b.place)
        .map(({ item }) => item),
  };
}
