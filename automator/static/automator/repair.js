// The grid of rejects. Each change goes to the server, which tries it on the whole file, and live.js draws the answer.
"use strict";
{
  const region = document.querySelector("[data-live]");
  // Changes are sent in turn. What is typed in a field stays until the server has had it.
  let saving = Promise.resolve();
  let unsaved = 0;
  const unsent = new Set();

  const redraw = () => new Promise((done) => region.dispatchEvent(new CustomEvent("refresh", { detail: done })));

  function send(grid, fields, source) {
    const body = new URLSearchParams(fields);
    body.set("csrfmiddlewaretoken", grid.querySelector("[name=csrfmiddlewaretoken]").value);
    source.closest("tbody")?.classList.add("saving");
    unsaved++;
    saving = saving.then(async () => {
      const response = await fetch(grid.dataset.mend, { method: "POST", body, redirect: "manual" }).catch(() => null);
      const refusal = response?.ok ? await response.text() : "The server did not take that change. You may have to log in again.";
      Object.assign(grid.querySelector("[data-refusal]") ?? {}, { textContent: refusal, hidden: !refusal });
      await redraw();
      unsent.delete(source);
      unsaved--;
      showStored();
    });
  }

  function showStored() {
    for (const field of region.querySelectorAll(".repair :is(input, textarea)[data-do]")) {
      if (!unsent.has(field) && field.value !== field.defaultValue) field.value = field.defaultValue;
    }
  }

  function save(field) {
    if (field.sent === field.value || field.value === field.defaultValue) return;
    field.sent = field.value;
    const { do: what, column = "" } = field.dataset;
    send(field.closest(".repair"), { do: what, place: field.closest("tbody").dataset.place, column, value: field.value }, field);
  }

  // The next value that is at fault, below this one or else above it.
  function moveOn(field) {
    const fields = [...field.closest(".repair").querySelectorAll("[data-do]:is(input, textarea), [name=reason]:not(dialog *)")];
    const others = [...fields.slice(fields.indexOf(field) + 1), ...fields.slice(0, fields.indexOf(field))];
    const next = others.find((each) => each.ariaInvalid && !unsent.has(each)) ?? others.find((each) => each.name === "reason");
    next?.focus();
    if (next?.matches("input")) next.select();
  }

  const fieldOf = (event) => event.target.closest(".repair :is(input, textarea)[data-do]:not([readonly])");

  region?.addEventListener("refreshed", showStored);

  region?.addEventListener("input", (event) => {
    const field = fieldOf(event);
    if (!field) return;
    field.sent = undefined;
    unsent.add(field);
  });

  region?.addEventListener("focusout", (event) => {
    const field = fieldOf(event);
    if (field && unsent.has(field)) field.value === field.defaultValue ? unsent.delete(field) : save(field);
  });

  region?.addEventListener("change", ({ target }) => target.matches("[data-upload]") && target.form.requestSubmit());

  region?.addEventListener("keydown", (event) => {
    const field = fieldOf(event);
    if (!field || event.isComposing) return;
    if (event.key === "Escape") {
      field.value = field.defaultValue;
    } else if (event.key === "Enter" && !event.shiftKey) {
      event.preventDefault();
      moveOn(field);
    }
  });

  region?.addEventListener("click", (event) => {
    const button = event.target.closest(".repair button:is([data-do], [data-dismiss])");
    if (!button) return;
    const grid = button.closest(".repair");
    const place = button.closest("tbody")?.dataset.place ?? "";
    if (button.dataset.do) return send(grid, { do: button.dataset.do, place }, button);
    const dialog = grid.querySelector("dialog");
    const form = dialog.querySelector("form");
    dialog.querySelector("h2 span").textContent = button.dataset.dismiss;
    form.onsubmit = ({ submitter }) => {
      if (submitter.value) send(grid, { do: "dismiss", place, reason: form.elements.reason.value }, button);
    };
    dialog.showModal();
    form.elements.reason.select();
  });

  // Deliver waits for the changes that are on their way, so that it names the last of them.
  region?.addEventListener("submit", async (event) => {
    if (!unsaved || !event.target.matches(".repair .deliver")) return;
    event.preventDefault();
    await saving;
    event.target.querySelector("button.primary").click();
  });

  // In a wide file, the first fault may be far to the right.
  for (const box of document.querySelectorAll(".repair .scroll")) {
    const bad = box.querySelector("input[aria-invalid]")?.getBoundingClientRect();
    if (bad) box.scrollLeft = Math.max(0, bad.right + 48 - box.getBoundingClientRect().right);
  }
}
