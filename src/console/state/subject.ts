/** What is looked up goes into an address, where a subject's id must never be. Of those, only this kind can be told. */
export function isEmailAddress(text: string): boolean {
  return /^[^\s@]+@[^\s@]+\.[a-z]{2,}$/i.test(text);
}
