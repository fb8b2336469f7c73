import { useLayoutEffect, useState } from "preact/hooks";

/** One value that the whole console shares. */
export interface Store<Value> {
  get(): Value;
  set(value: Value): void;
  listen(listener: (value: Value) => void): () => void;
}

export function createStore<Value>(value: Value): Store<Value> {
  const listeners = new Set<(value: Value) => void>();
  return {
    get: () => value,
    set(next) {
      value = next;
      for (const listener of listeners) listener(next);
    },
    listen(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}

export function useStore<Value>(store: Store<Value>): Value {
  const [, show] = useState(store.get());
  useLayoutEffect(() => store.listen(show), [store]);
  return store.get();
}
