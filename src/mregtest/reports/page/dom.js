// Text from a report reaches the page only through `element`, as text nodes and attributes.

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const number = (value) => value.toLocaleString("en");

// Control characters and direction overrides would hide or reorder the text around them.
const HIDDEN = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]/gu;
const visible = (text) =>
  text.replace(HIDDEN, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);

function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null) node.setAttribute(name, value);
  }
  for (const child of children.flat()) {
    if (child) node.append(typeof child === "string" ? visible(child) : child);
  }
  return node;
}

const pill = (verdict) => element("span", { class: "pill", "data-verdict": verdict }, verdict);

// Returns true if every word of a search occurs in some lower-case text.
function matcher(query) {
  const words = query.toLowerCase().split(/\s+/);
  return (text) => words.every((word) => text.includes(word));
}
