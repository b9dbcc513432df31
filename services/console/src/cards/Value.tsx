/** Any JSON, for a person: objects as labelled values and lists as tables. It is all shown as text. */

import { useState } from "react";
import { isRecord, unmask } from "../format";
import { named, useWords, type Words } from "../words";

const ITEMS = 25;
const CHARACTERS = 2000;
const COLUMNS = 30;
const DEEPEST = 5;

const FIELD_NAME = /^[a-z]{2,}(_[a-z]+|[A-Z][a-z]+)*$/;

/** Keys made readable, if they all look like the names of fields and stay distinct. Otherwise as written. */
export function labelsOf(keys: string[], t: Words): string[] {
  const labels = keys.map((key) => named(t.fields, key));
  return keys.every((key) => FIELD_NAME.test(key)) && new Set(labels).size === keys.length ? labels : keys;
}

interface Props {
  value: unknown;
  depth?: number;
  /** Its own keys, and its lists' columns, are the names of fields. Any other key may be data. */
  labelled?: boolean;
}

export function Value({ value, depth = 0, labelled = false }: Props) {
  const t = useWords();
  const empty = typeof value === "object" && (value === null || Object.keys(value).length === 0);
  if (empty || value === undefined || value === "")
    return <span className="faint">{depth ? "—" : t.nothing}</span>;
  if (typeof value === "boolean") return value ? t.yes : t.no;
  if (typeof value !== "object") return <Text text={String(value)} />;
  if (depth > DEEPEST) return <Text text={JSON.stringify(value)} />;
  if (isRecord(value)) {
    const labels = labelled ? labelsOf(Object.keys(value), t) : [];
    const entries = Object.entries(value).map(([key, item], at) => ({ key, label: labels[at] ?? key, item }));
    return <Fields entries={entries} depth={depth} labelled={labelled} />;
  }
  const list = value as unknown[];
  if (list.every(Array.isArray)) return <Table rows={list} depth={depth} />;
  const keys = list.every(isRecord) ? [...new Set(list.flatMap(Object.keys))] : [];
  if (keys.length && keys.length <= COLUMNS) {
    const rows = list.map((row) => keys.map((key) => Object.getOwnPropertyDescriptor(row, key)?.value));
    return <Table columns={labelled ? labelsOf(keys, t) : keys} rows={rows} depth={depth} />;
  }
  return <List items={list} depth={depth} />;
}

export function Fields({
  entries,
  depth = 0,
  labelled = false,
}: {
  entries: { key: string; label: string; item: unknown }[];
  depth?: number;
  labelled?: boolean;
}) {
  const [count, more] = usePart(entries.length, ITEMS);
  return (
    <>
      <dl className="fields">
        {entries.slice(0, count).map(({ key, label, item }) => (
          <div key={key} className={Array.isArray(item) && typeof item[0] === "object" ? "wide" : undefined}>
            <dt>
              <bdi>{unmask(label)}</bdi>
            </dt>
            <dd>
              <Value value={item} depth={depth + 1} labelled={labelled && Array.isArray(item)} />
            </dd>
          </div>
        ))}
      </dl>
      {more}
    </>
  );
}

export function Table({
  columns,
  rows,
  depth = 0,
}: {
  columns?: string[];
  rows: unknown[][];
  depth?: number;
}) {
  const [count, more] = usePart(rows.length, ITEMS);
  const shown = rows.slice(0, count);
  const align = (column: number) =>
    shown.every((row) => typeof (row[column] ?? 0) === "number") ? "number" : undefined;
  const aligns = (columns ?? shown[0] ?? []).map((_, column) => align(column));
  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
      <div className="table" tabIndex={0}>
        <table>
          {columns && (
            <thead>
              <tr>
                {[...columns.entries()].map(([column, name]) => (
                  <th key={column} scope="col" className={aligns[column]}>
                    {unmask(name)}
                  </th>
                ))}
              </tr>
            </thead>
          )}
          <tbody>
            {[...shown.entries()].map(([line, row]) => (
              <tr key={line}>
                {[...row.entries()].map(([column, cell]) => (
                  <td key={column} className={aligns[column]}>
                    <Value value={cell} depth={depth + 1} />
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {more}
    </>
  );
}

function List({ items, depth }: { items: unknown[]; depth: number }) {
  const [count, more] = usePart(items.length, ITEMS);
  return (
    <>
      <ul className="items">
        {[...items.slice(0, count).entries()].map(([place, item]) => (
          <li key={place}>
            <Value value={item} depth={depth + 1} />
          </li>
        ))}
      </ul>
      {more}
    </>
  );
}

function Text({ text }: { text: string }) {
  const [count, more] = usePart(text.length, CHARACTERS);
  return (
    <>
      <bdi className="text">{unmask(text.slice(0, count))}</bdi>
      {more}
    </>
  );
}

/** How much of something long to draw, and the button for more of it. */
export function usePart(total: number, first: number) {
  const t = useWords();
  const [count, setCount] = useState(first);
  const more = total > count && (
    <button type="button" className="button quiet more" onClick={() => setCount(count * 4)}>
      {t.showRest(total - count)}
    </button>
  );
  return [count, more] as const;
}
