// Hides or disables what does not apply. The server holds the same conditions, and has the last word.

const OTHER_EXTENSIONS = { ndjson: "jsonl", tab: "tsv" };
const DERIVED = {
  ending(valueOf) {
    if (valueOf("kind") === "connection") return "database";
    const path = valueOf("path").trim().toLowerCase();
    const inner = path.replace(/\.(pgp|gpg)$|(?<=\.[a-z]\w{1,6})\.asc$/, "").replace(/\.(zip|gz)$/, "");
    const extension = inner.match(/\.([a-z]\w*)$/)?.[1] ?? (inner === path ? "" : "csv");
    return valueOf("format") || (OTHER_EXTENSIONS[extension] ?? extension);
  },
  scheme: (valueOf) => valueOf("root").trim().toLowerCase().match(/^(.*?):\/\//)?.[1] ?? "",
};

export function valuesOf(form) {
  const values = new Map();
  for (const { name, type, checked, value } of form.querySelectorAll("[name]")) {
    if (checked || !["checkbox", "radio"].includes(type)) values.set(name, value);
  }
  return values;
}

export function applyConditions(form) {
  const values = valuesOf(form);
  for (const input of form.querySelectorAll("[data-derive]")) {
    const prefix = input.name.slice(0, -input.dataset.derive.length);
    input.value = DERIVED[input.dataset.derive]((key) => values.get(prefix + key) ?? "");
    values.set(input.name, input.value);
  }
  for (const element of form.querySelectorAll("[data-when]")) {
    const rules = JSON.parse(element.dataset.when || "[]");
    const applies = rules.every(([name, wanted, negated]) => wanted.includes(values.get(name) ?? "") !== negated);
    const property = "disables" in element.dataset ? "disabled" : "hidden";
    if (element[property] === applies) element[property] = !applies;
  }
}
