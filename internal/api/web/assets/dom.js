// Everything on the page is built here, from elements and text nodes. No string is ever parsed as markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter(Boolean);

// el("p", "quiet", "text") or el("a", {href}, "text"). Empty children are left out.
export function el(tag, attributes, ...children) {
  const element = document.createElement(tag);
  const named = typeof attributes === "string" ? { class: attributes } : (attributes ?? {});
  for (const [name, value] of Object.entries(named)) {
    if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

// show makes parent hold these children, changing only what differs, so that focus, selected text and a click
// in progress all outlive an update. A child with a data-key keeps its element wherever it moves.
export function show(parent, ...children) {
  const wanted = present(children).map((child) => (child instanceof Node ? child : document.createTextNode(child)));
  const keyOf = (node) => node.dataset?.key;
  const keys = new Set(wanted.map(keyOf));
  const keyed = new Map();
  for (const child of [...parent.children].filter((child) => keyOf(child) !== undefined)) {
    if (keys.has(keyOf(child))) keyed.set(keyOf(child), child);
    else child.remove();
  }
  wanted.forEach((node, i) => {
    const there = parent.childNodes[i];
    const alike = there?.nodeName === node.nodeName && keyOf(there) === keyOf(node);
    const old = alike ? there : keyed.get(keyOf(node));
    if (old) update(old, node);
    if (alike) return;
    if (there && keyOf(there) === undefined) there.replaceWith(old ?? node);
    else parent.insertBefore(old ?? node, there ?? null);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function update(old, node) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (old.data !== node.data) old.data = node.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name) && name !== "style") old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  show(old, ...node.childNodes);
}

export const pills = (summary) => [summary, ...(summary.tags ?? [])].map(({ tone, state }) => el("span", `pill ${tone}`, state));

// ageMeter fills up as the oldest message nears its goal.
export const ageMeter = (summary) =>
  el("progress", { class: summary.age_tone, max: 1, value: Math.min(1, summary.age_share), "aria-hidden": true });

// A figure of more characters than this is set smaller, since it may not wrap.
const longValue = 9;

export const figure = ({ label, value, text, tone = "" }, meter) =>
  el("div", `card figure ${tone}`, el("h2", null, label), el("b", value.length > longValue ? "long" : null, value), el("span", null, text), meter);
