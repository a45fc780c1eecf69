// Under a field that takes an expression or columns, offers the columns' names and shows examples.

// By the end of a field's name, what it takes.
const KINDS = [
  [/formulas-\w+-expression$/, "value"],
  [/(where|every_row)$/, "condition"],
  [/(checks-\w+-total|totals-\w+-value)$/, "total"],
  [/checks-\w+-value$/, "value"],
  [/(^transform|^checks|^exports|^summary).*[-_](keys|by|across|unique|sort|within-\w+-name)$/, "names"],
];
// N, T and D stand for a column of numbers, of text and of dates.
const EXAMPLES = {
  value: [
    ["round(N * 1.19, 2)", "Arithmetic is exact"],
    ["upper(trim(T))", "Tidy text"],
    ["coalesce(N, 0)", "A value in place of none"],
    ["CASE WHEN N < 0 THEN 'credit' ELSE 'debit' END", "A choice"],
    ["strftime(D, '%Y-%m')", "The month of a date"],
    ["sum(N) OVER (ORDER BY D)", "A running balance"],
  ],
  condition: [
    ["N > 0", "Compare a number"],
    ["T IN ('A', 'B')", "One of some values"],
    ["T LIKE 'X%' AND N IS NOT NULL", "Two conditions"],
    ["D <= _run_date", "No later than the run"],
  ],
  total: [
    ["count(*)", "The rows"],
    ["sum(N)", "A total"],
    ["sum(N) FILTER (WHERE N > 0)", "Of some rows only"],
    ["count(DISTINCT T)", "The different values"],
  ],
  names: [],
};
const STAND_INS = { N: [/^(decimal|float)/, /^integer/, "amount"], T: [/^text/, /^$/, "name"], D: [/^date/, /^date/, "day"] };
const DATES = [["_run_date", "date"], ["_business_date", "date"]];
const ORIGINS = [["_file", "text"], ["_line", "integer"], ["_load", "integer"]];
const WORD = /("[^"]*|[\p{L}\p{N}_.$]*)$/u;
const RESERVED = /^(all|and|any|as|asc|case|cast|check|column|default|desc|distinct|else|end|from|group|in|into|limit|not|null|offset|on|only|or|order|select|table|then|to|union|unique|when|where|with)$/i;

