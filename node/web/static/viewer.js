// The study page: layout, overlays and keys, and the reader's decisions.

import { tell } from "./console.js";
import { Gestures } from "./gestures.js";
import { submit, undoLast } from "./outbox.js";
import { Pane } from "./pane.js";

const CLICKED_BOX_MM = 10;
const BREAST_ASPECT = 0.55; // width over height
const viewer = document.getElementById("viewer");
const addButton = document.getElementById("add");
const panes = new WeakMap();
let layout = "all"; // or a view, or the id of one pane
let arranged, active;
let findingId; // of the finding that was magnified last
let isOnFinding = false;

const all = (selector) => [...viewer.querySelectorAll(selector)];
const usable = (pane) => (pane?.isBroken ? undefined : pane);
const paneAt = (target) => usable(panes.get(target.closest(".pane")));
const shownPanes = () => all(".pane:not([hidden])").flatMap((element) => usable(panes.get(element)) ?? []);
const current = () => (shownPanes().includes(active) ? [active] : shownPanes());
const isAdding = () => viewer.classList.contains("adding");
const gestures = new Gestures(viewer, { paneAt, isAdding, addCluster, activate: (pane) => (active = pane) });

// Pairs come first, so one row or an even number of columns keeps each of them back to back.
function columnsFor(count, { clientWidth, clientHeight }) {
  const size = (columns) => Math.min(clientWidth / columns / BREAST_ASPECT, clientHeight / Math.ceil(count / columns));
  const choices = [2, 4, 6, count].filter((columns) => columns <= count && (columns <= 2 || clientWidth / columns >= 160));
  return choices.reduce((best, columns) => (size(columns) > size(best) ? columns : best));
}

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
  isOnFinding &&= layout === document.getElementById(findingId)?.dataset.pane;
  showFinding();
  arranged = document.getElementById("panes");
  arranged.style.setProperty("--columns", columnsFor(all(".pane:not([hidden])").length, arranged));
  for (const pane of shownPanes()) {
    for (const other of shownPanes()) if (other.element.dataset.pair === pane.element.dataset.pair) pane.levelWith(other);
  }
  // One scale for whole breasts, so that they can be compared. An image without an outline may need more room.
  const sized = shownPanes().filter((pane) => Number.isFinite(pane.tightestScale));
  const scale = Math.max(0, ...sized.filter((pane) => pane.isWhole && pane.element.dataset.analysis).map((pane) => pane.tightestScale));
  for (const pane of sized) pane.fit(Math.max(pane.isWhole ? scale : 0, pane.tightestScale));
}

function setOverlay(button, isOn) {
  button.ariaPressed = isOn;
  viewer.classList.toggle(`no-${button.dataset.overlay}`, !isOn);
  localStorage.setItem(button.dataset.overlay, isOn);
}

function setAdding(isOn) {
  gestures.dropDraft();
  viewer.classList.toggle("adding", isOn);
  addButton.ariaPressed = isOn;
  // Enter now means the cross on an image, and no longer the button that was used last.
  if (isOn) current().find((pane) => pane.element.dataset.analysis)?.element.focus();
}

function showFinding() {
  for (const finding of all(".finding")) finding.classList.toggle("current", isOnFinding && finding.id === findingId);
}

function magnify(finding) {
  [findingId, isOnFinding] = [finding.id, true];
  arrange(finding.dataset.pane);
  active = panes.get(document.getElementById(finding.dataset.pane));
  usable(active)?.magnify(finding.dataset.box.split(" ").map(Number));
  finding.querySelector(".crop").focus({ preventScroll: true });
  const list = viewer.querySelector(".findings");
  list.scrollTop += finding.getBoundingClientRect().top - list.getBoundingClientRect().top - 8;
  for (const element of [active.element, finding]) element.scrollIntoView({ block: "nearest" });
}

function stepThroughMarks(step) {
  const findings = all(".finding[data-pane]");
  if (!findings.length || viewer.classList.contains("no-marks")) return;
  const index = findings.findIndex((each) => each.id === findingId);
  magnify(findings.at((index < 0 && step < 0 ? -1 : index + step) % findings.length));
}

