// Saves what the page shows as a file, and says what the file lacks.

import { expire, withFolder } from "./account.js";
import { Refusal, request } from "./api.js";
import { find, h, update } from "./dom.js";

/**
 * @param {string} label
 * @param {string} path  Answers with a form, as ../save.go describes.
 * @param {string} name  The file's. Without one, it goes to the clipboard.
 */
export const saveButton = (label, path, name) => h("button", { type: "button", "data-save": path, "data-name": name, "data-key": `save ${label}` }, label);

/** @param {string} path  With its query. @param {string} name  Without an extension. */
export const saveButtons = (path, name) => [saveButton("Save JSON lines", path, `${name}.jsonl`), saveButton("Save CSV", `${path}&format=csv`, `${name}.csv`)];

export function wireSaving() {
  document.addEventListener("click", ({ target }) => {
    const { save: path, name = "", copy: text } = target instanceof HTMLElement ? target.dataset : {};
    if (path) void save(path, name);
    if (text) void copy(text, [h("pre", {}, text)]);
  });
}

let closing = 0;

/** @param {string} text @param {Element[]} shown  What the reader is shown of it. */
async function copy(text, shown) {
  try {
    await navigator.clipboard.writeText(text);
    tell("Copied", [], shown);
    closing = setTimeout(() => find("#saved", HTMLElement).hidePopover(), 4000);
  } catch {
    tell("The browser does not let this page copy. Select it here:", [], [h("pre", {}, text)]);
  }
}

/** @param {string} path @param {string} name */
async function save(path, name) {
  const toCopy = !name;
  name ||= "The session";
  tell(toCopy ? "Copying…" : `Saving ${name}…`);
  try {
    const form = await (await request(path)).formData();
    if (form.has("error")) return tell(`${name} was not saved`, [String(form.get("error"))]);
    if (toCopy) return await copy(await /** @type {Blob} */ (form.get("file")).text(), []);
    const href = URL.createObjectURL(/** @type {Blob} */ (form.get("file")));
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    if (form.has("note")) tell(`${name} is saved, with these limits`, form.getAll("note").map(String));
    else find("#saved", HTMLElement).hidePopover();
  } catch (error) {
    if (error instanceof Refusal && error.status === 401) expire();
    else tell(`${name} was not saved`, [error instanceof Refusal ? error.message : "tooltrail is not answering, or its answer broke off."]);
  }
}

/** @param {string} title @param {string[]} [notes] @param {Element[]} [more] */
function tell(title, notes = [], more = []) {
  clearTimeout(closing);
  const box = find("#saved", HTMLElement);
  box.showPopover();
  update(box, [h("h2", {}, title), ...notes.map((note) => h("p", "error", withFolder(note))), ...more, h("button", { type: "button", popovertarget: "saved" }, "Close")]);
}
