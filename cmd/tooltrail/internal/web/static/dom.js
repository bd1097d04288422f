// All that reaches the document goes through here, and only ever as text.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

// What could reorder text or hide in it, except line breaks, tabs and the joiners that emoji need.
const hidden = /\r(?!\n)|(?![\r\n\t]|\u200c|\u200d)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/**
 * Spells out the characters that would not be seen.
 * @param {string} text
 */
export function visible(text) {
  return text.replace(hidden, (c) => `\\u{${(c.codePointAt(0) ?? 0).toString(16)}}`);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes  A name that starts with -- sets a CSS variable.
 * @param {(Child | Child[])[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === false) continue;
    if (name.startsWith("--") && element instanceof HTMLElement) element.style.setProperty(name, String(value));
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children.flat()) {
    if (child) element.append(typeof child === "string" ? visible(child) : child);
  }
  return element;
}

/**
 * Makes an HTML element.
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {string | Attributes} [attributes]  A string is its class.
 * @param {...(Child | Child[])} children
 */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), typeof attributes === "string" ? { class: attributes || undefined } : attributes, children);
}

/**
 * Makes an SVG element.
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {...(Child | Child[])} children
 */
export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Finds an element that index.html has.
 * @template {Element} E
 * @param {string} selector
 * @param {new () => E} type
 */
export function find(selector, type) {
  const element = document.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page lacks ${selector}`);
  return element;
}

/**
 * Gives parent these children, by changing those that it has. So a live update takes
 * away neither the focus, nor a selection, nor the place that the reader has scrolled to.
 * @param {Element} parent
 * @param {Child[]} children
 */
export const update = (parent, children) => patch(parent, [...h("div", {}, children).childNodes]);

/** @param {Node} node */
const identity = (node) => `${node.nodeName} ${node instanceof Element ? (node.getAttribute("data-key") ?? "") : ""}`;

/**
 * Nodes with the same name and data-key are taken to be the same thing, in their order.
 * @param {Element} parent
 * @param {ChildNode[]} wanted
 */
function patch(parent, wanted) {
  /** @type {Map<string, ChildNode[]>} */
  const present = new Map();
  for (const child of [...parent.childNodes].reverse()) {
    if (!present.get(identity(child))?.push(child)) present.set(identity(child), [child]);
  }
  const nodes = wanted.map((node) => {
    const old = present.get(identity(node))?.pop();
    if (old && !old.isEqualNode(node)) reshape(old, node);
    return old ?? node;
  });
  // What goes is removed last, since a page that gets shorter for a moment loses its place.
  const gone = new Set([...present.values()].flat());
  let next = parent.firstChild;
  for (const node of nodes) {
    while (next && gone.has(next)) next = next.nextSibling;
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  for (const node of gone) node.remove();
}

/** @param {ChildNode} old @param {ChildNode} node */
function reshape(old, node) {
  if (!(old instanceof Element && node instanceof Element)) return void (old.nodeValue = node.nodeValue);
  for (const { name } of [...old.attributes]) if (name !== "open" && !node.hasAttribute(name)) old.removeAttribute(name); // the reader opens details
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style" && old instanceof HTMLElement) old.style.cssText = value; // the security policy forbids the attribute
    else old.setAttribute(name, value);
  }
  patch(old, [...node.childNodes]);
}