const kindOf = (field) => field.matches?.("input[type=text], textarea") && KINDS.find(([name]) => name.test(field.name))?.[1];
const quoted = (name) => (/^[\p{L}_][\p{L}\p{N}_.]*$/u.test(name) && !RESERVED.test(name) ? name : `"${name.replaceAll('"', '""')}"`);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function watchExpressions(form) {
  if (!form.dataset.columns) return;
  const list = element("div", { id: "offered", className: "offered", role: "listbox", ariaLabel: "Columns and examples", hidden: true });
  document.body.append(list);
  let field;
  let known = {};
  let isStale = true;
  let chosen = -1;

  async function fetchColumns() {
    isStale = false;
    const answer = await fetch(form.dataset.columns, { method: "POST", body: new FormData(form) }).catch(() => null);
    known = (answer?.ok && !answer.redirected && (await answer.json())) || {};
    if (!list.hidden) draw();
  }

  // Checks see the rows as they were read. A formula sees those above it, and what follows a summary only that.
  function columnsFor({ name }) {
    const { read = [], joined = [], reconciled = [], formulas = [], summary = [], parameters = [] } = known;
    const isExport = name.startsWith("exports") || "export" in form.dataset;
    const formulaFields = [...form.querySelectorAll("[name*=formulas-][name$=expression]")];
    const above = formulaFields.includes(field) ? formulas.slice(0, formulaFields.indexOf(field)) : formulas;
    let own = name.startsWith("checks") || name.includes("joins") ? read : [...read, ...joined, ...reconciled, ...above];
    if (name.includes("reconcile")) own = [...read, ...joined];
    if (summary.length && (isExport || name.endsWith("sort"))) own = summary;
    const further = kindOf(field) === "names" ? [] : [...[...DATES, ...(isExport ? [] : ORIGINS)].map(([name, type]) => ({ name, type })), ...parameters];
    return [...new Map([...own, ...further].filter((each) => each.name).map((each) => [each.name, each])).values()];
  }

  function typedWord() {
    const before = field.value.slice(0, field.selectionStart);
    if (kindOf(field) === "names") return before.match(/.*$/)[0];
    const count = (mark) => before.split(mark).length - 1;
    if (count("'") % 2) return null;
    return count('"') % 2 ? before.match(WORD)[0] : before.match(/[\p{L}\p{N}_.$]*$/u)[0];
  }

  function insert(text, replaced) {
    field.setRangeText(text, field.selectionStart - replaced, field.selectionEnd, "end");
    field.dispatchEvent(new Event("input", { bubbles: true }));
    close();
  }

  function option(label, remark, pick) {
    const made = element("div", { role: "option", id: `offered-${list.childElementCount}` }, element("code", {}, label), element("small", {}, remark));
    made.addEventListener("click", pick);
    return made;
  }

  function draw() {
    const word = typedWord();
    const kind = kindOf(field);
    const columns = columnsFor(field);
    const wanted = (word ?? "").replace('"', "").toLowerCase();
    const rank = ({ name }) => name.toLowerCase().indexOf(wanted);
    const fitting = word === null ? [] : columns.filter((each) => rank(each) >= 0).sort((a, b) => (rank(a) > 0) - (rank(b) > 0));
    const isTypedOut = fitting.length === 1 && fitting[0].name.toLowerCase() === wanted;
    chosen = -1;
    list.replaceChildren();
    field.removeAttribute("aria-activedescendant");
    if (!field.value.trim() && EXAMPLES[kind].length) {
      const standIn = (letter) => {
        const [best, next, otherwise] = STAND_INS[letter];
        const own = columns.filter(({ name }) => !name.startsWith("_"));
        return quoted((own.find(({ type }) => best.test(type)) ?? own.find(({ type }) => next.test(type)))?.name ?? otherwise);
      };
      list.append(element("p", { role: "presentation" }, "Examples"));
      for (const [example, remark] of EXAMPLES[kind]) {
        const text = example.replace(/\b[NTD]\b/g, standIn);
        list.append(option(text, remark, () => insert(text, 0)));
      }
      list.append(element("p", { role: "presentation" }, "Columns"));
    }
    for (const { name, type, example } of isTypedOut ? [] : fitting.slice(0, 200)) {
      const remark = [type?.split(",")[0], example].filter(Boolean).join(" · ");
      list.append(option(name, remark, () => insert(kind === "names" ? name : quoted(name), word.length)));
    }
    list.hidden = false;
    field.ariaExpanded = String(list.childElementCount > 0);
    const box = field.getBoundingClientRect();
    const isAbove = innerHeight - box.bottom < list.offsetHeight + 8 && box.top > innerHeight - box.bottom;
    list.style.left = `${Math.max(8, Math.min(box.left, innerWidth - list.offsetWidth - 8)) + scrollX}px`;
    list.style.top = `${(isAbove ? box.top - list.offsetHeight - 4 : box.bottom + 4) + scrollY}px`;
  }

  function close() {
    list.hidden = true;
    if (field) field.ariaExpanded = "false";
  }

  function choose(step) {
    const options = [...list.querySelectorAll("[role=option]")];
    chosen = (Math.max(chosen, step > 0 ? -1 : 0) + step + options.length) % options.length;
    options.forEach((each, index) => (each.ariaSelected = String(index === chosen)));
    options[chosen].scrollIntoView({ block: "nearest" });
    field.setAttribute("aria-activedescendant", options[chosen].id);
  }

  form.addEventListener("focusin", ({ target }) => {
    if (!kindOf(target)) return;
    field = target;
    field.setAttribute("aria-controls", list.id);
    field.ariaAutoComplete = "list";
    if (isStale) fetchColumns();
    if (!field.value) draw();
  });
  form.addEventListener("focusout", close);
  form.addEventListener("input", ({ target }) => {
    if (target === field) draw();
    if (!kindOf(target) || kindOf(target) === "names") isStale = true;
  });
  form.addEventListener("keydown", (event) => {
    if (event.target !== field) return;
    const isOpen = !list.hidden && list.childElementCount > 0;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    // Tab completes a word that has been begun. Otherwise it goes on to the next field, as ever.
    const index = chosen < 0 && event.key === "Tab" && isOpen && typedWord() && !event.shiftKey ? 0 : chosen;
    if (event.key === "Escape") close();
    else if (step && isOpen) choose(step);
    else if (step > 0 && field.matches("input")) draw();
    else if (isOpen && index >= 0 && ["Enter", "Tab"].includes(event.key)) list.querySelectorAll("[role=option]")[index].click();
    else return;
    event.preventDefault();
  });
  // The field keeps the focus.
  list.addEventListener("pointerdown", (event) => event.preventDefault());
}
