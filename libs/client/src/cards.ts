/** What a tool's result may hold: a card to render, or a failure. */

export type CardAction =
  { type: "link"; label: string; target: string } | { type: "message"; label: string; text: string };

export interface Card<Type extends string = string, Data = unknown> {
  type: Type;
  version: string;
  data: Data;
  actions: CardAction[];
}

export interface CalendarEvent {
  /** Null until the event is created. */
  id: string | null;
  title: string;
  /** In UTC. */
  startAt: string;
  endAt: string;
  /** In the user's zone and language, for display. */
  when: string;
  location: string | null;
}

export type CalendarCard = Card<
  "calendar_card.v1",
  CalendarEvent & {
    notes: string | null;
    timezone: string;
    status: "pending" | "created" | "updated" | "deleted" | "saved";
  }
>;

export type CalendarList = Card<
  "calendar_list.v1",
  { events: CalendarEvent[]; from: string | null; to: string | null; timezone: string; hasMore: boolean }
>;

export type TableCard = Card<
  "table_card.v1",
  {
    status: string;
    name: string | null;
    rowCount: number | null;
    /** How many rows were saved just now. */
    added?: number;
    columns: string[];
    rows: unknown[][];
    hasMore: boolean;
  }
>;

export type KnownCard = CalendarCard | CalendarList | TableCard;

export interface Failure {
  code: string;
  message: string;
}

/** The card in a result, whether that is still a string or already parsed. Checks the envelope, not `data`. */
export function readCard(result: unknown): Card | null {
  const { type, version, data, actions } = fieldsOf(result);
  if (typeof type !== "string" || typeof version !== "string" || data === undefined) return null;
  return { type, version, data, actions: Array.isArray(actions) ? actions.filter(isAction) : [] };
}

export function isCard<Type extends KnownCard["type"]>(
  card: Card | null,
  type: Type,
): card is Extract<KnownCard, { type: Type }> {
  return card?.type === type;
}

export function readFailure(result: unknown): Failure | null {
  const { code, message } = fieldsOf(fieldsOf(result).error);
  return typeof code === "string" && typeof message === "string" ? { code, message } : null;
}

/** The address if it is a path, or http, https, mailto or tel. Otherwise null. */
export function safeLink(target: string): string | null {
  try {
    const { protocol } = new URL(target, "https://relative.invalid");
    return ["http:", "https:", "mailto:", "tel:"].includes(protocol) ? target : null;
  } catch {
    return null;
  }
}

function isAction(action: unknown): action is CardAction {
  const { type, label, target, text } = (action ?? {}) as Record<string, unknown>;
  if (typeof label !== "string") return false;
  if (type === "link") return typeof target === "string" && safeLink(target) !== null;
  return type === "message" && typeof text === "string";
}

export function fieldsOf(value: unknown): Record<string, unknown> {
  try {
    const parsed = typeof value === "string" ? JSON.parse(value) : value;
    return typeof parsed === "object" && parsed !== null ? parsed : {};
  } catch {
    return {};
  }
}
