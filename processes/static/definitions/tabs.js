export function watchTabs(form) {
  const tabs = [...form.querySelectorAll("[role=tab]")];
  const panelOf = (tab) => document.getElementById(tab.getAttribute("aria-controls"));
  const current = () => tabs.findIndex((tab) => tab.ariaSelected === "true");

  function select(chosen) {
    for (const tab of tabs) {
      tab.ariaSelected = String(tab === chosen);
      tab.tabIndex = tab === chosen ? 0 : -1;
      panelOf(tab).hidden = tab !== chosen;
    }
  }

  function go(tab) {
    select(tab);
    history.replaceState(null, "", tab.hash);
    tab.focus();
  }

  function reveal(control) {
    const tab = tabs.find((each) => panelOf(each).contains(control));
    if (tab) select(tab);
    if (control.closest("[data-designed]") && !control.closest("[data-designed]").checkVisibility()) form.querySelector("[data-do=settings]")?.click();
    for (let fold = control.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
    control.closest(".more[hidden]")?.parentElement.querySelector("[data-more]").click();
    control.scrollIntoView({ block: "center" });
    (control.querySelector("input:not([type=hidden]), select, textarea") ?? control).focus();
  }

  // After an error the server has chosen the tab.
  const asked = !form.querySelector(".errornote") && tabs.find((tab) => tab.hash === location.hash);
  if (tabs.length) select(asked || tabs[current()]);

  form.addEventListener("click", (event) => {
    const target = event.target.closest("[role=tab], [data-step], [data-reveal]");
    if (!target) return;
    event.preventDefault();
    if (target.role === "tab") go(target);
    else if (target.dataset.step) go(tabs[current() + Number(target.dataset.step)]);
    else reveal(document.getElementById(decodeURIComponent(target.hash.slice(1))));
  });

  form.addEventListener("keydown", ({ target, key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step && target.role === "tab") go(tabs.at((current() + step) % tabs.length));
  });
}
