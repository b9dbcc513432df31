import { useCallback, useEffect, useState } from "react";
import { explain } from "./words";

/** What `load` gives. It is asked again whenever it changes, so give it through `useCallback`. */
export function useLoaded<T>(load: () => Promise<T>) {
  const [found, setFound] = useState<{ value?: T; error?: string; by?: unknown }>({});
  const [round, setRound] = useState(0);
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new round is a reason to ask again
  useEffect(() => {
    let wanted = true;
    load().then(
      (value) => wanted && setFound({ value, by: load }),
      (error) => wanted && setFound({ error: explain(error), by: load }),
    );
    return () => {
      wanted = false;
    };
  }, [load, round]);
  const reload = useCallback(() => setRound((last) => last + 1), []);
  const { value, error } = found.by === load ? found : ({} as typeof found);
  return { value, error, reload };
}
