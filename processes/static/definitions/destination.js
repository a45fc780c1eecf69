// The wizard proposes a new file for each job. Rows that are to join earlier ones need one file, so its name follows.
const JOINING = ["append", "update", "upsert", "replace"];

export function watchDestination(form) {
  const { ownFile } = form.dataset;
  if (!ownFile) return;
  const { export_path: path, export_if_exists: mode } = form.elements;
  let before, after;
  mode.addEventListener("input", () => {
    if (!JOINING.includes(mode.value)) {
      if (path.value === after) path.value = before;
    } else if (path.value.includes(ownFile)) {
      before = path.value;
      after = path.value = before.replace(ownFile, "");
    }
  });
}
