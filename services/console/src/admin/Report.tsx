import { useCallback, useId, useState } from "react";
import { api } from "../api";
import { Loading, Notice } from "../shell/controls";
import { type Column, Rows } from "../shell/Rows";
import { useLoaded } from "../use-loaded";
import { explain, useWords } from "../words";

export interface Filter {
  key: string;
  name: string;
  type?: "text" | "date";
  /** Each value with its name. */
  choices?: Record<string, string>;
}

export type Query = Record<string, string>;

/** A choice applies at once, and what is typed when the form is sent. */
export function Filters({
  filters,
  query,
  onChange,
}: {
  filters: Filter[];
  query: Query;
  onChange: (query: Query) => void;
}) {
  const t = useWords();
  const id = useId();
  return (
    <form
      className="filters"
      onSubmit={(event) => {
        event.preventDefault();
        onChange(Object.fromEntries(new FormData(event.currentTarget)) as Query);
      }}
    >
      {filters.map(({ key, name, type, choices }) => (
        <div key={key} className="field">
          <label htmlFor={id + key}>{name}</label>
          {choices ? (
            <select
              id={id + key}
              name={key}
              defaultValue={query[key]}
              onChange={({ target }) => target.form?.requestSubmit()}
            >
              {Object.entries(choices).map(([value, words]) => (
                <option key={value} value={value}>
                  {words}
                </option>
              ))}
            </select>
          ) : (
            <input
              id={id + key}
              name={key}
              type={type}
              autoComplete="off"
              autoCapitalize="none"
              defaultValue={query[key]}
            />
          )}
        </div>
      ))}
      <button type="submit" className="button">
        {t.show}
      </button>
    </form>
  );
}

interface Props<Item> {
  label: string;
  name: "usage" | "feedback" | "audit";
  query: Query;
  columns: Column<Item>[];
}

/** One of the administrator's lists, a page at a time. */
export function Report<Item>({ label, name, query, columns }: Props<Item>) {
  const t = useWords();
  const load = useCallback(
    (cursor?: string | null) => api.admin.report<Item>(name, { ...query, cursor }),
    [name, query],
  );
  const { value: first, error, reload } = useLoaded(load);
  const [later, setLater] = useState<{ after?: typeof first; all?: typeof first; error?: string }>({});
  if (!first) return <Loading error={error} onRetry={reload} />;
  // Pages that followed another query's first are of no use.
  const { all = first, error: failure } = later.after === first ? later : {};
  const showMore = () =>
    load(all.nextCursor).then(
      (next) => setLater({ after: first, all: { ...next, items: [...all.items, ...next.items] } }),
      (problem) => setLater({ after: first, all, error: explain(problem) }),
    );
  if (!all.items.length && !all.nextCursor)
    return (
      <p className="blank" role="status">
        {t.noRecords}
      </p>
    );
  return (
    <div className="card padded panel">
      <Rows label={label} items={all.items} columns={columns} />
      {failure && <Notice tone="bad">{failure}</Notice>}
      {all.nextCursor && (
        <button type="button" className="button quiet" onClick={showMore}>
          {t.showMore}
        </button>
      )}
    </div>
  );
}
