/** The browser's storage, which may be full or forbidden. The console then works from memory. */

function jsonStore(area: () => Storage) {
  const attempt = <T>(action: (storage: Storage) => T): T | undefined => {
    try {
      return action(area());
    } catch {
      return undefined;
    }
  };
  return {
    get: <T>(key: string): T | undefined =>
      attempt((storage) => JSON.parse(storage.getItem(`sureloop.${key}`) ?? "null") ?? undefined),
    set: (key: string, value: unknown) =>
      attempt((storage) =>
        value === undefined
          ? storage.removeItem(`sureloop.${key}`)
          : storage.setItem(`sureloop.${key}`, JSON.stringify(value)),
      ),
    /** What follows `prefix` in each key that has it. */
    under: (prefix: string): string[] => {
      const start = `sureloop.${prefix}`;
      const keys = attempt(Object.keys) ?? [];
      return keys.filter((key) => key.startsWith(start)).map((key) => key.slice(start.length));
    },
    clear: () => attempt((storage) => storage.clear()),
  };
}

export const inBrowser = jsonStore(() => localStorage);
export const inTab = jsonStore(() => sessionStorage);
