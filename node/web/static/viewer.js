// The study page: layout, overlays, pointer and keys, and the reader's decisions.

import { causeOf, refresh, tell } from "./console.js";
import { Pane, svgElement } from "./pane.js";

const CLICKED_BOX_MM = 10;
const viewer = document.getElementById("viewer");
const addButton = document.getElementById("add");
const panes = new WeakMap();
const pointers = new Map();
let layout = "all"; // or a view, or the id of one pane
let arranged, active, draft;
let markIndex = -1;

const all = (selector) => [...viewer.querySelectorAll(selector)];
const paneAt = (target) => panes.get(target.closest(".pane"));
const shownPanes = () => all(".pane:not([hidden])").flatMap((element) => panes.get(element) ?? []);
const isAdding = () => viewer.classList.contains("adding");
const pointOf = (event) => ({ x: event.clientX, y: event.clientY });

function arrange(wanted = layout) {
  const elements = all(".pane");
  const isWanted = (element) => [element.id, element.dataset.view].includes(wanted);
  layout = elements.some(isWanted) ? wanted : "all";
  for (const element of elements) {
    element.hidden = layout !== "all" && !isWanted(element);
    if (!panes.has(element) && element.querySelector(".canvas")) panes.set(element, new Pane(element));
  }
  for (const button of all("[data-layout]")) button.ariaPressed = button.dataset.layout === layout;
  viewer.hidden = !elements.length;
  arranged = document.getElementById("panes");
  const count = all(".pane:not([hidden])").length;
  arranged.style.setProperty("--columns", Math.min(count, arranged.clientWidth > arranged.clientHeight * 1.2 ? 4 : 2));
  for (const pane of shownPanes()) {
    for (const other of shownPanes()) if (other.element.dataset.view === pane.element.dataset.view) pane.levelWith(other);
  }
  // One scale for all, so that the two breasts can be compared. An image without an outline may need its own.
  const sized = shownPanes().filter((pane) => Number.isFinite(pane.tightestScale));
  const scale = Math.max(0, ...sized.filter((pane) => pane.element.dataset.analysis).map((pane) => pane.tightestScale));
  for (const pane of sized) pane.fit(Math.max(scale, pane.tightestScale));
}

function setOverlay(button, isOn) {
  button.ariaPressed = isOn;
  viewer.classList.toggle(`no-${button.dataset.overlay}`, !isOn);
  localStorage.setItem(button.dataset.overlay, isOn);
}

function setAdding(isOn) {
  viewer.classList.toggle("adding", isOn);
  if (addButton) addButton.ariaPressed = isOn;
  if (addButton) addButton.textContent = isOn ? "Drag a box around it" : "Add a missed cluster";
}

function magnify(crop) {
  markIndex = all(".crop").indexOf(crop);
  arrange(crop.dataset.pane);
  active = panes.get(document.getElementById(crop.dataset.pane));
  active.magnify(crop.dataset.box.split(" ").map(Number));
  active.element.scrollIntoView({ block: "nearest" });
}

function stepThroughMarks(step) {
  const crops = all(".crop");
  if (!crops.length || viewer.classList.contains("no-marks")) return;
  const crop = crops.at((markIndex < 0 && step < 0 ? -1 : markIndex + step) % crops.length);
  crop.focus();
  magnify(crop);
}

const toggleAlone = (pane) => arrange(layout === pane.element.id ? "all" : pane.element.id);
const current = () => (shownPanes().includes(active) ? [active] : shownPanes());

async function decide(action, fields) {
  const response = await fetch(action, { method: "POST", body: new URLSearchParams(fields) }).catch(() => null);
  if (response?.redirected) return location.assign(`/signin?next=${location.pathname}`);
  tell(response?.ok ? "" : `The decision was not saved. ${response ? await causeOf(response) : "The node does not answer."}`);
  await refresh();
}

function addCluster(pane, from, to) {
  if (!pane.element.dataset.analysis) return tell("Only an analyzed image takes decisions.");
  if (Math.abs(to.x - from.x) < 4 || Math.abs(to.y - from.y) < 4) {
    const half = CLICKED_BOX_MM / 2 / pane.scale;
    [from, to] = [-half, half].map((shift) => ({ x: to.x + shift, y: to.y + shift }));
  }
  const box = [from, to].map((point) => pane.toStored(point)).flatMap(({ x, y }) => [x, y]);
  const fields = { csrf: document.querySelector("[name=csrf]").value, verdict: "added", analysis_id: pane.element.dataset.analysis };
  setAdding(false);
  setOverlay(viewer.querySelector("[data-overlay=marks]"), true);
  decide(`/images/${pane.element.dataset.image}/decisions`, [...Object.entries(fields), ...box.map((value) => ["box", value])]);
}

