// Picks common schedules without cron, and shows a schedule's next times as it changes.
import { valuesOf } from "./conditions.js";
import { ask, patiently } from "./requests.js";

const TIMING_KEYS = ["cron", "timezone", "calendar", "on_holiday", "business_day"];
const SPELLINGS = {
  minutes: "*/{step} * * * *",
  hour: "{minute} * * * *",
  day: "{minute} {hour} * * *",
  weekday: "{minute} {hour} * * 1-5",
  week: "{minute} {hour} * * {weekday}",
  month: "{minute} {hour} {day} * *",
};

const partOf = (picker, name) => picker.querySelector(`[data-part=${name}]`);
const cronOf = (picker) => document.getElementById(`id_${picker.dataset.repeat}`);

function showParts(picker) {
  const every = partOf(picker, "every").value;
  for (const label of picker.querySelectorAll("[data-for]")) label.hidden = !label.dataset.for.split(" ").includes(every);
  // A business day takes the place of the day.
  const businessDay = document.getElementById(`id_${picker.dataset.repeat.replace(/cron$/, "business_day")}`);
  for (const part of businessDay?.value ? ["day", "weekday"] : []) partOf(picker, part).closest("label").hidden = true;
}

function read(picker) {
  partOf(picker, "every").value = "";
  for (const [every, spelling] of Object.entries(SPELLINGS)) {
    const pattern = spelling.replaceAll("*", "\\*").replace(/\{(\w+)\}/g, "(?<$1>\\d\\d?)");
    const found = cronOf(picker).value.trim().match(`^${pattern}$`)?.groups;
    if (!found) continue;
    const { hour, ...parts } = found;
    if (hour) parts.time = `${hour.padStart(2, "0")}:${parts.minute.padStart(2, "0")}`;
    const offers = ([name, value]) => [...(partOf(picker, name).options ?? [{ value }])].some((option) => option.value === value);
    if (!Object.entries(parts).every(offers)) break;
    for (const [name, value] of Object.entries({ ...parts, every })) partOf(picker, name).value = value;
  }
  showParts(picker);
}

function write(picker) {
  showParts(picker);
  const every = partOf(picker, "every").value;
  const [hour, minute] = partOf(picker, "time").value.split(":");
  const own = every === "hour" ? {} : { hour, minute };
  if (!every || ("hour" in own && every !== "minutes" && !hour)) return;
  cronOf(picker).value = SPELLINGS[every].replace(/\{(\w+)\}/g, (_, name) => Number(own[name] ?? partOf(picker, name).value));
}

// Whoever picks 06:00 means their own, and the server may be anywhere.
export function useOwnZone(input) {
  if (input && !input.value) input.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
}

export function showRepeats(form) {
  form.querySelectorAll("[data-repeat]").forEach(read);
}

export function watchSchedules(form) {
  const asked = new WeakMap();

  function urlFor(times, values) {
    const prefix = times.dataset.cron.slice(0, -"cron".length);
    // Operating hours have no zone of their own, and take their queue's.
    const pairs = TIMING_KEYS.map((key) => [key, values.get(prefix + key) ?? values.get(key) ?? ""]);
    return `${times.dataset.times}?${new URLSearchParams(pairs)}`;
  }

  function refresh(isDrawn) {
    const values = valuesOf(form);
    for (const times of form.querySelectorAll("[data-times]")) {
      const url = urlFor(times, values);
      if (!isDrawn && asked.get(times) !== url) ask(times, url);
      asked.set(times, url);
    }
  }

  const refreshSoon = patiently(() => refresh(false), 200);
  refresh(true);
  showRepeats(form);
  form.addEventListener("input", ({ target }) => {
    const isNewlyTicked = target.checked && !target.defaultChecked;
    if (isNewlyTicked && target.name === "due_by_on") useOwnZone(form.elements.due_by_timezone);
    const picker = target.closest("[data-repeat]");
    if (picker) write(picker);
    else if (target !== form && /(cron|business_day)$/.test(target.name)) showRepeats(form);
    refreshSoon();
  });
}
