// The sample as it was printed. Only the lines in view are drawn.
import { make, over } from "./elements.js";

const LINE_HEIGHT = 20;
const SPARE_LINES = 12;
const TAGS = { ignored: "Ignored", unmatched: "Not taken", skipped: "Skipped", outside: "Outside", section: "Section" };
const ONE_CELL_WIDE = /^[ -~\u00a1-\u00ac\u00ae-\u017f]*$/;

// Each character gets one cell, as it has one offset, however wide its glyph is.
export function cellsOf(text) {
  if (ONE_CELL_WIDE.test(text)) return text;
  return [...text].map((each) => (ONE_CELL_WIDE.test(each) ? each : make("span.glyph", {}, /\s/.test(each) ? " " : /\p{C}/u.test(each) ? "·" : each)));
}

export class Sheet {
  constructor(root, view) {
    this.view = view;
    this.scroller = root.querySelector(".sheet");
    this.body = root.querySelector(".sheet-lines");
    this.head = root.querySelector(".sheet-head");
    this.foot = root.querySelector(".sheet-foot");
    view.onDraw(() => this.draw());
    this.scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.scroller);
  }

  get top() {
    return Math.floor(this.scroller.scrollTop / LINE_HEIGHT);
  }

  get height() {
    return Math.floor((this.scroller.clientHeight - this.head.offsetHeight - this.foot.offsetHeight) / LINE_HEIGHT);
  }

  // Where the first character starts in the window, and how wide each is.
  get #grid() {
    const { left, width } = this.head.querySelector(".ruler > span").getBoundingClientRect();
    return { left, pitch: width / 10 };
  }

  lineAt({ clientY }) {
    return Math.floor((clientY - this.body.getBoundingClientRect().top) / LINE_HEIGHT);
  }

  offsetAt({ clientX }) {
    const { left, pitch } = this.#grid;
    return Math.max(0, (clientX - left) / pitch);
  }

  // Scrolls a line into view: one that is far off to the middle, and a near one just as far as it takes.
  show(line, start = null, end = start) {
    const { scroller, top, height } = this;
    if (line < top - 1 || line > top + height + 1) scroller.scrollTop = (line - Math.floor(height / 2)) * LINE_HEIGHT;
    else if (line <= top) scroller.scrollTop = line * LINE_HEIGHT;
    else if (line >= top + height) scroller.scrollTop = (line - height + 1) * LINE_HEIGHT;
    if (start !== null) this.showCharacters(start, end);
    this.draw();
  }

  showCharacters(start, end) {
    const { scroller } = this;
    const { pitch } = this.#grid;
    const room = scroller.clientWidth - this.head.querySelector(".gutter").offsetWidth;
    scroller.scrollLeft = Math.min(Math.max(scroller.scrollLeft, (end + 3) * pitch - room), Math.max(start - 2, 0) * pitch);
  }

  draw() {
    const { view, top } = this;
    const { lines, width } = view.text;
    this.scroller.style.setProperty("--characters", width + 4);
    this.body.style.height = `${lines.length * LINE_HEIGHT}px`;
    const first = Math.max(top - SPARE_LINES, 0);
    const count = Math.min(lines.length, top + this.height + 2 * SPARE_LINES) - first;
    this.body.replaceChildren(...Array.from({ length: count }, (_, index) => this.#line(first + index)));
  }

  #line(index) {
    const { view } = this;
    const { kind, part } = view.takerOf(index);
    const rule = view.ruleOf(index);
    const [first, end] = view.lines ?? [];
    const cut = view.outline.cuts[index];
    const isRejected = view.reading?.rejected.has(index);
    const tag = TAGS[kind] ?? (rule ? (part ? `… line ${part + 1}` : rule.title) : "");
    const line = make(
      `div.printed.is-${kind}`,
      { style: `top: ${index * LINE_HEIGHT}px`, dataset: { line: index } },
      make("span.gutter", {}, make("b", {}, String(view.text.numbers[index])), make("i", {}, cut ? "Cut" : isRejected ? "Rejected" : tag)),
      make("span.characters", {}, this.#boxes(index, cut), make("span.text", {}, cellsOf(view.text.lines[index]))),
    );
    const page = view.text.pageAt?.get(index);
    if (page > 1) line.dataset.page = `Page ${page}`;
    line.classList.toggle("selected", first <= index && index < end);
    line.classList.toggle("faulty", Boolean(cut || isRejected));
    return line;
  }

  #boxes(index, cut) {
    const { view } = this;
    const isCurrent = index === view.line;
    const boxes = view.columnsOn(index).map((column) => {
      const isChosen = view.isChosen(column);
      return make(`span.band.${isChosen ? "chosen" : ""}`, { style: over(column.start, column.end) }, isChosen && isCurrent && edgesOf(column));
    });
    if (cut) boxes.push(make("span.cut", { style: over(cut.start, cut.end) }));
    for (const [line, start, end] of view.places) if (line === index) boxes.push(make("span.place", { style: over(start, end) }));
    if (isCurrent && view.characters) boxes.push(make("span.range", { style: over(...view.characters) }));
    if (isCurrent) boxes.push(make("span.caret", { style: over(view.caret, view.caret) }));
    return boxes;
  }
}

export const edgesOf = ({ name }) => ["start", "end"].map((edge) => make(`span.edge.${edge}`, { dataset: { edge, name } }));
