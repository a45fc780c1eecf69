// Keeps the part of a page that is marked data-live="SECONDS" up to date. The server draws the whole page again,
// and only what differs is changed here, so focus, typing, ticks, open folds and the scroll position all stay.
"use strict";
{
  const RETRY_MS = 5000;
  const TYPING_MS = 200;
  // A page that is slow to draw is asked for less often.
  const IDLE_PER_BUSY = 5;
  const region = document.querySelector("[data-live]");
  let timer;
  let newest = 0;
  let isPressing = false;

  const keyOf = (node) => (node.nodeType === Node.ELEMENT_NODE && (node.getAttribute("id") || node.dataset.key)) || "";
  const kindOf = (node) => `${node.nodeName} ${keyOf(node)}`;

  function update(node, fresh) {
    if (node.nodeType !== Node.ELEMENT_NODE) {
      if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
      return;
    }
    // What is marked data-own is drawn by another script.
    if (node.isEqualNode(fresh) || node.hasAttribute("data-own")) return;
    const isReaders = (name) => name === "open" || (name === "value" && node === document.activeElement && node.matches("input"));
    for (const { name } of [...node.attributes]) {
      if (!fresh.hasAttribute(name) && !isReaders(name)) node.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (node.getAttribute(name) !== value && !isReaders(name)) node.setAttribute(name, value);
    }
    updateChildren(node, fresh);
  }

  function updateChildren(parent, fresh) {
    const spare = new Map();
    for (const child of parent.childNodes) {
      if (!spare.has(kindOf(child))) spare.set(kindOf(child), []);
      spare.get(kindOf(child)).push(child);
    }
    const wanted = [...fresh.childNodes].map((child) => {
      const match = spare.get(kindOf(child))?.shift();
      if (match) update(match, child);
      return match ?? child;
    });
    for (const child of [...spare.values()].flat()) child.remove();
    // Moving an element would take the focus from it, so its neighbours are moved around it.
    let place = parent.firstChild;
    for (const child of wanted) {
      if (child === place || child.contains(document.activeElement)) place = child.nextSibling;
      else parent.insertBefore(child, place);
    }
  }

  const pause = () => (region.querySelector("[data-busy]") ? 1 : region.dataset.live) * 1000;

  async function refresh({ detail: isAsked } = {}) {
    clearTimeout(timer);
    const turn = ++newest;
    const started = performance.now();
    let wait = RETRY_MS;
    try {
      const response = await fetch(location.href, { headers: { "X-Refresh": "1" }, redirect: "manual" });
      // Logged out, or what the page shows is gone.
      if (response.type === "opaqueredirect" || response.status === 404) return location.reload();
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById(region.id);
      if (turn !== newest) return;
      document.getElementById("offline").hidden = Boolean(fresh);
      if (fresh) {
        if (!isPressing || isAsked) update(region, fresh);
        region.dispatchEvent(new Event("refreshed"));
        wait = Math.max(pause(), (performance.now() - started) * IDLE_PER_BUSY);
      }
    } catch {
      document.getElementById("offline").hidden = false;
    }
    refreshIn(wait);
  }

  function refreshIn(wait) {
    clearTimeout(timer);
    timer = setTimeout(() => document.hidden || refresh(), wait);
  }

  if (region) {
    refreshIn(pause());
    // Another script asks for it, and is told when that is done.
    region.addEventListener("refresh", (event) => refresh(event).then(event.detail));
    document.addEventListener("visibilitychange", () => document.hidden || refresh());
    addEventListener("popstate", refresh);
    region.addEventListener("pointerdown", () => (isPressing = true));
    for (const end of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(end, () => (isPressing = false));

    region.addEventListener("click", async (event) => {
      const link = event.target.closest("a[data-in-place]");
      if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      const card = link.closest(".card");
      history.pushState(null, "", link.href);
      await refresh();
      if (card.getBoundingClientRect().top < 0) card.scrollIntoView();
    });

    region.addEventListener("input", ({ target }) => {
      if (!target.matches("[data-as-you-type]")) return;
      history.replaceState(null, "", `?${new URLSearchParams(new FormData(target.form))}`);
      refreshIn(TYPING_MS);
    });
  }

  document.addEventListener("submit", (event) => {
    const heldFor = event.submitter?.dataset.release;
    if (heldFor === undefined) return;
    event.preventDefault();
    const dialog = document.getElementById("release");
    const fields = dialog.querySelector("form").elements;
    for (const name of ["id", "seen", "next"]) fields[name].value = event.target.elements[name].value;
    for (const name of ["job", "why"]) dialog.querySelector(`[data-${name}]`).textContent = event.submitter.dataset[name];
    fields.reason.value = "";
    fields.reason.required = heldFor === "check";
    dialog.showModal();
  });
}
