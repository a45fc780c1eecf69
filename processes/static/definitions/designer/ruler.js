// What stays in view above and below the lines: the ruler with the columns' names, and the selected line's rule.
import { make, over, redraw, textBox } from "./elements.js";
import { cellsOf, edgesOf } from "./sheet.js";

const LABELS = { mask: "Mask", unless: "Unless", contains: "Contains", pattern: "Pattern" };
const SIGNS = "# is a digit, @ a letter, _ a blank, * anything but a blank, and a space anything.";
const HINTS = { mask: `A line must fit this. ${SIGNS}`, unless: `A line must not fit this. ${SIGNS}`, contains: "A line must have these words.", pattern: "A regular expression." };

export function watchRuler({ root, view, sheet, edit }) {
  const [ruler, names, title] = [".ruler", ".names", ".names-title"].map((selector) => root.querySelector(selector));
  const toSheet = () => sheet.scroller.focus({ preventScroll: true });

  function nameOf(column) {
    const { rule, name } = column;
    const properties = { ariaLabel: `Name of the column ${name}`, title: name, dataset: { key: `name ${name}` } };
    const box = textBox("", name, properties, (to) => edit({ do: "rename", rule, name, to }), toSheet);
    box.onfocus = () => view.isChosen(column) || view.update({ column });
    return make("span.name", { dataset: { name } }, box, edgesOf(column));
  }

  function drawNames() {
    const { model } = view;
    const columns = view.columnsOn(model);
    const rule = view.ruleOf(model);
    names.className = `names characters is-${view.takerOf(model).kind}`;
    title.textContent = rule?.takes_columns ? rule.title : "";
    const hint = rule?.takes_columns && !columns.length && make("span.unnamed", {}, "Drag over a value to make it a column");
    redraw(names, [rule?.id, columns.map(({ name }) => name), view.refusals], () => [...columns.map(nameOf), hint]);
    columns.forEach((column, index) => {
      names.children[index].style = over(column.start, column.end);
      names.children[index].classList.toggle("chosen", view.isChosen(column));
    });
  }

  function drawRule() {
    const rule = view.ruleOf(view.line);
    const { part } = view.takerOf(view.line);
    const terms = rule?.parts[part]?.terms ?? [];
    const text = terms.length && view.text.lines[view.line];
    redraw(sheet.foot, [rule?.id, part, terms, view.refusals], () => [
      terms.length && make("div.term", { ariaHidden: "true" }, make("span.gutter", {}, make("i", {}, "Line")), make("span.characters")),
      ...terms.map(({ key, index, text }) => {
        const change = (to) => edit({ do: "reword", rule: rule.id, part, key, index, text: to });
        const box = textBox(".characters", text, { ariaLabel: LABELS[key], title: HINTS[key], dataset: { key: key + index } }, change, toSheet);
        return make(`label.term.is-${rule.kind}`, {}, make("span.gutter", {}, make("i", {}, index && key !== "unless" ? "or" : LABELS[key])), box);
      }),
    ]);
    sheet.foot.querySelector("div .characters")?.replaceChildren(...[cellsOf(text)].flat());
  }

  view.onDraw(() => {
    const marks = Math.ceil((view.text.width + 4) / 10);
    redraw(ruler, marks, () => Array.from({ length: marks }, (_, index) => make("span", {}, String(index * 10))));
    drawNames();
    drawRule();
  });
}

export function startNaming({ root, view, sheet }) {
  const column = view.columnsOn(view.model).find((each) => view.isChosen(each));
  if (!column) return;
  sheet.showCharacters(column.start, Math.min(column.end, column.start + 20));
  const box = root.querySelector(".name.chosen input");
  box.focus({ preventScroll: true });
  box.select();
}
