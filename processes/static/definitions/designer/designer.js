// The designer of reports and fixed-width text. The form holds the layout: the server applies each edit to what the
// form sends, answers with new controls for it, and says what the real reader then makes of each line.
import { applyConditions } from "../conditions.js";
import { replaceSettings } from "../proposal.js";
import { patiently } from "../requests.js";
import { watchColumn } from "./column.js";
import { worded } from "./elements.js";
import { History } from "./history.js";
import { watchKeyboard } from "./keyboard.js";
import { watchPointer } from "./pointer.js";
import { watchRows } from "./rows.js";
import { watchRuler } from "./ruler.js";
import { watchRules } from "./rules.js";
import { Sheet } from "./sheet.js";
import { watchToolbar } from "./toolbar.js";
import { watchTotals } from "./totals.js";
import { View } from "./view.js";

const NO_ANSWER = "The server gave no answer, so nothing was changed. You may have to log in again.";

// Gives the function that reads the form and the sample anew. `onDraw` hears of each change on the page.
export function startDesigner(form, root, settings, onDraw) {
  const view = new View();
  const sheet = new Sheet(root, view);
  const failure = root.querySelector(".failure");
  // Edits go one at a time, since each starts from the form as the last has left it.
  let queue = Promise.resolve();
  let waiting = 0;
  // Goes up with each layout, so that a late answer about an earlier one is dropped.
  let turn = 0;

  function post(question, body = new FormData()) {
    for (const name of ["csrfmiddlewaretoken", "_sample", "_row", "_prefix", "_design"]) body.set(name, form.elements[name]?.value ?? "");
    body.set("_question", JSON.stringify(question));
    return fetch(root.dataset.url, { method: "POST", body }).then((response) => response.json()).catch(() => ({ error: NO_ANSWER }));
  }

  async function ask(question) {
    const asked = turn;
    const answer = await post({ ...question, layout: history.state.layout });
    return asked === turn ? answer : null;
  }

  async function read(where) {
    const answer = await ask({ want: "rows", ...where });
    if (!answer) return;
    const reading = { columns: [], rows: [], count: 0, start: 0, reasons: {}, ...answer, rejected: new Set(answer.rejected), turn: Math.random() };
    view.update({ reading });
    return true;
  }

  // Checks take the longest, so they wait for a pause.
  const addUpSoon = patiently(async () => {
    if (waiting || view.reading?.isStale) return;
    const hasTotals = view.outline.rules.some(({ kind }) => kind === "total") || history.state.design.checks.length;
    const totals = hasTotals ? await ask({ want: "totals" }) : { checks: [] };
    if (totals) view.update({ totals: { checks: [], ...totals } });
  }, 400);

  async function readOn() {
    if (history.state && (await read({ line: sheet.top }))) addUpSoon();
  }

  function fail(error) {
    failure.hidden = !error;
    failure.replaceChildren(...worded(error ?? ""));
    root.classList.toggle("failing", Boolean(error));
    onDraw();
  }

  async function send(edit, onAccepted) {
    const body = new FormData(form);
    const answer = await post({ want: "outline", edit, digest: view.text.digest }, body);
    // A name was typed over meanwhile, and this answer would make the projects miss that.
    if (body.get("_design") !== form.elements._design.value) return send(edit, onAccepted);
    if (answer.text) {
      const pageAt = new Map(answer.text.pages.map((line, index) => [line, index + 1]));
      view.update({ text: { ...answer.text, pageAt }, outline: new View().outline, reading: null, totals: null, line: null, column: null, places: [] });
    }
    if (answer.error) {
      if (edit) view.update({ message: answer.error, dragged: null, mark: null, refusals: view.refusals + 1 });
      else (turn += 1), fail(answer.error);
      return false;
    }
    turn += 1;
    form.elements._design.value = JSON.stringify(answer.design);
    if (edit) {
      // From here on the layout is the person's own, and nothing is proposed again.
      form.elements._proposal.value = "";
      // Its notes are dimmed and not removed, so that the sample stays where it is.
      form.querySelector("[data-notes]").classList.add("stale");
      replaceSettings(settings, answer.settings);
      applyConditions(form);
      form.elements._design.dispatchEvent(new Event("input", { bubbles: true }));
    }
    onAccepted?.();
    history.record(answer);
    fail(null);
    const { outline } = answer;
    outline.cutLines = Object.keys(outline.cuts).map(Number);
    outline.unmatched = outline.labels.flatMap((label, line) => (outline.takers[label].kind === "unmatched" ? line : []));
    const stale = (answered) => answered && { ...answered, isStale: true };
    const selection = edit ? { column: answer.column ?? view.column, dragged: null, mark: null, message: answer.note ?? "", places: [] } : {};
    view.update({ outline, reading: stale(view.reading), totals: stale(view.totals), ...selection });
    return true;
  }

  function inTurn(task) {
    waiting += 1;
    root.ariaBusy = "true";
    queue = queue.then(task).catch(reportError).then((isDone) => {
      waiting -= 1;
      root.ariaBusy = String(waiting > 0);
      if (!waiting && failure.hidden && (!view.totals || view.totals.isStale)) readOn();
      return isDone;
    });
    return queue;
  }

  const edit = (change) => inTurn(() => send(change));
  const history = new History((pick) =>
    inTurn(() => {
      const [state, onAccepted] = pick() ?? [];
      return state && send({ do: "restore", ...state }, onAccepted);
    }),
  );
  const designer = { root, view, sheet, history, edit, read, ask };
  for (const watch of [watchRuler, watchToolbar, watchRules, watchColumn, watchRows, watchTotals, watchPointer, watchKeyboard]) watch(designer);
  view.onDraw(onDraw);
  view.update();

  // The designer's own controls are no settings of the form.
  for (const type of ["input", "change"]) root.addEventListener(type, (event) => event.stopPropagation());
  // Whoever types a name and saves at once still gets that name.
  form.addEventListener("submit", (event) => {
    if (!waiting) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    queue.then(() => setTimeout(() => form.requestSubmit(event.submitter)));
  }, true);

  return () => inTurn(() => send(null));
}
