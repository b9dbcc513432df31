import type { TableCard } from "@sureloop/client";
import { unmask } from "../format";
import { named, useWords } from "../words";
import { Table } from "./Value";

const TONES: Record<string, string> = { created: "created", appended: "updated", dropped: "deleted" };

export function SavedTable({ table }: { table: TableCard["data"] }) {
  const t = useWords();
  const { status, name, columns, rows, hasMore } = table;
  const listed = status === "listed";
  const size = t.rows(table.rowCount ?? rows.length);
  // A card from an earlier release does not say.
  const added = table.added ?? (hasMore ? null : rows.length);
  return (
    <div className={`saved-table padded ${TONES[status] ?? ""}`}>
      <p className="card-title">
        <span>{name ? unmask(name) : named(t.tableStatuses, status, t.table)}</span>{" "}
        {!listed && <small>{status === "appended" ? t.inAll(size) : size}</small>}
        {name && TONES[status] && (
          <span className={`tag ${TONES[status]}`}>
            {status === "appended" && added !== null ? t.rowsAdded(added) : named(t.tableStatuses, status)}
          </span>
        )}
      </p>
      {listed && !rows.length && <p className="faint">{t.noTables}</p>}
      {status !== "dropped" && (rows.length > 0 || !listed) && (
        <Table columns={listed ? columns.map((column) => named(t.fields, column)) : columns} rows={rows} />
      )}
      {hasMore && <small>{t.hasMore}</small>}
    </div>
  );
}
