// What both a button and a key can do.
import { startNaming } from "./ruler.js";

// Says what the selected lines are. `rule` names the rule that is to take them, where that is not left to the server.
export async function mark(designer, kind, rule = null) {
  const { view, edit, sheet } = designer;
  const { lines, characters, line } = view;
  if (!lines) return;
  sheet.scroller.focus({ preventScroll: true });
  view.update({ column: null });
  if ((await edit({ do: "mark", kind, rule, lines, characters })) && characters && view.line === line) startNaming(designer);
}

export async function makeColumn(designer, [start, end]) {
  const { view, edit } = designer;
  const { line } = view;
  view.update({ mark: start, caret: end });
  if (!view.ruleOf(line)?.takes_columns && view.outline.has_rules) {
    return view.update({ message: "Now say what this line is, and the selected characters become a column." });
  }
  if ((await edit({ do: "add", line, start, end })) && view.line === line) startNaming(designer);
}

// The start and the end of the words around the caret that single spaces join.
export function wordAt(view) {
  const cells = [...(view.text.lines[view.line] ?? "")].map((each) => (/\s/.test(each) ? " " : "x")).join("");
  const found = [...cells.matchAll(/x+( x+)*/g)].find((word) => word.index <= view.caret && view.caret < word.index + word[0].length);
  return found && [found.index, found.index + found[0].length];
}

// The lines that need a look, by what is the matter with them.
export function troubles({ outline, reading }) {
  return { unmatched: outline.unmatched ?? [], cut: outline.cutLines ?? [], rejected: [...(reading?.rejected ?? [])] };
}

// Selects the next of these lines, going round at the end.
export function goToNext({ view, sheet }, lines, isBackwards = false) {
  if (!lines.length) return;
  const sorted = lines.toSorted((one, other) => one - other);
  const line = isBackwards ? (sorted.findLast((each) => each < view.line) ?? sorted.at(-1)) : (sorted.find((each) => each > (view.line ?? -1)) ?? sorted[0]);
  const cut = view.outline.cuts[line];
  view.select(line, { column: cut ? view.columnsOn(line).find(({ name }) => name === cut.name) ?? null : null });
  sheet.show(line, cut?.start, cut?.end);
  sheet.scroller.focus({ preventScroll: true });
  sheet.scroller.scrollIntoView({ block: "nearest" });
}
