// The checks that total lines allow, and whether the sample passes them.
import { counted, icon, make, redraw } from "./elements.js";

function reasonForNone({ totals, text }) {
  if (!totals || totals.isStale) return "Adding up…";
  if (totals.error) return "Totals are added up once there are rows.";
  if (!text.is_whole) return "Totals can be added up only in a sample that is shown whole. Use a shorter one.";
  return "No figure of a total line adds up the rows above it. See that each row is taken, and that the figure is a column.";
}

export function watchTotals({ root, view, edit }) {
  const section = root.querySelector(".balances");
  const [list, note, status] = ["ul", "p", ".verdict-of-checks"].map((selector) => section.querySelector(selector));

  function entry({ check, words, is_made: isMade, passed, message }, { may_check: mayCheck }) {
    // Every second part is a column's name.
    const sentence = make("span", {}, words.map((part, index) => (index % 2 ? make("strong", {}, part) : part)));
    const change = (action) => () => edit({ do: action, check });
    const key = words.join();
    const tick = make(`span.toned.tone-${passed ? "good" : "bad"}`, {}, icon(root, passed ? "check" : "cross"));
    const title = "Remove the check";
    const remove = make("button.quiet.small.square", { title, ariaLabel: title, onclick: change("remove_check"), dataset: { key } }, icon(root, "cross"));
    const add = make("button.small.primary", { onclick: change("add_check"), dataset: { key } }, "Make it a check");
    const fault = !passed && make("small.toned.tone-bad", {}, message);
    return make("li", {}, tick, sentence, mayCheck && (isMade ? remove : add), fault);
  }

  function verdict(checks) {
    const made = checks.filter(({ is_made: isMade }) => isMade);
    const failed = made.filter(({ passed }) => !passed).length;
    if (failed) return make("span.badge.tone-bad", {}, `${counted(failed, "check")} ${failed === 1 ? "fails" : "fail"}`);
    return made.length && make("span.badge.tone-good", {}, `${counted(made.length, "check")} ${made.length === 1 ? "balances" : "balance"}`);
  }

  view.onDraw(() => {
    const { totals, outline } = view;
    const hasTotals = outline.rules.some(({ kind }) => kind === "total");
    section.hidden = !hasTotals && !totals?.checks.length;
    section.ariaBusy = String(!totals || Boolean(totals.isStale));
    const nothing = reasonForNone(view);
    redraw(list, [totals?.checks, totals?.may_check, nothing], () => (totals?.checks.length ? totals.checks.map((each) => entry(each, totals)) : make("li.muted.none", {}, nothing)));
    redraw(status, totals?.checks ?? [], () => verdict(totals?.checks ?? []));
    note.textContent = totals?.checks.length ? totals.note : "";
  });
}
