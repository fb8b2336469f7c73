/**
 * Starts work a few pieces in each turn of the event loop. Otherwise a burst of requests would keep the answers of the
 * database and the store waiting: those two would idle while this process works, and then it while they do.
 */
export function createPacer(perTurn: number): (start: () => void) => void {
  const waiting: (() => void)[] = [];
  function turn(): void {
    const starts = waiting.splice(0, perTurn);
    if (waiting.length > 0) setImmediate(turn);
    for (const start of starts) start();
  }
  return (start) => {
    if (waiting.push(start) === 1) setImmediate(turn);
  };
}
