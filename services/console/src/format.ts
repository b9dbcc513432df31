/** Numbers and times for people. */

import { localeOf, usePreferences } from "./preferences";

const locale = () => localeOf(usePreferences.getState());

export const count = (value: number) => value.toLocaleString(locale());

/** A call may cost far less than a cent. */
export function dollars(amount: number): string {
  const digits = amount > 0 && amount < 0.1 ? { maximumSignificantDigits: 2 } : {};
  return amount.toLocaleString(locale(), { style: "currency", currency: "USD", ...digits });
}

export const moment = (time: string) =>
  new Date(time).toLocaleString(locale(), { dateStyle: "medium", timeStyle: "short" });

/** Usage is counted by the day in UTC. */
export const day = (date: string) =>
  new Date(date).toLocaleDateString(locale(), { dateStyle: "medium", timeZone: "UTC" });

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

export function size(bytes: number): string {
  return bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function clock(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

/** `start_at` and `startAt` both give "Start at". */
export function humanise(name: string): string {
  const words = name
    .replace(/([a-z\d])([A-Z])(?![A-Z])/g, (_, end, start) => `${end} ${start.toLowerCase()}`)
    .replace(/[_-]+/g, " ")
    .replace(/\bid\b/g, "ID")
    .trim();
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/** Shows the invisible characters that could make a value read as another one. */
export function unmask(text: string): string {
  return text.replace(
    /[\u202a-\u202e\u2066-\u2069]/g,
    (mark) => `‹U+${mark.charCodeAt(0).toString(16).toUpperCase()}›`,
  );
}

/** Whether `value` has lost digits of the `source` that it was read from. */
export function isRounded(value: number, source = String(value)): boolean {
  const digits = (text: string) => text.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");
  return Math.abs(value) > Number.MAX_SAFE_INTEGER || digits(source) !== digits(String(value));
}

/** JSON's value, or else the text. A number too long for JavaScript keeps its digits as a string. */
export function parseJson(text: string): { value: unknown; exact: boolean } {
  let exact = true;
  try {
    const value = JSON.parse(text, (_, found, context?: { source?: string }) => {
      if (typeof found !== "number" || !isRounded(found, context?.source)) return found;
      exact = false;
      return context?.source ?? found;
    });
    return { value, exact };
  } catch {
    return { value: text, exact };
  }
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);
