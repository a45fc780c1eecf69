// Has the server fit a layout's other settings to a change: it proposes again, or puts an added field in its place.
import { applyConditions } from "./conditions.js";
import { controlOf, fieldsIn, isAdded, isField } from "./fields.js";
import { patiently } from "./requests.js";

const nameOf = (field) => controlOf(field, "name").value;
const controlsIn = (element) => [...element.querySelectorAll("input, select, textarea, button")];

// Gives the function that finds a control again after rows have been numbered anew. Only fields may have moved.
function trail(settings, control) {
  const row = control.closest("[data-row]");
  const name = isField(row) && nameOf(row);
  const around = isField(row) ? row : control.closest(".rows:not(.rows *)");
  if (!around) return () => document.getElementById(control.id);
  const place = controlsIn(around).indexOf(control);
  return () => {
    const twin = name ? fieldsIn(settings).find((field) => nameOf(field) === name) : document.getElementById(around.id);
    return twin && controlsIn(twin)[place];
  };
}

// Replaces the controls, and leaves what is unfolded and the cursor as they were.
export function replaceSettings(settings, html) {
  const active = document.activeElement;
  const findActive = settings.contains(active) ? trail(settings, active) : () => null;
  const findUnfolded = [...settings.querySelectorAll("[data-more][aria-expanded=true]")].map((button) => trail(settings, button));
  const folds = () => [...settings.querySelectorAll("details:not([data-row] *)")];
  const wereOpen = folds().map((fold) => fold.open);
  const { top } = active.getBoundingClientRect();

  settings.innerHTML = html;

  folds().forEach((fold, index) => (fold.open ||= wereOpen[index]));
  for (const button of findUnfolded.map((find) => find())) if (button?.matches("[data-more]")) button.click();
  const twin = findActive();
  if (!twin) return;
  for (let fold = twin.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  twin.focus({ preventScroll: true });
  scrollBy(0, twin.getBoundingClientRect().top - top);
  if (active.selectionStart == null || twin.name.split("-").at(-1) !== active.name.split("-").at(-1)) return;
  // The server would have trimmed a space or a line end that more is about to follow.
  twin.value = active.value;
  twin.setSelectionRange(active.selectionStart, active.selectionEnd);
}

export function watchProposal(form, card, settings, onChange) {
  const { _proposal: carried, _sample: sample } = form.elements;
  const addedRows = () => fieldsIn(settings).filter(isAdded);
  let edits = 0;
  // A change has not been answered yet, or the settings were not valid then.
  let isDue = false;
  let asking;

  async function askOnce() {
    if (!isDue || !sample.value || !(carried.value || addedRows().length)) return;
    const turn = edits;
    const answer = await fetch(card.dataset.propose, { method: "POST", body: new FormData(form) })
      .then((response) => response.json())
      .catch(() => ({}));
    if (turn !== edits || !("carried" in answer)) return;
    isDue = false;
    carried.value = answer.carried;
    form.querySelector("[data-notes]").innerHTML = answer.notes;
    if (answer.settings) replaceSettings(settings, answer.settings);
    applyConditions(form);
    if (answer.settings || answer.notes) onChange();
  }

  const fit = () => (asking = Promise.resolve(asking).then(askOnce));
  const fitSoon = patiently(() => {
    // Half a name may be that of another column.
    const isNaming = addedRows().some((row) => document.activeElement === controlOf(row, "name"));
    return isNaming || fit();
  }, 300);

  form.addEventListener("input", ({ target }) => {
    if (target !== form && !settings.contains(target)) return;
    const row = target.closest("[data-row]");
    edits += 1;
    isDue ||= !isField(row) || isAdded(row);
    fitSoon();
  });
  settings.addEventListener("focusout", ({ target, relatedTarget }) => {
    const row = target.closest("[data-row]");
    if (isAdded(row) && !row.contains(relatedTarget)) fitSoon();
  });

  // Whoever saves at once still gets the settings that the change leads to.
  let hasWaited = false;
  form.addEventListener("submit", async (event) => {
    if (hasWaited || !isDue || event.submitter?.name === "_propose") return;
    event.preventDefault();
    await fit();
    hasWaited = true;
    // A form cannot be sent again while its first sending is still being dispatched.
    setTimeout(() => form.requestSubmit(event.submitter));
  });
}