const toggleAlone = (pane) => arrange(layout === pane.element.id ? "all" : pane.element.id);

function addCluster(pane, from, to) {
  const { analysis, image } = pane.element.dataset;
  if (!analysis) return tell("Only an analyzed image takes decisions.");
  if (Math.abs(to.x - from.x) < 4 || Math.abs(to.y - from.y) < 4) {
    const [half, x, y] = [CLICKED_BOX_MM / 2 / pane.scale, (from.x + to.x) / 2, (from.y + to.y) / 2];
    [from, to] = [-half, half].map((shift) => ({ x: x + shift, y: y + shift }));
  }
  const box = [from, to].map((point) => pane.toStored(point)).flatMap(({ x, y }) => [["box", x], ["box", y]]);
  setAdding(false);
  setOverlay(viewer.querySelector("[data-overlay=marks]"), true);
  submit(`/images/${image}/decisions`, [["verdict", "added"], ["analysis_id", analysis], ...box], `Add a cluster in ${pane.element.ariaLabel}`);
}

viewer.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  event.preventDefault();
  submit(form.getAttribute("action"), new FormData(form, submitter), submitter.ariaLabel);
  // The list closes up over what is taken back, and the next key must not meet another decision's button.
  if (!submitter.name) form.closest("section").focus({ preventScroll: true });
});

viewer.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  if (event.detail > 1 && (button.form || button === addButton)) return event.preventDefault();
  if (button.dataset.layout) arrange(button.dataset.layout);
  if (button.dataset.overlay) setOverlay(button, button.ariaPressed !== "true");
  if (button.dataset.zoom) for (const pane of current()) pane.zoom(Number(button.dataset.zoom));
  if (button.matches(".crop")) magnify(button.closest(".finding"));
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

// A slider keeps the arrows only for somebody who came to it by the keyboard.
viewer.addEventListener("pointerup", () => setTimeout(() => viewer.querySelector("[type=range]:focus")?.blur()));
viewer.querySelector(".menu").addEventListener("toggle", ({ target }) => target.open && target.lastElementChild.scrollIntoView({ block: "nearest" }));
viewer.addEventListener("focusin", ({ target }) => (active = paneAt(target) ?? active));
viewer.addEventListener("dblclick", ({ target }) => paneAt(target) && toggleAlone(paneAt(target)));

const PANS = { arrowleft: [60, 0], arrowright: [-60, 0], arrowup: [0, 60], arrowdown: [0, -60] };
const ZOOMS = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 };

document.addEventListener("keydown", (event) => {
  const { target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || viewer.hidden || target.matches("input:not([type=range]), select")) return;
  const key = event.key.toLowerCase();
  const [focused, button] = [paneAt(target), all("[data-key]").find((each) => each.dataset.key === key)];
  const zoomed = current().filter((pane) => pane.isZoomed);
  if (button) event.repeat || button.click();
  else if (key === "n" || key === "p") stepThroughMarks(key === "n" ? 1 : -1);
  else if (key === "u") undoLast();
  else if (key in ZOOMS) for (const pane of current()) pane.zoom(ZOOMS[key]);
  else if (key in PANS && zoomed.length && !target.matches("input")) for (const pane of zoomed) pane.pan(...PANS[key]);
  else if (key === "enter" && isAdding()) for (const pane of current().slice(0, 1)) addCluster(pane, pane.middle, pane.middle);
  else if (key === "enter" && focused) event.repeat || toggleAlone(focused);
  else if (key === "escape" && !viewer.querySelector(".menu[open]")) isAdding() ? setAdding(false) : arrange("all");
  else return;
  event.preventDefault();
}, { capture: true }); // before a menu closes on the same Escape

document.addEventListener("refreshed", () => {
  if (arranged.isConnected) return showFinding();
  gestures.cancel();
  isOnFinding = false;
  arrange();
});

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
