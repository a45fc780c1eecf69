// Builds elements. Children are nodes or text, so nothing in a sample is ever taken for markup.
export function make(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (tag === "button") element.type = "button";
  element.classList.add(...classes.filter(Boolean));
  const { dataset, ...others } = properties;
  Object.assign(element.dataset, dataset);
  Object.assign(element, others).append(...children.flat().filter(Boolean));
  return element;
}

export const icon = (root, name) => root.querySelector("template").content.querySelector(`[href$="#${name}"]`).parentElement.cloneNode(true);
export const figure = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
// The style of something that lies over the characters from `start` up to `end`.
export const over = (start, end) => `left: ${start}ch; width: ${end - start}ch`;

// A message, with the keys that it has between backticks as code.
export const worded = (message) => message.split(/(?<!\S)`([a-z_]+)`/).map((part, index) => (index % 2 ? make("code", {}, part) : part));

const drawn = new WeakMap();

// Fills an element anew if `facts` have changed. The control with the same `data-key` gets the focus, and what was being typed.
export function redraw(element, facts, build) {
  const key = JSON.stringify(facts);
  if (drawn.get(element) === key) return;
  drawn.set(element, key);
  const active = element.contains(document.activeElement) ? document.activeElement : null;
  // Taking a control away would count as leaving it.
  if (active) active.onchange = null;
  element.replaceChildren(...[build()].flat().filter(Boolean));
  const twin = active?.dataset.key && [...element.querySelectorAll("[data-key]")].find((each) => each.dataset.key === active.dataset.key);
  if (!twin) return;
  twin.focus({ preventScroll: true });
  if (active.type !== "text") return;
  if (active.value !== active.defaultValue && !active.dataset.sent) twin.value = active.value;
  twin.setSelectionRange(active.selectionStart, active.selectionEnd);
}

// A text box that reports a new value on Enter or when it is left. Escape takes the typing back.
export function textBox(selector, value, properties, onChange, onDone = () => {}) {
  const box = make(`input${selector}`, { type: "text", defaultValue: value ?? "", spellcheck: false, ...properties });
  function send() {
    if (box.value === box.defaultValue || box.dataset.sent || !box.onchange) return;
    box.dataset.sent = "yes";
    onChange(box.value);
  }
  box.onchange = box.onblur = send;
  box.oninput = () => delete box.dataset.sent;
  box.onkeydown = (event) => {
    if (event.key === "Escape") box.value = box.defaultValue;
    else if (event.key === "Enter") send();
    else return;
    event.preventDefault();
    onDone();
  };
  return box;
}
