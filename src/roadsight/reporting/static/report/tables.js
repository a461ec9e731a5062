// The preformatted tables and charts of the view model: ratings, changes and the work program.
import { buildAxis, buildSeries, createChart } from "common/charts.js";
import { createElement, createTable, getElement } from "common/dom.js";
import { getAssetUrl, report } from "report/data.js";
import { createPagedList } from "report/pagination.js";
import { PieceList } from "report/pieces.js";

/** A cell is text, or [text, asset id] for a link. */
function createCell(cell) {
  return Array.isArray(cell) ? createElement("a", { href: getAssetUrl({ id: cell[1] }) }, cell[0]) : cell;
}

function createPagedTable({ header, rows, numeric_columns: numericColumns, source }) {
  function renderRows(visible) {
    const table = createTable("stackable", header, visible.map((cells) => cells.map(createCell)));
    for (const row of table.rows) for (const index of numericColumns) row.cells[index].className = "number";
    for (const cell of table.querySelectorAll("td")) cell.dataset.label = header[cell.cellIndex];
    return createElement("div", { className: "scroll" }, table);
  }
  const list = new PieceList(rows);
  return createPagedList(list.items, renderRows, { pageSize: 10, printSize: 200, source, loadFirst: (count) => list.loadFirst(count) });
}

export function renderTables() {
  for (const [id, table] of Object.entries(report.tables)) getElement(id).append(createPagedTable(table));
  if (!Object.values(report.forecast ?? {}).some((values) => values.length)) return;
  const datasets = Object.entries(report.forecast).map(([label, values], index) =>
    buildSeries(label, values.map((value, year) => [year, value]), index, { showLine: true, pointRadius: 4 }));
  getElement("forecast").append(
    createChart("Network condition by year", buildAxis("Year", { ticks: { precision: 0 } }), buildAxis("Mean condition index", { suggestedMax: 100 }), datasets));
}
