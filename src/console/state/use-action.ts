import { useState } from "preact/hooks";
import { type Failure, toFailure } from "./failure.ts";
import { refreshPolls } from "./use-load.ts";

export interface Action {
  isBusy: boolean;
  error?: Failure;
  /** Does nothing while earlier work is under way, so a double click acts once. */
  run(work: () => Promise<unknown>): Promise<void>;
}

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "run">>({ isBusy: false });
  return {
    ...state,
    async run(work) {
      if (state.isBusy) return;
      setState({ isBusy: true });
      const error = await work().then(() => undefined, toFailure);
      setState({ isBusy: false, error });
      refreshPolls();
    },
  };
}
