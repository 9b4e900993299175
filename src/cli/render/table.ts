import { plain } from "./paint.ts";

export type Column<Row> = [
  title: string,
  cell: (row: Row) => string | undefined,
  paint?: (text: string, row: Row) => string,
];

/** Aligned as kubectl does it, with a dash in an empty cell. */
export function renderTable<Row>(columns: Column<Row>[], rows: Row[]): string[] {
  const aligned = columns.map(([title, cell, paint]) => {
    const cells = [title, ...rows.map((row) => plain(cell(row) || "-"))];
    const width = cells.reduce((most, { length }) => Math.max(most, length), 0);
    return cells.map((text, at) => {
      const row = rows[at - 1];
      return (row && paint ? paint(text, row) : text) + " ".repeat(width - text.length);
    });
  });
  return [undefined, ...rows].map((_, at) => aligned.map((cells) => cells[at]).join("  ").trimEnd());
}
