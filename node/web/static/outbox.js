// Decisions on their way to the node. Each stays in the browser, and on the screen, until the node has answered.
// Sending one twice is safe, so a lost answer needs no more than a lost request: another try.

import { causeOf, refresh, UNSAVED } from "./console.js";

const ANSWER_MS = 15_000;
const RETRY_MS = 3000;
const SAVED_SHOWN_MS = 10_000;
const NO_ANSWER = "The node does not answer. This page keeps trying.";
const SIGNED_OUT = "Your sign-in has ended. It is saved once you have signed in again.";

const outbox = document.getElementById("outbox");
const ownLatest = new Map(); // by mark: the page may not show them yet
let isSending = false;
let obstacle, saved, retryTimer, savedTimer;

// The name and the form token come from one answer of the node's, so nothing is sent in another's name.
const session = () => document.getElementById("findings").dataset;
const prefix = () => `${UNSAVED} ${session().reader} `;
const keep = (entry) => localStorage.setItem(entry.name, JSON.stringify(entry));

function unsaved() {
  const names = Object.keys(localStorage).filter((name) => name.startsWith(prefix()));
  return names.sort().map((name) => JSON.parse(localStorage.getItem(name)));
}

export function submit(action, fields, words, canBeUndone = true) {
  const time = Math.round((performance.timeOrigin + performance.now()) * 1000);
  const key = `${time}-${crypto.getRandomValues(new Uint32Array(1))[0]}`;
  keep({ name: prefix() + key, action, fields: [...fields, ["key", key]], words, canBeUndone, page: location.pathname });
  saved = undefined;
  sendAll();
}

export function undoLast() {
  if (saved?.undo) submit(saved.undo, [], `Undo “${saved.words}”`, false);
}

async function sendAll(headers = {}) {
  show();
  if (isSending) return;
  isSending = true;
  clearTimeout(retryTimer);
  let entry, wasAnswered;
  while ((entry = unsaved().find((each) => !each.refusal))) {
    obstacle = await send(entry, headers).catch(() => NO_ANSWER);
    if (obstacle) break;
    wasAnswered = true;
  }
  isSending = false;
  if (!entry) obstacle = undefined;
  else if (obstacle !== SIGNED_OUT) retryTimer = setTimeout(() => sendAll({ "X-Background": "1" }), RETRY_MS);
  show();
  if (wasAnswered) await refresh();
}

// Returns what keeps it from being saved for now, if anything does.
async function send(entry, headers) {
  const body = new URLSearchParams([...entry.fields, ["csrf", session().csrf]]);
  const subject = body.has("replaces_id") && `${entry.action} ${body.get("mark")}`;
  if (subject) body.set("replaces_id", Math.max(body.get("replaces_id"), ownLatest.get(subject) ?? 0));
  const response = await fetch(entry.action, { method: "POST", body, headers, redirect: "manual", signal: AbortSignal.timeout(ANSWER_MS) });
  if (response.type === "opaqueredirect" || [401, 403].includes(response.status)) return SIGNED_OUT;
  if (response.status >= 500) return `${await causeOf(response)} This page keeps trying.`;
  if (!response.ok) return keep({ ...entry, refusal: await causeOf(response) });
  const { id, undo } = await response.json();
  if (subject) ownLatest.set(subject, id);
  localStorage.removeItem(entry.name);
  saved = { ...entry, undo: entry.canBeUndone && undo };
  clearTimeout(savedTimer);
  savedTimer = setTimeout(() => show((saved = undefined)), SAVED_SHOWN_MS);
}

const element = (name, properties) => Object.assign(document.createElement(name), properties);

function line(tone, entry, text, ...controls) {
  const row = element("p", { className: `note ${tone}`, role: tone === "fault" ? "alert" : "status" });
  if (entry.page !== location.pathname) controls.unshift(element("a", { href: entry.page, textContent: "In another study" }));
  row.append(element("span", { textContent: text }), ...controls);
  return row;
}

function button(textContent, act) {
  return element("button", { textContent, onclick: ({ detail }) => detail > 1 || act() });
}

function lineOf(entry) {
  const cause = entry.refusal ?? obstacle;
  if (!cause) return line("waiting", entry, `Saving: ${entry.words}…`);
  const forget = button(entry.refusal ? "Close" : "Discard", () => show(localStorage.removeItem(entry.name)));
  const signIn = cause === SIGNED_OUT ? [element("a", { href: location.pathname + location.search, textContent: "Sign in" })] : [];
  return line("fault", entry, `Not saved: ${entry.words}. ${cause}`, ...signIn, forget);
}

function show() {
  const lines = unsaved().map(lineOf);
  if (saved) lines.push(line("done", saved, `Saved: ${saved.words}.`, ...(saved.undo ? [button("Undo", undoLast)] : [])));
  if (lines.map((each) => each.textContent).join("") !== outbox.textContent) outbox.replaceChildren(...lines);
}

// A refresh that works means a new sign-in, such as in another tab.
document.addEventListener("refreshed", () => obstacle === SIGNED_OUT && sendAll({ "X-Background": "1" }));

if (session().reader) sendAll();
