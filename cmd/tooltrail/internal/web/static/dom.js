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
 * Gives parent these children. Those that have not changed stay as they are, so
 * that a live update takes neither the focus nor a selection away.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function update(parent, children) {
  const focused = document.activeElement;
  const hadFocus = parent.contains(focused);
  patch(parent, [...h("div", {}, children).childNodes]);
  const key = hadFocus && !focused?.isConnected && focused?.getAttribute("data-key");
  const successor = key && parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

/**
 * Elements with the same data-key are taken to be the same thing. If they also
 * have data-list, their children are patched in turn.
 * @param {Element} parent
 * @param {ChildNode[]} wanted
 */
function patch(parent, wanted) {
  const present = new Map([...parent.children].map((child) => [child.getAttribute("data-key"), child]));
  const nodes = wanted.map((node) => {
    const key = node instanceof Element && node.getAttribute("data-key");
    const old = key && present.get(key);
    if (!old) return node;
    present.delete(key);
    if (!old.hasAttribute("data-list")) return old.isEqualNode(node) ? old : node;
    patch(old, [...node.childNodes]);
    return old;
  });
  const kept = new Set(nodes);
  for (const child of [...parent.childNodes]) if (!kept.has(child)) child.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}
