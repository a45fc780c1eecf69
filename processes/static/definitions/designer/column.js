// The selected column's name, type and place.
import { icon, make, redraw, textBox } from "./elements.js";

export const TYPES = { text: "Text", integer: "Integer", decimal: "Decimal", float: "Float", boolean: "Yes or no", date: "Date", datetime: "Date and time", time: "Time" };
const NUMBERS = ["integer", "decimal", "float"];
const MARKS = { "": "Any", ".": "1,234.5", ",": "1.234,5" };
const SIGNS = { "": "Sign", CR: "CR", DR: "DR" };

export function watchColumn({ root, view, edit }) {
  const panel = root.querySelector(".column-panel");

  function build({ rule, name }, place, field, choices) {
    const change = (action, more) => edit({ do: action, rule, name, ...more });
    const set = (key) => (value) => change("set_field", { settings: { [key]: value } });
    const labelled = (label, control, size = "") => make(`label.field.${size}`, {}, make("span", {}, label), control);
    const box = (label, value, onChange, size, more) => labelled(label, textBox("", String(value ?? ""), { dataset: { key: label }, ...more }, onChange), size);
    const choice = (label, options, value, onChange, size) => {
      const entries = Object.entries(options).map(([key, words]) => new Option(words, key, false, key === (value ?? "")));
      return labelled(label, make("select", { onchange: ({ target }) => onChange(target.value), dataset: { key: label } }, entries), size);
    };
    const flag = (label, checked, onChange) => make("label.flag", {}, make("input", { type: "checkbox", checked, onchange: ({ target }) => onChange(target.checked), dataset: { key: label } }), label);
    const tool = (symbol, title, onclick) => make(`button.quiet.small.square.${symbol.replace(" ", ".")}`, { title, ariaLabel: title, onclick, dataset: { key: title } }, icon(root, symbol.split(" ")[0]));
    const type = field?.type;
    const tools = [
      field && tool("chevron earlier", "Move it left in the rows", () => change("reorder", { by: -1 })),
      field && tool("chevron later", "Move it right in the rows", () => change("reorder", { by: 1 })),
      place && tool("cross", "Remove the column", () => change("remove_column")),
    ];
    const controls = [
      box("Column name", name, (to) => change("rename", { to }), field ? "half" : ""),
      field && choice("Column type", TYPES, type, set("type"), "half"),
      choices.length && make("div.choices", {}, make("span.toned.tone-warn", {}, "The sample does not tell which is meant:"), choices.map(({ words, settings }) => make("button.small", { onclick: () => change("set_field", { settings }) }, words))),
      ["date", "datetime", "time"].includes(type) && box("Written as", field.format, set("format"), "", { placeholder: "Such as %d/%m/%Y" }),
      /^date/.test(type) && /%y/.test(field.format) && box("Earliest year", field.first_year, set("first_year")),
      type === "decimal" && box("Places", field.scale, set("scale"), "third", { placeholder: "2" }),
      NUMBERS.includes(type) && choice("Style", MARKS, field.decimal_separator, set("decimal_separator"), type === "decimal" ? "third" : "half"),
      NUMBERS.includes(type) && choice("Minus", SIGNS, field.negative_mark, set("negative_mark"), type === "decimal" ? "third" : "half"),
      place && box("Starts at", place.start, (start) => change("move", { start }), "half", { inputMode: "numeric" }),
      place && box("Ends before", place.end, (end) => change("move", { end }), "half", { inputMode: "numeric", placeholder: "The line's end" }),
      place && "abuts" in place && flag("May touch its neighbour", place.abuts, (value) => change("set_abuts", { value })),
    ];
    return [make("header", {}, make("h3", {}, "Column"), tools), make("div.controls", {}, controls)];
  }

  view.onDraw(() => {
    const { column, outline } = view;
    const rule = outline.rules.find(({ id }) => id === column?.rule);
    const place = rule?.parts.flatMap(({ columns }) => columns).find((each) => view.isChosen(each));
    const isInRows = rule && (rule.kind !== "total" || rule.options.carry_up);
    const field = isInRows ? outline.fields[column.name] : null;
    const choices = (field && view.reading?.columns.find(({ name }) => name === column.name)?.choices) ?? [];
    panel.hidden = !place && !field;
    redraw(panel, [column?.rule, column?.name, place, field, choices, view.refusals], () => !panel.hidden && build(column, place, field, choices));
  });
}
