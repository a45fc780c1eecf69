// Rows are sent in the order in which they stand, so adding, moving and removing them is all there is to do.
import { useOwnZone } from "./schedules.js";

function add(rows) {
  const list = rows.querySelector("[data-rows]");
  const taken = new Set([...list.children].map((row) => row.querySelector("input").value));
  let number = 1;
  while (taken.has(`n${number}`)) number += 1;
  const blank = rows.querySelector(":scope > template").innerHTML;
  list.insertAdjacentHTML("beforeend", blank.replaceAll(rows.dataset.placeholder, `n${number}`));
  useOwnZone(list.lastElementChild.querySelector("[name$=-timezone]"));
  return list.lastElementChild.querySelector("input:not([type=hidden]), select, textarea");
}

function move(row, button) {
  if (button.dataset.move === "1") row.nextElementSibling?.after(row);
  else row.previousElementSibling?.before(row);
  return button;
}

function remove(row) {
  const rows = row.closest(".rows");
  row.dispatchEvent(new Event("removing", { bubbles: true }));
  row.remove();
  return rows.querySelector(":scope > button");
}

export function watchRows(form) {
  form.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-add], [data-move], [data-remove], [data-more]");
    if (!button) return;
    const { dataset } = button;
    const row = button.closest("[data-row]");
    if ("more" in dataset) {
      const more = row.querySelector(".more");
      more.hidden = !more.hidden;
      button.ariaExpanded = String(!more.hidden);
      return;
    }
    if ("remove" in dataset && row.dataset.ask && !confirm(row.dataset.ask)) return;
    const next = "add" in dataset ? add(button.closest(".rows")) : "move" in dataset ? move(row, button) : remove(row);
    form.dispatchEvent(new Event("input"));
    next?.focus();
  });
}
