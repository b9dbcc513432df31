/** The language and theme. Each follows the browser until the user chooses. */

import { create } from "zustand";
import { inBrowser } from "./storage";

export interface Preferences {
  language: "auto" | "en" | "zh";
  theme: "auto" | "light" | "dark";
}

const stored = () => inBrowser.get<Partial<Preferences>>("preferences");

export const usePreferences = create<Preferences>(() => ({ language: "auto", theme: "auto", ...stored() }));

export function localeOf({ language }: Preferences): string {
  if (language === "auto") return navigator.language;
  const regional = navigator.languages.find((tag) => tag.split("-")[0] === language);
  return regional ?? { en: "en", zh: "zh-CN" }[language];
}

export const isChinese = (preferences: Preferences) => localeOf(preferences).split("-")[0] === "zh";

function apply(preferences: Preferences) {
  document.documentElement.dataset.theme = preferences.theme;
  document.documentElement.lang = isChinese(preferences) ? "zh-CN" : "en";
}

apply(usePreferences.getState());
usePreferences.subscribe((now, before) => {
  apply(now);
  // Only what was chosen here, since this tab may not yet have heard of another's choice.
  const chosen = Object.entries(now).filter(([key, value]) => value !== before[key as keyof Preferences]);
  if (chosen.length) inBrowser.set("preferences", { ...stored(), ...Object.fromEntries(chosen) });
});
addEventListener("storage", () => usePreferences.setState({ ...stored() }));
