// What every page shares: keeping itself up to date, confirmations, and the notice line.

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

export async function refresh() {
  try {
    const response = await fetch(location.href, { headers: { "X-Background": "1" } });
    if (response.redirected) return location.assign(response.url); // the session has ended
    if (!response.ok) throw new Error(await causeOf(response));
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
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
  if (response?.redirected) location.assign(`/signin?next=${location.pathname}`);
  else schedule();
}

document.addEventListener("submit", (event) => {
  const { confirm: question, busy } = event.target.dataset;
  if (question && !confirm(question)) return event.preventDefault();
  if (busy) Object.assign(event.submitter, { textContent: busy, disabled: true });
});

document.addEventListener("change", ({ target }) => {
  if (target.type !== "file") return;
  const count = target.files.length;
  document.getElementById("chosen").textContent = count === 1 ? target.files[0].name : `${count} files`;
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

schedule();
