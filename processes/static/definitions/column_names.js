// A layout names a column in its rules, its field and some lists. A name that is typed over in one follows in the others.
import { controlOf, fieldsIn, folded, isField } from "./fields.js";

// `isDesigned` tells whether the layout is a report or fixed-width text.
export function watchColumnNames(form, settings, isDesigned) {
  const isColumn = ({ name }) => /columns-n?\d+-name$/.test(name);
  const isName = (input) => isColumn(input) || (isField(input.closest("[data-row]")) && input.name.endsWith("-name"));
  const nameBefore = (input) => isDesigned() && isName(input) && (input.dataset.named ?? input.defaultValue);
  const give = (input, name) => (input.value = input.dataset.named = name);

  // Gives whether the rows get the new name, which they do not where a field has a name of its own.
  function followColumn(columns, old, name) {
    const isOld = (text) => folded(text) === folded(old);
    for (const input of columns) if (isOld(input.value)) give(input, name);
    for (const list of settings.querySelectorAll("textarea:is([name$=clears], [name$=clude_columns])")) {
      list.value = list.value.split("\n").map((line) => (isOld(line) ? name : line)).join("\n");
    }
    const fields = fieldsIn(settings).map((row) => ["source", "name"].map((key) => controlOf(row, key)));
    const own = fields.map(([source, field]) => (source.value ? source : field)).filter(({ value }) => isOld(value));
    for (const input of own) give(input, name);
    return !own.length || own.some(isName);
  }

  // Half a name could be another column's, so nothing hears of it until it is whole.
  settings.addEventListener("input", (event) => event.isTrusted && nameBefore(event.target) && event.stopPropagation(), true);
  settings.addEventListener("change", ({ target: input }) => {
    const [old, name] = [nameBefore(input), input.value.trim()];
    if (!old) return;
    const peers = [...settings.querySelectorAll("input")].filter((each) => each !== input && isName(each) && isColumn(each) === isColumn(input));
    if (name && (folded(name) === folded(old) || !peers.some(({ value }) => folded(value) === folded(name)))) {
      give(input, name);
      if (!isColumn(input)) controlOf(input.closest("[data-row]"), "source").value ||= old;
      const rename = { old, new: name, in_rows: !isColumn(input) || followColumn(peers, old, name), in_totals: isColumn(input) };
      const design = JSON.parse(form.elements._design.value);
      form.elements._design.value = JSON.stringify({ ...design, typed_renames: [...(design.typed_renames ?? []), rename] });
    }
    input.dispatchEvent(new Event("input", { bubbles: true }));
  });
}
