import type { ComponentChildren, VNode } from "preact";
import type { Paged } from "../state/use-pages.ts";
import { Await } from "./await.tsx";
import { Button } from "./button.tsx";

/** Each column's cell, by its heading. The column `Actions` is set apart, without a visible heading. */
export type Columns<Row> = Record<string, (row: Row) => ComponentChildren>;

export function Table<Row>({ rows, columns }: { rows: Row[]; columns: Columns<Row> }): VNode {
  const cells = Object.entries(columns);
  return (
    <table class="table">
      <thead>
        <tr>
          {cells.map(([heading]) => (
            <th key={heading} scope="col">
              <span class={heading === "Actions" ? "unseen" : undefined}>{heading}</span>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr>
            {cells.map(([heading, cell]) => (
              <td key={heading} data-heading={heading}>
                <div>{cell(row)}</div>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

interface PagedTableProps<Row> {
  of: Paged<Row, unknown>;
  columns: Columns<Row>;
  empty: ComponentChildren;
}

export function PagedTable<Row>({ of, columns, empty }: PagedTableProps<Row>): VNode {
  return (
    <>
      <Await of={of}>{(rows) => (rows.length === 0 ? empty : <Table rows={rows} columns={columns} />)}</Await>
      <ShowMore of={of} />
    </>
  );
}

export function ShowMore({ of }: { of: Paged<unknown, unknown> }): VNode | null {
  if (!of.more) return null;
  return (
    <footer class="card-foot">
      <Button isBusy={of.isLoadingMore} onClick={of.more}>
        Show more
      </Button>
    </footer>
  );
}
