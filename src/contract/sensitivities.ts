/** Lowest first. */
export const SENSITIVITIES = ["internal", "confidential", "restricted"] as const;

type Level = (typeof SENSITIVITIES)[number];

export function upTo(highest: Level): Level[] {
  return SENSITIVITIES.slice(0, SENSITIVITIES.indexOf(highest) + 1);
}
