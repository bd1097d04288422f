// Who is signed in. The token is kept for this tab only: under --listen it is the same one that calls tools.
// Whenever it changes the page is loaded afresh, so that nothing of one visitor's is left for the next.

import { Refusal, request, setToken, token } from "./api.js";
import { find, h, update } from "./dom.js";

/** @import {Visitor} from "./types.js" */

const form = find("#sign-in", HTMLFormElement);
const field = find("#token", HTMLInputElement);
const tabs = new BroadcastChannel("tooltrail");

/** @type {Visitor} */
export let visitor = { user: "", auditor: false, local: false };

/**
 * Adds the trail's folder to each of tooltrail's commands that a text names.
 * @param {string} text
 */
export function withFolder(text) {
  const flag = visitor.dir_flag;
  return flag ? text.replace(/\btooltrail (diff|erase|export|install|link revoke|log|report|restore|sessions|show|verify|wrap)\b/g, (command) => `${command} ${flag}`) : text;
}

/**
 * Forgets all that this tab knows, and starts again.
 * @param {string} newToken @param {string} address @param {string} [problem]
 */
function restart(newToken, address, problem = "") {
  sessionStorage.clear();
  sessionStorage.setItem("problem", problem);
  setToken(newToken);
  document.body.hidden = true;
  history.replaceState(null, "", address);
  location.reload();
}

const here = () => location.pathname + location.search;

/** @param {string} link */
const tokenIn = (link) => new URLSearchParams(link.split("#")[1]).get("token") ?? "";

/** Returns to the sign-in form, from which the same view can be opened again. */
export function expire() {
  if (token()) restart("", here(), "The token has expired, or was withdrawn. Enter a new one.");
}

/** What marks a user's latest signing out. A tab that was on another site at the time hears of it from this. */
const signedOut = () => localStorage.getItem(`signed out ${visitor.user}`) ?? "";

function signOut() {
  localStorage.setItem(`signed out ${visitor.user}`, String(Math.random()));
  tabs.postMessage({ signedOut: visitor.user });
  restart("", location.pathname);
}

/** @param {string} problem */
function askForToken(problem) {
  form.hidden = false;
  update(find("#sign-in-error", HTMLElement), [problem]);
  field.focus();
}

/** @param {SubmitEvent} event */
function submit(event) {
  event.preventDefault();
  const typed = field.value.trim();
  const link = /^https?:\/\//.test(typed) && URL.canParse(typed) && new URL(typed);
  const given = link ? tokenIn(typed) : typed.replace(/^(Authorization:\s*)?Bearer\s+/i, "");
  form.reset();
  if (!given) askForToken("That has no token in it. The link that tooltrail ui prints ends in #token= and the token.");
  else if (link && link.origin !== location.origin) location.assign(link); // its token is for another server
  else if (/^[!-~]+$/.test(given)) restart(given, here());
  else askForToken("That is not a token: it has a space or an unusual character in it.");
}

/** Resolves when another tab has handed over its token, or none seems about to. */
function askOtherTabs() {
  return new Promise((done) => {
    let waiting = true;
    tabs.addEventListener("message", ({ data }) => waiting && data.token && !token() && done(setToken(data.token)));
    tabs.postMessage({ wanted: true });
    setTimeout(() => done((waiting = false)), 300);
  });
}

/** @param {MessageEvent} event */
function hearOtherTab({ data }) {
  // Only tooltrail ui has one visitor and one token. Anywhere else, a new tab may be somebody else's.
  if (data.wanted && visitor.local) tabs.postMessage({ token: token() });
  if (data.signedOut && data.signedOut === visitor.user) restart("", location.pathname);
}

function showAccount() {
  const button = find("#account", HTMLButtonElement);
  update(button, [h("span", {}, visitor.user, !visitor.local && h("small", {}, visitor.auditor ? " auditor" : " own calls"))]);
  button.hidden = false;
  const out = h("button", { type: "button", id: "sign-out" }, "Sign out");
  out.addEventListener("click", signOut);
  update(find("#account-detail", HTMLElement), [
    h("h2", {}, `Signed in as ${visitor.user}`),
    h("p", {}, visitor.auditor ? "You see the whole trail, with everyone's calls." : "You see your own calls to this server. An auditor sees everyone's, and the state of the chain."),
    out,
  ]);
  if (visitor.dir) update(find("#folder", HTMLElement), ["This page reads the trail in ", h("code", {}, visitor.dir)]);
}

/**
 * Resolves once the visitor is known, and never if they have to enter a token first.
 * @param {(problem: string) => void} waiting  Is told why the token cannot be checked yet.
 */
export async function signIn(waiting) {
  form.addEventListener("submit", submit);
  tabs.addEventListener("message", hearOtherTab);
  addEventListener("hashchange", () => tokenIn(location.hash) && restart(tokenIn(location.hash), here()));
  addEventListener("pagehide", () => (document.body.hidden = true)); // Back would show it before the reload
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  if (tokenIn(location.hash)) {
    if (tokenIn(location.hash) !== token()) sessionStorage.clear();
    setToken(tokenIn(location.hash));
    sessionStorage.removeItem("signed out");
    history.replaceState(null, "", here());
  }
  let problem = sessionStorage.getItem("problem") ?? "";
  const restarted = sessionStorage.getItem("problem") !== null;
  sessionStorage.removeItem("problem");
  if (!token() && !restarted) await askOtherTabs();
  while (token()) {
    try {
      visitor = await (await request("visitor")).json();
      if ((sessionStorage.getItem("signed out") ?? signedOut()) !== signedOut()) return await new Promise(() => restart("", location.pathname));
      sessionStorage.setItem("signed out", signedOut());
      return showAccount();
    } catch (error) {
      if (error instanceof Refusal && error.status < 500) {
        setToken("");
        sessionStorage.removeItem("signed out");
        problem = `That token is not accepted: ${error.message.replace(/^tooltrail: |; send .*/g, "")}.`;
      } else {
        waiting(error instanceof Refusal ? error.message : "It may have been stopped. This page keeps trying.");
        await new Promise((done) => setTimeout(done, 2000));
      }
    }
  }
  waiting("");
  askForToken(problem);
  await new Promise(() => {});
}
