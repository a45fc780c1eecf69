// In a layout, a column with no field is still read. People take a field for its column, so here the two go together.
export const folded = (name) => name.replace(/[\s_]+/g, "").toLowerCase();
const linesOf = (area) => area.value.split("\n").filter(Boolean);

export const isField = (row) => /fields-n?\d+-$/.test(row?.id);
export const isAdded = (row) => /fields-n\d+-$/.test(row?.id);
export const fieldsIn = (element) => [...element.querySelectorAll("[data-row]")].filter(isField);
export const controlOf = (row, key) => document.getElementById(row.id + key);

const namesOf = (row) => ["source", "name"].map((key) => controlOf(row, key).value.replace(/\s+/g, " ").trim()).filter(Boolean);

function leaveOut(row) {
  const names = namesOf(row);
  const isSame = (other) => other !== row && folded(namesOf(other)[0] ?? "") === folded(names[0]);
  if (!names.length || [...row.parentElement.children].some(isSame)) return;
  const [only, leftOut] = ["include", "exclude"].map((key) => document.getElementById(row.id.replace(/fields-\d+-$/, `${key}_columns`)));
  only.value = linesOf(only).filter((line) => !names.map(folded).includes(folded(line))).join("\n");
  if (!only.value) leftOut.value = [...linesOf(leftOut), names[0]].join("\n");
}

export function watchFields(form) {
  form.addEventListener("removing", ({ target: row }) => isField(row) && !isAdded(row) && leaveOut(row));

  // Among a sample's proposed columns, a new name is a rename: the file's own name for it becomes its source.
  form.addEventListener("input", ({ target }) => {
    const row = target.closest("[data-row]");
    const isProposed = form.elements._proposal?.value && isField(row) && !isAdded(row);
    if (isProposed && target === controlOf(row, "name")) controlOf(row, "source").value ||= target.defaultValue;
  });
}
