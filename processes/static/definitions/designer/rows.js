// The rows beneath the sample. They follow it as it scrolls, and each cell leads to its place on the page.
import { patiently } from "../requests.js";
import { TYPES } from "./column.js";
import { counted, figure, make, redraw, worded } from "./elements.js";

export function watchRows({ root, view, sheet, read, ask }) {
  const [scroller, range] = [".read-rows", ".rows-range"].map((selector) => root.querySelector(selector));
  const [earlier, later] = root.querySelectorAll("[data-block]");
  // The line at the sample's top when a cell led there. Until that changes, the rows stay where they are.
  let ledTo = null;

  function heading({ name, rule, type, is_number: isNumber, choices }) {
    const words = choices.length ? make("span.toned.tone-warn", {}, "Choose a type") : TYPES[type];
    const onclick = () => {
      const line = view.ruleOf(view.line)?.id === rule ? view.line : view.outline.rules.find(({ id }) => id === rule)?.first;
      if (line == null) return view.update({ column: { rule, name } });
      view.select(line, { column: { rule, name } });
      sheet.show(line);
    };
    return make(`th.${isNumber ? "number" : ""}`, {}, make("button", { onclick, dataset: { key: name } }, make("strong", {}, name), words));
  }

  function table({ columns, rows, error }) {
    const notice = error && make("p.notice.tone-warn", {}, worded(error));
    if (!columns.length) return notice || make("p.empty", {}, "The rows show here as you work.");
    const cell = (value, index) => make(`td.${columns[index].is_number ? "number" : ""}`, { tabIndex: -1, title: value?.length > 28 ? value : "" }, value ?? make("span.null", {}, "empty"));
    const body = rows.map(([line, cells]) => make("tr", { dataset: { line } }, make("td.number.muted", {}, String(view.text.numbers[line])), cells.map(cell)));
    if (body.length) body[0].cells[1].tabIndex = 0;
    return [notice, make("table.data", {}, make("thead", {}, make("tr", {}, make("th.number", {}, "Line"), columns.map(heading))), make("tbody", {}, body))];
  }

  const rowsShown = () => [...scroller.querySelectorAll("tbody tr")];

  async function follow() {
    const { reading } = view;
    if (!reading?.rows.length || reading.isStale || sheet.top === ledTo) return;
    const { start, rows, count } = reading;
    const isAbove = start > 0 && sheet.top < rows[0][0] - sheet.height;
    const isBelow = start + rows.length < count && sheet.top + sheet.height > rows.at(-1)[0];
    if (isAbove || isBelow) await read({ line: sheet.top });
    const [first] = rowsShown();
    const row = rowsShown().find(({ dataset }) => dataset.line >= sheet.top);
    if (row) scroller.scrollTop = row.offsetTop - first.offsetTop;
  }

  async function lead(cell) {
    const { name, rule } = view.reading.columns[cell.cellIndex - 1];
    const { places } = (await ask({ want: "places", line: Number(cell.parentElement.dataset.line), name })) ?? {};
    if (!places?.length) return;
    view.select(places[0][0], { places, column: { rule, name }, caret: places[0][1] });
    sheet.show(...places[0]);
    ledTo = sheet.top;
  }

  view.onDraw(() => {
    const reading = view.reading ?? { columns: [], rows: [], count: 0, start: 0 };
    const { columns, rows, error, count, start } = reading;
    scroller.ariaBusy = String(Boolean(reading.isStale));
    redraw(scroller, reading.turn ?? 0, () => table({ columns, rows, error }));
    range.textContent = rows.length < count ? `${figure(start + 1)}–${figure(start + rows.length)} of ${counted(count, "row")}` : counted(count, "row");
    earlier.hidden = later.hidden = rows.length === count;
    earlier.disabled = start === 0;
    later.disabled = start + rows.length === count;
    const own = view.line - (view.takerOf(view.line).part ?? 0);
    for (const row of rowsShown()) row.classList.toggle("selected", view.line !== null && Number(row.dataset.line) === own);
  });

  sheet.scroller.addEventListener("scroll", patiently(follow, 120));
  for (const button of [earlier, later]) {
    button.onclick = async () => {
      await read({ start: view.reading.start + Number(button.dataset.block) * view.reading.block });
      scroller.scrollTop = 0;
    };
  }
  scroller.addEventListener("click", ({ target }) => target.closest("td[tabindex]") && lead(target.closest("td")));
  scroller.addEventListener("keydown", (event) => {
    const cell = event.target.closest("td[tabindex]");
    if (!cell) return;
    const inRow = (row) => row?.cells[cell.cellIndex];
    const { previousElementSibling: above, nextElementSibling: below } = cell.parentElement;
    const moves = { ArrowLeft: cell.previousElementSibling, ArrowRight: cell.nextElementSibling, ArrowUp: inRow(above), ArrowDown: inRow(below), Enter: cell };
    if (!moves[event.key]?.matches("[tabindex]")) return;
    event.preventDefault();
    moves[event.key].focus();
    lead(moves[event.key]);
  });
}
