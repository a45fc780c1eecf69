// All that the pointer does on the sample, by keys.
import { goToNext, makeColumn, mark, troubles, wordAt } from "./commands.js";
import { startNaming } from "./ruler.js";

const KINDS = { r: "row", w: "wrapped", h: "heading", t: "total", i: "ignored", x: "none" };

export function watchKeyboard(designer) {
  const { root, view, sheet, edit, history } = designer;

  function toLine(line, { shiftKey }) {
    line = view.line === null ? sheet.top : line;
    view.select(line, shiftKey && view.line !== null ? { anchor: view.anchor } : {});
    sheet.show(view.line);
  }

  function toCharacter(caret, { shiftKey }) {
    const line = view.line ?? sheet.top;
    caret = Math.max(0, Math.min(caret, view.text.width + 2));
    view.select(line, { caret, mark: shiftKey ? (view.mark ?? view.caret) : null, column: shiftKey ? null : view.columnAt(line, caret) });
    sheet.show(line, caret);
  }

  function step(direction, event) {
    const { column } = view;
    const shown = view.columnsOn(view.line).find((each) => view.isChosen(each));
    const edge = event.shiftKey ? "start" : "end";
    if (event.altKey) return shown && edit({ do: "nudge", rule: column.rule, name: column.name, edge, by: direction });
    if (!event.ctrlKey && !event.metaKey) return toCharacter(view.caret + direction, event);
    const cells = [" ", ...(view.text.lines[view.line] ?? ""), " "].map((each) => /\s/.test(each));
    const edges = cells.slice(1).flatMap((isBlank, offset) => (isBlank === cells[offset] ? [] : offset));
    toCharacter((direction > 0 ? edges.find((each) => each > view.caret) : edges.findLast((each) => each < view.caret)) ?? view.caret, event);
  }

  function enter() {
    const characters = view.characters ?? (!view.column && wordAt(view));
    if (characters) makeColumn(designer, characters);
    else startNaming(designer);
  }

  const remove = () => view.column && edit({ do: "remove_column", rule: view.column.rule, name: view.column.name });
  const keys = {
    ArrowUp: (event) => toLine(view.line - 1, event),
    ArrowDown: (event) => toLine(view.line + 1, event),
    PageUp: (event) => toLine(view.line - sheet.height, event),
    PageDown: (event) => toLine(view.line + sheet.height, event),
    Home: (event) => (event.ctrlKey ? toLine(0, event) : toCharacter(0, event)),
    End: (event) => (event.ctrlKey ? toLine(Infinity, event) : toCharacter([...(view.text.lines[view.line] ?? "")].length, event)),
    ArrowLeft: (event) => step(-1, event),
    ArrowRight: (event) => step(1, event),
    Enter: enter,
    Delete: remove,
    Backspace: remove,
    Escape: () => view.update({ line: null, anchor: null, mark: null, column: null, places: [], message: "" }),
  };

  sheet.scroller.addEventListener("keydown", (event) => {
    if (event.target !== sheet.scroller) return;
    const letter = event.ctrlKey || event.metaKey || event.altKey ? "" : event.key.toLowerCase();
    if (keys[event.key]) keys[event.key](event);
    else if (KINDS[letter] && view.outline.has_rules) mark(designer, KINDS[letter]);
    else if (letter === "n") goToNext(designer, Object.values(troubles(view)).flat(), event.shiftKey);
    else return;
    event.preventDefault();
  });

  root.addEventListener("keydown", (event) => {
    const { target, shiftKey } = event;
    const letter = event.ctrlKey || event.metaKey ? event.key.toLowerCase() : "";
    // Enter in a box would save the page.
    if (event.key === "Enter" && target.matches("input")) event.preventDefault();
    if (!["z", "y"].includes(letter) || (target.type === "text" && target.value !== target.defaultValue)) return;
    event.preventDefault();
    if (letter === "y" || shiftKey) history.redo();
    else history.undo();
  });
}
