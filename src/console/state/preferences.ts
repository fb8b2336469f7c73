type Preference = "tenant" | "theme";

// These two are all that the console keeps in the browser. A browser may refuse storage, which only loses them.

export function recall(name: Preference): string | undefined {
  try {
    return localStorage.getItem(`strongroom.${name}`) ?? undefined;
  } catch {
    return undefined;
  }
}

export function remember(name: Preference, value: string): void {
  try {
    localStorage.setItem(`strongroom.${name}`, value);
  } catch {
    return;
  }
}
