// What the designer shows: the sample, what the server says of it, and what is selected. Lines go by their index.
export class View {
  text = { lines: [], numbers: [], pages: [], width: 0 };
  // The rules, and for each line the one that takes it.
  outline = { rules: [], takers: [], labels: [], cuts: {}, fields: {} };
  // A block of rows, and the lines of the rejects.
  reading = null;
  totals = null;
  // The selected lines reach from `anchor` to `line`, and the selected characters from `mark` to `caret`.
  line = null;
  anchor = null;
  caret = 0;
  mark = null;
  column = null;
  // The place that a column has while its edge is being dragged.
  dragged = null;
  // The places of the cell that was clicked, each as line, start and end.
  places = [];
  message = "";
  // Goes up when an edit is refused, so that boxes show their old values again.
  refusals = 0;
  #drawers = [];

  onDraw(draw) {
    this.#drawers.push(draw);
  }

  update(changes = {}) {
    Object.assign(this, changes);
    for (const draw of this.#drawers) draw();
  }

  select(line, changes = {}) {
    line = Math.max(0, Math.min(line, this.text.lines.length - 1));
    this.update({ line, anchor: line, mark: null, column: null, places: [], message: "", ...changes });
  }

  takerOf(line) {
    return this.outline.takers[this.outline.labels[line]] ?? { kind: "unread" };
  }

  ruleOf(line) {
    return this.outline.rules.find((rule) => rule.id === this.takerOf(line).rule);
  }

  // The columns on a line. One with no width reaches past the longest line.
  columnsOn(line) {
    const columns = this.ruleOf(line)?.parts[this.takerOf(line).part]?.columns ?? [];
    return columns.map((column) => {
      const end = column.end ?? Math.max(this.text.width, column.start) + 2;
      return { ...column, end, ...(this.isChosen(column) && this.dragged) };
    });
  }

  columnAt(line, offset) {
    return this.columnsOn(line).find(({ start, end }) => start <= offset && offset < end) ?? null;
  }

  isChosen({ rule, name }) {
    return this.column?.rule === rule && this.column.name === name;
  }

  // The line whose columns stand under the ruler.
  get model() {
    return this.line ?? this.outline.rules.find((rule) => rule.kind === "row")?.first ?? null;
  }

  get lines() {
    return this.line === null ? null : [Math.min(this.line, this.anchor), Math.max(this.line, this.anchor) + 1];
  }

  get characters() {
    return this.mark === null || this.mark === this.caret ? null : [Math.min(this.mark, this.caret), Math.max(this.mark, this.caret)];
  }

  pageOf(line) {
    return this.text.pages.findLastIndex((first) => first <= line) + 1;
  }
}
