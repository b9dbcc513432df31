/**
 * The browser's storage, which may be full or forbidden. The console then works from memory.
 *
 * Each key is filed under the user who is signed in, so that the next one to use this browser gets none of it.
 */

// The sign-in screen needs these before there is a user.
const OF_THE_BROWSER = /^(token|preferences)\b/;

let erased = false;

function jsonStore(area: () => Storage) {
  const attempt = <T>(action: (storage: Storage) => T): T | undefined => {
    try {
      return action(area());
    } catch {
      return undefined;
    }
  };
  const nameOf = (key: string) =>
    OF_THE_BROWSER.test(key) ? `sureloop.${key}` : `sureloop.${JSON.stringify(owner)}.${key}`;
  const set = (key: string, value: unknown) =>
    attempt((storage) =>
      value === undefined || (erased && !OF_THE_BROWSER.test(key))
        ? storage.removeItem(nameOf(key))
        : storage.setItem(nameOf(key), JSON.stringify(value)),
    );
  /** What follows `prefix` in each key that has it. */
  const under = (prefix: string): string[] => {
    const start = nameOf(prefix);
    const names = attempt(Object.keys) ?? [];
    return names.filter((name) => name.startsWith(start)).map((name) => name.slice(start.length));
  };
  return {
    get: <T>(key: string): T | undefined =>
      attempt((storage) => JSON.parse(storage.getItem(nameOf(key)) ?? "null") ?? undefined),
    set,
    under,
    /** Only this user's. */
    clear() {
      for (const key of under("")) set(key, undefined);
    },
  };
}

export const inBrowser = jsonStore(() => localStorage);
export const inTab = jsonStore(() => sessionStorage);

/** For what a user wrote. A reload gets this tab's own copy, and a later tab the last that any wrote. */
export const lasting = {
  get: <T>(key: string) => inTab.get<T>(key) ?? inBrowser.get<T>(key),
  set(key: string, value: unknown) {
    for (const store of [inTab, inBrowser]) store.set(key, value);
  },
  under: (prefix: string) => [...new Set([...inTab.under(prefix), ...inBrowser.under(prefix)])],
};

/** A tab has a token of its own only while it acts as another user, under `dev`. */
export const storedToken = () => inTab.get<string>("token") ?? inBrowser.get<string>("token");

/**
 * The token's `sub`, unverified: nothing is shown until the server has taken the token. One `sub` in two
 * tenants is two users, and only the server knows which claim names the tenant.
 */
export function userOf(token: string | undefined, tenant = inBrowser.get<string>("token.tenant")): string {
  if (token?.startsWith("dev:")) return token;
  try {
    const claims = (token?.split(".")[1] ?? "").replaceAll("-", "+").replaceAll("_", "/");
    const bytes = Uint8Array.from(atob(claims), (byte) => byte.charCodeAt(0));
    const sub = String(JSON.parse(new TextDecoder().decode(bytes)).sub);
    return tenant ? `sureloop:${encodeURIComponent(tenant)}:${sub}` : sub;
  } catch {
    return "";
  }
}

// It does not follow the stored token, which another tab may replace while this one is still writing.
let owner = userOf(storedToken());

export const currentUser = () => owner;

/** Whatever this page still holds in memory is not stored again. */
export function eraseKept(): void {
  erased = true;
  for (const store of [inTab, inBrowser]) store.clear();
}

/** Only for a page that has not yet shown anything of another user's. */
export function fileUnder(user: string): void {
  owner = user;
}