viewer.addEventListener("submit", (event) => {
  event.preventDefault();
  decide(event.submitter.getAttribute("formaction") ?? event.target.action, new FormData(event.target, event.submitter));
});

viewer.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  if (button.dataset.layout) arrange(button.dataset.layout);
  if (button.dataset.overlay) setOverlay(button, button.ariaPressed !== "true");
  if (button.dataset.zoom) for (const pane of current()) pane.zoom(Number(button.dataset.zoom));
  if (button.dataset.box) magnify(button);
  if (button === addButton) setAdding(!isAdding());
  if (button.id === "fit") {
    for (const slider of all("[type=range]")) slider.value = 1;
    viewer.style.removeProperty("--window");
    arrange();
  }
});

viewer.addEventListener("input", () => {
  viewer.style.setProperty("--window", all("[type=range]").map(({ id, value }) => `${id}(${value})`).join(" "));
});

viewer.addEventListener("focusin", ({ target }) => (active = paneAt(target) ?? active));
viewer.addEventListener("dblclick", ({ target }) => paneAt(target) && toggleAlone(paneAt(target)));

viewer.addEventListener("wheel", (event) => {
  const pane = paneAt(event.target);
  if (!pane || (event.deltaY > 0 && !pane.isZoomed && !event.ctrlKey)) return; // the page scrolls on
  event.preventDefault();
  (active = pane).zoom(Math.exp(-Math.max(Math.min(event.deltaY, 120), -120) / 400), pointOf(event));
}, { passive: false });

viewer.addEventListener("pointerdown", (event) => {
  const pane = paneAt(event.target);
  if (!pane || event.button) return;
  (active = pane).element.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, pointOf(event));
  if (isAdding() && !draft) draft = { from: pointOf(event), box: pane.stored.appendChild(svgElement("rect", { class: "draft" })) };
});

viewer.addEventListener("pointermove", (event) => {
  const [before, now] = [pointers.get(event.pointerId), pointOf(event)];
  if (!before) return;
  pointers.set(event.pointerId, now);
  const other = [...pointers.values()].find((point) => point !== now);
  if (other) {
    const distanceTo = (point) => Math.hypot(point.x - other.x, point.y - other.y) || 1;
    active.zoom(distanceTo(now) / distanceTo(before), other);
  } else if (draft) {
    const [a, b] = [active.toStored(draft.from), active.toStored(now)];
    const box = { x: Math.min(a.x, b.x), y: Math.min(a.y, b.y), width: Math.abs(a.x - b.x), height: Math.abs(a.y - b.y) };
    for (const [name, value] of Object.entries(box)) draft.box.setAttribute(name, value);
  } else {
    active.pan(now.x - before.x, now.y - before.y);
  }
});

for (const type of ["pointerup", "pointercancel"]) {
  viewer.addEventListener(type, (event) => {
    pointers.delete(event.pointerId);
    if (draft && type === "pointerup") addCluster(active, draft.from, pointOf(event));
    draft?.box.remove();
    draft = undefined;
  });
}

const PANS = { arrowleft: [60, 0], arrowright: [-60, 0], arrowup: [0, 60], arrowdown: [0, -60] };
const ZOOMS = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 };

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const key = event.key.toLowerCase();
  const [focused, button] = [paneAt(event.target), all("[data-key]").find((each) => each.dataset.key === key)];
  if (button) button.click();
  else if (key === "n" || key === "p") stepThroughMarks(key === "n" ? 1 : -1);
  else if (key in ZOOMS) for (const pane of current()) pane.zoom(ZOOMS[key]);
  else if (key in PANS && viewer.contains(event.target) && active?.isZoomed) active.pan(...PANS[key]);
  else if (key === "enter" && focused) isAdding() ? addCluster(focused, focused.middle, focused.middle) : toggleAlone(focused);
  else if (key === "escape") isAdding() ? setAdding(false) : arrange("all");
  else return;
  event.preventDefault();
});

document.addEventListener("refreshed", () => arranged.isConnected || arrange());
addEventListener("resize", () => {
  const zoomed = shownPanes().filter((pane) => pane.isZoomed).map((pane) => [pane, pane.x, pane.y, pane.scale]);
  arrange();
  for (const [pane, ...view] of zoomed) pane.show(...view);
});

for (const button of all("[data-overlay]")) {
  setOverlay(button, (localStorage.getItem(button.dataset.overlay) ?? button.ariaPressed) === "true");
}
for (const button of all("[data-key]")) button.ariaKeyShortcuts = button.dataset.key;
arrange();
