// Clicks and drags on the sample: they select lines, make columns and move their edges.
import { makeColumn, wordAt } from "./commands.js";

const LEAST_DRAG_PIXELS = 4;

export function watchPointer(designer) {
  const { view, sheet, edit } = designer;
  const { scroller } = sheet;

  // Follows the pointer until it is let go. Escape, or a touch that turns into scrolling, calls the drag off.
  function follow(down, onMove, onEnd) {
    const listening = new AbortController();
    const listen = (type, listener) => addEventListener(type, listener, { signal: listening.signal, capture: true });
    const callOff = () => (listening.abort(), view.update({ mark: null, dragged: null }));
    let hasMoved = false;
    listen("pointermove", (event) => {
      hasMoved ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) >= LEAST_DRAG_PIXELS;
      if (hasMoved) onMove(event);
    });
    listen("pointerup", () => (listening.abort(), hasMoved && onEnd()));
    listen("pointercancel", callOff);
    listen("keydown", (event) => event.key === "Escape" && (event.stopPropagation(), callOff()));
  }

  function dragEdge(down, { edge, name }) {
    const line = view.model;
    const column = view.columnsOn(line).find((each) => each.name === name);
    view.update({ column });
    const move = (event) => {
      const offset = Math.round(sheet.offsetAt(event));
      view.update({ dragged: { [edge]: edge === "start" ? Math.min(offset, column.end - 1) : Math.max(offset, column.start + 1) } });
    };
    follow(down, move, () => edit({ do: "move", rule: column.rule, name, ...view.dragged }));
  }

  function dragOverText(down) {
    const line = sheet.lineAt(down);
    const offset = sheet.offsetAt(down);
    const isOnGutter = Boolean(down.target.closest(".gutter"));
    if (down.shiftKey && view.line !== null) return view.select(line, { anchor: view.anchor });
    view.select(line, isOnGutter ? {} : { caret: Math.floor(offset), column: view.columnAt(line, offset) });
    const move = (event) => {
      const isDownwards = Math.abs(event.clientY - down.clientY) > Math.abs(event.clientX - down.clientX);
      if (isOnGutter || (isDownwards && sheet.lineAt(event) !== line)) return view.select(sheet.lineAt(event), { anchor: line });
      view.select(line, { mark: Math.round(offset), caret: Math.round(sheet.offsetAt(event)) });
      sheet.showCharacters(view.caret, view.caret);
    };
    follow(down, move, () => view.characters && makeColumn(designer, view.characters));
  }

  // Lines are drawn anew between two clicks, so the browser would see no double click on them.
  let last = {};
  scroller.addEventListener("pointerdown", (down) => {
    const edge = down.target.closest(".edge");
    if (down.button || !(edge || down.target.closest(".printed"))) return;
    down.preventDefault();
    scroller.focus({ preventScroll: true });
    const isSecond = down.timeStamp - last.timeStamp < 400 && Math.hypot(down.clientX - last.clientX, down.clientY - last.clientY) < LEAST_DRAG_PIXELS;
    last = isSecond ? {} : down;
    const word = isSecond && !view.column && !down.target.closest(".gutter") && wordAt(view);
    if (edge) dragEdge(down, edge.dataset);
    else if (word) makeColumn(designer, word);
    else dragOverText(down);
  });
}
