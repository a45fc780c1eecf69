// Above the sample: the counters, Undo, and the buttons that say what the selected lines are.
import { goToNext, mark, troubles } from "./commands.js";
import { counted, figure, icon, make, redraw, worded } from "./elements.js";

const COUNTERS = {
  unmatched: (count, { skips }) => [skips ? "plain" : "warn", `${counted(count, "line")} ${skips ? "skipped" : "not taken"}`],
  cut: (count) => ["bad", counted(count, "cut value")],
  rejected: (count) => ["bad", `${counted(count, "row")} rejected`],
};

export function watchToolbar(designer) {
  const { root, view, edit, history } = designer;
  const [summary, counters, subject, advice, kinds] = [".summary", ".counters", ".subject", ".advice", ".kinds"].map((each) => root.querySelector(each));
  const button = (name) => root.querySelector(`[data-do=${name}]`);

  function drawCounters() {
    const { outline, reading } = view;
    const counts = Object.entries(troubles(view)).map(([kind, lines]) => [kind, lines.length]).filter(([, count]) => count);
    const isClean = !counts.length && reading?.count > 0 && !reading.error && !reading.isStale;
    redraw(counters, [counts, isClean, outline.skips], () => [
      ...counts.map(([kind, count]) => {
        const [tone, words] = COUNTERS[kind](count, outline);
        const onclick = ({ shiftKey }) => goToNext(designer, troubles(view)[kind], shiftKey);
        return make(`button.counter.tone-${tone}`, { onclick, title: "Go to the next (N)", dataset: { key: kind } }, words, icon(root, "chevron"));
      }),
      isClean && make("span.badge.tone-good", {}, icon(root, "check"), outline.has_rules ? "Every line is taken" : "No rejects"),
    ]);
  }

  // What is said beside the buttons: a refusal, a fault of the selected line, or what to do next.
  function adviceNow() {
    const { outline, line, message } = view;
    const cut = outline.cuts[line];
    const rule = view.ruleOf(line);
    if (message) return ["warn", message];
    if (cut) return ["bad", `An edge of ${cut.name} cuts “${cut.word}”. Drag the edge, or tick “May touch its neighbour”.`];
    if (view.reading?.reasons[line]) return ["bad", view.reading.reasons[line]];
    if (!outline.has_rules) return ["plain", "Drag over characters to make a column."];
    if (line === null && !outline.rules.some(({ kind }) => kind === "row")) return ["plain", "Click a line that should become a row, and press Row."];
    if (line === null) return ["plain", "Click a line to say what it is, or drag over a value."];
    if (view.takerOf(line).kind === "unmatched" && !outline.skips) return ["plain", "No rule takes this line, so it would be rejected."];
    return ["plain", rule ? `This rule takes ${counted(rule.count, "line")}.` : ""];
  }

  function drawSelection() {
    const [first, end] = view.lines ?? [];
    const { numbers, pages } = view.text;
    const page = pages.length > 1 ? `, page ${figure(view.pageOf(first))}` : "";
    const lines = end - first > 1 ? `Lines ${figure(numbers[first])}–${figure(numbers[end - 1])}` : view.lines && `Line ${figure(numbers[first])}`;
    subject.textContent = lines ? lines + page : "No line selected";
    kinds.hidden = !view.outline.has_rules;
    for (const each of kinds.children) {
      const { kind } = each.dataset;
      each.disabled = !view.lines || (kind === "none" && !view.ruleOf(first));
      if (kind !== "none") each.ariaPressed = String(view.takerOf(first).kind === kind);
    }
    const [tone, words] = adviceNow();
    advice.className = `advice toned tone-${tone}`;
    redraw(advice, words, () => worded(words));
  }

  view.onDraw(() => {
    const { file, lines, pages, is_whole: isWhole } = view.text;
    const size = [pages.length > 1 && counted(pages.length, "page"), counted(lines.length, "line")].filter(Boolean).join(", ");
    redraw(summary, [file, size], () => file && [make("strong", {}, file), make("span.muted", {}, isWhole ? size : `its first ${size}`)]);
    button("undo").disabled = !history.canUndo;
    button("redo").disabled = !history.canRedo;
    button("clear").disabled = !view.outline.rules.length;
    drawCounters();
    drawSelection();
  });

  const toggle = (name, element, className) => (button(name).ariaPressed = String(element.classList.toggle(className)));
  const actions = {
    undo: () => history.undo(),
    redo: () => history.redo(),
    clear: () => edit({ do: "clear" }),
    help: () => toggle("help", root, "with-help"),
    enlarge: () => toggle("enlarge", root, "enlarged"),
    settings: () => toggle("settings", root.closest("form"), "with-settings"),
  };
  root.addEventListener("click", ({ target }) => {
    const { do: action, kind } = target.closest("[data-do], [data-kind]")?.dataset ?? {};
    if (action) actions[action]();
    else if (kind) mark(designer, kind);
  });
}
