/** A burst of calls costs two reads, and no old answer replaces a newer. Each call resolves once none is owed. */
export function oneAtATime(read: () => Promise<void>): () => Promise<void> {
  let reading: Promise<void> | undefined;
  let stale = false;
  const drain = async () => {
    try {
      while (stale) {
        stale = false;
        await read();
      }
    } finally {
      reading = undefined;
    }
  };
  return () => {
    stale = true;
    reading ??= drain();
    return reading;
  };
}
