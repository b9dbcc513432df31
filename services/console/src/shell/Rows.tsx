import type { ReactNode } from "react";

export interface Column<Item> {
  name: string;
  number?: boolean;
  cell: (item: Item) => ReactNode;
}

/** A table of the server's records, which only ever grows at its end. */
export function Rows<Item>({
  label,
  items,
  columns,
}: {
  label: string;
  items: Item[];
  columns: Column<Item>[];
}) {
  const align = ({ number }: Column<Item>) => (number ? "number" : undefined);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <div className="table rows" tabIndex={0}>
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.name} scope="col" className={align(column)}>
                {column.name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {[...items.entries()].map(([line, item]) => (
            <tr key={line}>
              {columns.map((column) => (
                <td key={column.name} className={align(column)}>
                  {column.cell(item)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
