// The list of the layout's rules, each of which leads to its lines.
import { goToNext, mark } from "./commands.js";
import { counted, icon, make, redraw } from "./elements.js";

const OPTIONS = { also_detail: "The line is a row too", carry_up: "Put its values in the rows above" };

export function watchRules(designer) {
  const { root, view, edit } = designer;
  const list = root.querySelector(".rules");
  const linesOf = ({ id }) => view.outline.labels.flatMap((_, line) => (view.takerOf(line).rule === id && !view.takerOf(line).part ? line : []));
  const tool = (name, title, key, onclick) => make("button.quiet.small.square", { title, ariaLabel: title, onclick, dataset: { key } }, icon(root, name));

  function option(rule, [key, checked]) {
    const onchange = ({ target }) => edit({ do: "set_option", rule: rule.id, key, value: target.checked });
    return make("label.flag", {}, make("input", { type: "checkbox", checked, onchange, dataset: { key } }), OPTIONS[key]);
  }

  function entry(rule, current) {
    const { id, kind, title } = rule;
    const lead = make(
      "button.lead",
      { title: "Go to its next line", onclick: () => goToNext(designer, linesOf(rule)), dataset: { key: id } },
      make("strong", {}, title),
      make("span.muted", {}, counted(rule.count, "line")),
      make("span.mono", {}, rule.sample),
    );
    const canTake = view.line !== null && id !== current && kind !== "section";
    return make(
      `li.is-${kind}.${id === current ? "current" : ""}`,
      {},
      lead,
      canTake && tool("plus", `Let ${title} take the selected line too`, `add ${id}`, () => mark(designer, kind, id)),
      tool("cross", `Remove ${title}`, `remove ${id}`, () => edit({ do: "remove_rule", rule: id })),
      id === current && Object.entries(rule.options).map((each) => option(rule, each)),
    );
  }

  view.onDraw(() => {
    const { rules, has_rules: hasRules } = view.outline;
    const current = view.ruleOf(view.line)?.id;
    list.parentElement.hidden = !hasRules;
    redraw(list, [rules, current, view.line === null, view.refusals], () => (rules.length ? rules.map((rule) => entry(rule, current)) : make("li.muted.none", {}, "None yet.")));
  });
}
