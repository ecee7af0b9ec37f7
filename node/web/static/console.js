// What every page shares: keeping itself up to date, confirmations, and the notice line.

export const UNSAVED = "unsaved"; // how the names of waiting decisions begin, in the browser's storage

export function tell(text, tone = "fault") {
  const notice = document.getElementById("notice");
  Object.assign(notice, { textContent: text, className: `note ${tone}`, hidden: !text });
}

export async function causeOf(response) {
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return page.getElementById("error")?.textContent ?? `The node answered ${response.status}.`;
}

// Changes only what differs, so that focus, scrolling and loaded pictures stay.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  const alike = old instanceof Element && old.nodeName === fresh.nodeName;
  if (!alike || old.childNodes.length !== fresh.childNodes.length) return old.replaceWith(fresh);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const children = [...fresh.childNodes];
  [...old.childNodes].forEach((child, index) => morph(child, children[index]));
}

let timer;
let isStale = false;
let latest = 0;

export async function refresh() {
  const turn = ++latest;
  try {
    const response = await fetch(location.href, { headers: { "X-Background": "1" } });
    if (response.redirected) return leave(); // the session has ended
    if (!response.ok) throw new Error(await causeOf(response));
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (turn !== latest) return; // a newer answer may already be shown
    for (const fresh of page.querySelectorAll("[data-swap]")) {
      const old = document.getElementById(fresh.id);
      // A part with a version is changed by its own script, and is replaced only as a whole.
      if (old && !old.dataset.version && !fresh.dataset.version) morph(old, fresh);
      else if (old && old.dataset.version !== fresh.dataset.version) old.replaceWith(fresh);
    }
    if (isStale) tell("");
    isStale = false;
    document.dispatchEvent(new Event("refreshed"));
  } catch (error) {
    isStale = true;
    tell(`This page is out of date. ${error instanceof TypeError ? "The node does not answer." : error.message}`);
  }
  schedule();
}

// A page with nothing to wait for still asks now and then, and so leaves the screen once the session ends.
function schedule() {
  clearTimeout(timer);
  const seconds = document.querySelector("[data-refresh]")?.dataset.refresh;
  if (seconds) timer = setTimeout(() => (document.hidden ? schedule() : refresh()), seconds * 1000);
  else if (document.getElementById("quick")) timer = setTimeout(leaveIfSignedOut, 60_000);
}

async function leaveIfSignedOut() {
  const response = await fetch("/password", { headers: { "X-Background": "1" } }).catch(() => null);
  if (response?.redirected) leave();
  else schedule();
}

function leave() {
  if (document.querySelector("[type=file]")?.files.length) return schedule(); // what became of them must stay in view
  location.assign(`/signin?${new URLSearchParams({ next: location.pathname + location.search })}`);
}

// A second press would repeat the action, and lose the answer to the first. Forms with a script of their own see to that themselves.
const pressed = new Map();

addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (event.defaultPrevented || form.method !== "post") return;
  const { confirm: question, busy } = form.dataset;
  const isRepeat = performance.now() < (pressed.get(form) ?? 0);
  if (isRepeat || (question && !confirm(question))) return event.preventDefault();
  pressed.set(form, performance.now() + 10_000); // not for ever: the person may stop the loading
  if (busy) Object.assign(submitter, { textContent: busy, disabled: true });
});

addEventListener("pageshow", () => pressed.clear());

document.addEventListener("input", ({ target: { form } }) => {
  if (form?.since?.type !== "date" || form.until?.type !== "date") return;
  const isBackward = form.until.value && form.since.value > form.until.value;
  form.until.setCustomValidity(isBackward ? "The period ends before it starts." : "");
});

document.addEventListener("focusin", ({ target }) => target.matches("input.hash[readonly]") && target.select());

document.addEventListener("click", ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") for (const menu of document.querySelectorAll(".menu[open]")) menu.open = false;
  if (event.key === "/" && !event.target.matches("input, select")) {
    event.preventDefault();
    document.getElementById("quick")?.focus();
  }
});

// The page that said "Not saved" leaves the screen with its session, and the reader must still learn of it.
const isWaiting = ([name, entry]) => name.startsWith(`${UNSAVED} `) && !JSON.parse(entry).refusal;
if (location.pathname === "/signin" && document.getElementById("notice").hidden && Object.entries(localStorage).some(isWaiting)) {
  tell("A decision is not saved yet. It waits in this browser until its reader signs in and opens a study.");
}

schedule();
