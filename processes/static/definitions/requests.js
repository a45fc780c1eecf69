const latest = new WeakMap();

// Puts the server's answer into an element, unless a later question for that element has been asked meanwhile.
export async function ask(element, url, request) {
  const turn = Symbol();
  latest.set(element, turn);
  element.ariaBusy = "true";
  const response = await fetch(url, request).catch(() => null);
  // A redirect leads to the login page.
  const html = response?.ok && !response.redirected ? await response.text() : null;
  if (latest.get(element) !== turn) return;
  element.ariaBusy = "false";
  if (html === null) element.textContent = "The server gave no answer. You may have to log in again.";
  else element.innerHTML = html;
}

// Runs a task once typing has paused, and never twice at the same time.
export function patiently(task, milliseconds) {
  let timer;
  let queue = Promise.resolve();
  let isWaiting = false;
  const enqueue = () => {
    if (isWaiting) return;
    isWaiting = true;
    queue = queue.then(() => ((isWaiting = false), task()));
  };
  return () => {
    clearTimeout(timer);
    timer = setTimeout(enqueue, milliseconds);
  };
}

// Sends the file of an input as a sample. Gives its token and name, or an error.
export function uploadSample(form, input) {
  const body = new FormData();
  body.set("csrfmiddlewaretoken", form.elements.csrfmiddlewaretoken.value);
  body.set("sample", input.files[0]);
  input.value = "";
  return fetch(input.dataset.upload, { method: "POST", body })
    .then((response) => response.json())
    .catch(() => ({ error: "The sample could not be uploaded." }));
}
