// Asks tooltrail, with the token.

/** A request that tooltrail answered with an error. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} value  Empty to forget it. */
export const setToken = (value) => sessionStorage.setItem("token", value);

export const token = () => sessionStorage.getItem("token") ?? "";

/**
 * @param {string} path
 * @param {AbortSignal} [signal]
 * @param {string} [tag]  That of an answer which is not to be sent again.
 */
export async function request(path, signal, tag) {
  const url = new URL(`api/${path}`, location.href);
  // What is searched for may be a secret, and proxies log addresses.
  const headers = { Authorization: `Bearer ${token()}`, "Tooltrail-Search": encodeURIComponent(url.searchParams.get("grep") ?? ""), ...(tag && { "If-None-Match": tag }) };
  url.searchParams.delete("grep");
  // Times are typed as they are shown, in the browser's zone.
  url.searchParams.set("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
  const response = await fetch(url, { signal, headers });
  if (response.ok || response.status === 304) return response;
  if (response.status === 502 || response.status === 504) throw new Error("a proxy could not reach tooltrail");
  throw new Refusal(response.status, (await response.text()).trim());
}

/**
 * A Feed keeps one part of the page up to date with an answer.
 * @template T
 */
export class Feed {
  #running = new AbortController();
  #path = "";
  #last = { tag: "", text: "" };

  /**
   * @param {(answer: T) => number | undefined} draw  Returns in how many ms to ask again, if ever.
   * @param {(error: unknown, answered: boolean) => void} fail  Is told whether this path has had an answer.
   * @param {() => void} succeed
   */
  constructor(draw, fail, succeed) {
    this.draw = draw;
    this.fail = fail;
    this.succeed = succeed;
    /** @type {T | undefined} */
    this.answer = undefined;
  }

  /**
   * Starts on another answer, or stops for "". With the same path, it draws the last answer again.
   * Returns whether the path is new.
   * @param {string} path
   */
  follow(path) {
    if (path === this.#path) {
      this.redraw();
      return false;
    }
    this.#running.abort();
    [this.#running, this.#path, this.#last, this.answer] = [new AbortController(), path, { tag: "", text: "" }, undefined];
    if (path) void this.#poll(path, this.#running.signal);
    return true;
  }

  redraw() {
    if (this.answer) this.draw(this.answer);
  }

  /**
   * Resolves to the answer as JSON.
   * @param {string} path @param {AbortSignal} signal
   */
  async load(path, signal) {
    if (!path.includes("archives=true")) return this.#fetch(path, signal);
    // Archives are opened again only when something has happened that could change the answer.
    const last = this.#last;
    const revision = await (await request(path.replace(/^\w+/, "revision"), signal)).text();
    if (revision !== last.tag) Object.assign(last, { text: await this.search(path, signal), tag: revision });
    return last.text;
  }

  /**
   * Resolves to an answer that includes the archives, as JSON.
   * @param {string} path @param {AbortSignal} signal
   */
  async search(path, signal) {
    return (await request(path, signal)).text();
  }

  /** @param {string} path @param {AbortSignal} signal */
  async #fetch(path, signal) {
    const last = this.#last;
    const response = await request(path, signal, last.tag);
    if (response.status !== 304) Object.assign(last, { text: await response.text(), tag: response.headers.get("ETag") ?? "" });
    return last.text;
  }

  /** @param {string} path @param {AbortSignal} signal */
  async #poll(path, signal) {
    /** @type {number | undefined} */
    let wait = 0;
    let last = "";
    while (wait !== undefined && !signal.aborted) {
      const started = performance.now();
      try {
        const text = await this.load(path, signal);
        signal.throwIfAborted();
        this.succeed();
        if (text !== last) wait = this.draw((this.answer = /** @type {T} */ (JSON.parse(text))));
        last = text;
      } catch (error) {
        if (signal.aborted) return;
        this.fail(error, this.answer !== undefined);
        [wait, last] = [error instanceof Refusal && error.status < 500 ? undefined : 3000, ""];
      }
      // A slow question is asked less often, and a hidden tab asks none.
      await new Promise((done) => setTimeout(done, Math.max(wait ?? 0, 10 * Math.min(performance.now() - started, 2000))));
      if (document.hidden) await new Promise((done) => document.addEventListener("visibilitychange", done, { once: true }));
    }
  }
}
