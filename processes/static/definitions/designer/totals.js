// The checks that total lines allow, and whether the sample passes them.
import { icon, make, redraw } from "./elements.js";

function reasonForNone({ totals, text }) {
  if (!totals || totals.isStale) return "Adding up…";
  if (totals.error) return "Totals are added up once there are rows.";
  if (!text.is_whole) return "Totals can be added up only in a sample that is shown whole. Use a shorter one.";
  return "No figure of a total line adds up the rows above it. See that each row is taken, and that the figure is a column.";
}

export function watchTotals({ root, view, edit }) {
  const section = root.querySelector(".balances");
  const [list, note] = ["ul", "p"].map((selector) => section.querySelector(selector));

  function entry({ check, words, is_made: isMade, passed, message }, { may_check: mayCheck }) {
    // Every second part is a column's name.
    const sentence = make("span", {}, words.map((part, index) => (index % 2 ? make("strong", {}, part) : part)));
    const change = (action) => () => edit({ do: action, check });
    const verdict = make(`span.badge.tone-${passed ? "good" : "bad"}`, {}, icon(root, passed ? "check" : "cross"), passed ? (isMade ? "Checked: balances" : "Balances") : "Does not balance");
    const button = isMade
      ? make("button.quiet.small", { onclick: change("remove_check"), dataset: { key: words.join() } }, "Remove")
      : make("button.small.primary", { onclick: change("add_check"), dataset: { key: words.join() } }, "Make it a check");
    return make("li", {}, sentence, make("div.row", {}, verdict, mayCheck && button), !passed && make("small.muted", {}, message));
  }

  view.onDraw(() => {
    const { totals, outline } = view;
    const hasTotals = outline.rules.some(({ kind }) => kind === "total");
    section.hidden = !hasTotals && !totals?.checks.length;
    section.ariaBusy = String(!totals || Boolean(totals.isStale));
    const nothing = reasonForNone(view);
    redraw(list, [totals?.checks, totals?.may_check, nothing], () => (totals?.checks.length ? totals.checks.map((each) => entry(each, totals)) : make("li.muted", {}, nothing)));
    note.textContent = totals?.checks.length ? totals.note : "";
  });
}
