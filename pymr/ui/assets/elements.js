// Building elements and naming amounts. Strings only ever become text nodes.

const byId = (id) => document.getElementById(id);
const present = (children) => children.flat(Infinity).filter(Boolean);

/** `el("p.note", "text", child)`. Lists are flattened, and children that are false left out. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  element.append(...present(children));
  return element;
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Sets lengths, such as `left` and `width`, as fractions of the parent's. */
function placed(element, fractions) {
  for (const [side, fraction] of Object.entries(fractions)) {
    element.style[side] = `${100 * fraction}%`;
  }
  return element;
}

/** Gives an element a tooltip, whose lines are made only if it is shown. */
function tipped(element, lines) {
  element.tip = lines;
  return element;
}

function showTip(event) {
  const tip = byId("tip");
  const lines = event.target.tip?.(event);
  tip.hidden = !lines;
  if (!lines) return;
  const [title, ...rest] = present(lines);
  tip.replaceChildren(el("b", title), ...rest.map((line) => el("div", line)));
  const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  tip.style.left = `${Math.max(8, Math.min(event.clientX + 12, room))}px`;
  tip.style.top = `${Math.max(8, event.clientY - tip.offsetHeight - 12)}px`;
}

const rounded = (number) => String(Number(number.toPrecision(3)));
const whole = (number) => number.toLocaleString("en");
const percent = (fraction) =>
  fraction > 0 && fraction < 0.005 ? "<1%" : `${Math.round(100 * fraction)}%`;
const powerOf = (amount) => [0, 1, 2, 3].find((n) => amount < 1000 * 1024 ** n) ?? 4;

function bytes(amount) {
  const power = powerOf(amount);
  return `${rounded(amount / 1024 ** power)} ${["B", "KB", "MB", "GB", "TB"][power]}`;
}

function timeUnit(seconds) {
  return seconds < 180 ? [1, "s"] : seconds < 3 * 3600 ? [60, "min"] : [3600, "h"];
}

function time(seconds) {
  const [unit, name] = timeUnit(seconds);
  return `${rounded(seconds / unit)} ${name}`;
}
