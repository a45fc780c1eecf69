// Keeps a layout's preview in step with its settings.
import { watchColumnNames } from "./column_names.js";
import { controlOf, fieldsIn } from "./fields.js";
import { watchProposal } from "./proposal.js";
import { ask, patiently, uploadSample } from "./requests.js";

export function watchPreview(form) {
  const card = form.querySelector("[data-preview]");
  if (!card) return;
  const preview = card.querySelector(".preview");
  const sample = form.querySelector("[name=_sample]");
  const propose = card.querySelector("[name=_propose]");
  const prefix = form.elements._prefix ? `${form.elements._prefix.value}_` : "";
  const settings = form.querySelector(prefix ? `#id_${prefix.slice(0, -1)}` : "[data-settings]");
  const designer = card.querySelector(".designer");
  const isDesigned = () => designer.dataset.types.split(" ").includes(form.elements[`${prefix}record_type`].value);
  let redesign;

  async function refresh() {
    if (!sample.value) return;
    const body = new FormData(form);
    if (isDesigned() && designer.hidden) preview.replaceChildren();
    designer.hidden = !isDesigned();
    form.classList.toggle("designing", isDesigned());
    if (isDesigned()) {
      body.set("_designing", "");
      redesign ??= import("./designer/designer.js").then(({ startDesigner }) => startDesigner(form, designer, settings, linkSettings));
      await (await redesign)();
    }
    await ask(preview, card.dataset.preview, { method: "POST", body });
    linkSettings();
  }

  // A message names a setting by its key. Here it gets the page's label, and leads to the control.
  function linkSettings() {
    for (const code of form.querySelectorAll(":is(.preview, .designer, [data-notes]) code")) {
      const key = code.textContent;
      const column = code.closest("tr")?.cells[1].textContent;
      const field = fieldsIn(form).find((row) => controlOf(row, "name").value === column);
      const control = (field && controlOf(field, key)) ?? form.elements[prefix + key];
      const label = control?.ariaLabel ?? control?.labels?.[0]?.textContent;
      if (!label) continue;
      const link = Object.assign(document.createElement("a"), { href: `#${control.id}`, textContent: label.trim() });
      link.dataset.reveal = "";
      code.replaceWith(link);
    }
  }

  async function upload(input) {
    const answer = await uploadSample(form, input);
    if (answer.error) {
      preview.replaceChildren(Object.assign(document.createElement("p"), { className: "notice tone-bad", textContent: answer.error }));
      return;
    }
    sample.add(new Option(answer.name, answer.token, true, true));
    sample.hidden = propose.hidden = false;
    // A proposal replaces the settings, so it comes unasked only where there are none to lose.
    const isBlank = !form.elements._row.value && !form.elements.record_type.value && !form.querySelector("[data-row]");
    if (isBlank) form.requestSubmit(propose);
    else refresh();
  }

  const refreshSoon = patiently(refresh, 300);
  watchProposal(form, card, settings, refreshSoon);
  watchColumnNames(form, settings, isDesigned);
  refresh();
  preview.addEventListener("click", ({ target }) => {
    const encoding = target.closest("[data-encoding]")?.dataset.encoding;
    if (!encoding) return;
    const input = form.elements[`${prefix}encoding`];
    input.value = encoding;
    input.dispatchEvent(new Event("input", { bubbles: true }));
  });
  form.addEventListener("input", ({ target }) => {
    if (target.type !== "file" && target.name !== "_design" && card.parentElement.checkVisibility()) refreshSoon();
  });
  card.addEventListener("change", ({ target }) => {
    if (!target.files?.length) return;
    if (target.dataset.upload) upload(target);
    else form.requestSubmit(propose);
  });
}
