// Keeps the calendar up to date during a backfill, and a backfill's preview true to its form.
const REFRESH_MS = 1500;
let asked = 0;

async function replace(id, address) {
  const turn = ++asked;
  const answer = await fetch(address);
  const fresh = new DOMParser().parseFromString(await answer.text(), "text/html").getElementById(id);
  if (!fresh || turn !== asked) return;
  // A button that is being pressed must stay where it is, so only what has changed is put in.
  const shown = document.getElementById(id);
  if (id !== "dates" || shown.textContent !== fresh.textContent) shown.replaceWith(fresh);
}

async function follow() {
  if (!document.querySelector("#dates[data-under-way]")) return;
  if (!document.hidden) await replace("dates", location.href).catch(() => {});
  setTimeout(follow, REFRESH_MS);
}

setTimeout(follow, REFRESH_MS);

const range = document.getElementById("range");
range?.addEventListener("input", () => {
  asked++;
  document.querySelector("#plan button")?.setAttribute("disabled", "");
  if (range.checkValidity()) replace("plan", `?${new URLSearchParams(new FormData(range))}`).catch(() => {});
});
