// The pointer on the images: one drags or draws a box, two pinch.

import { svgElement } from "./pane.js";

const pointOf = (event) => ({ x: event.clientX, y: event.clientY });

export class Gestures {
  pointers = new Map();

  // `host` has paneAt(target), activate(pane), isAdding() and addCluster(pane, from, to).
  constructor(element, host) {
    this.host = host;
    element.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    element.addEventListener("pointerdown", (event) => this.press(event));
    element.addEventListener("pointermove", (event) => this.move(event));
    element.addEventListener("pointerup", (event) => this.release(event));
    element.addEventListener("pointercancel", () => this.cancel());
  }

  // What the pointers do until they are lifted no longer counts.
  cancel() {
    this.pointers.clear();
    this.dropDraft();
  }

  dropDraft() {
    this.draft?.box.remove();
    this.draft = undefined;
  }

  wheel(event) {
    const pane = this.host.paneAt(event.target);
    if (!pane || (event.deltaY > 0 && !pane.isZoomed && !event.ctrlKey)) return; // the page scrolls on
    event.preventDefault();
    this.host.activate(pane);
    pane.zoom(Math.exp(-Math.max(Math.min(event.deltaY, 120), -120) / 400), pointOf(event));
  }

  press(event) {
    if (event.isPrimary) this.cancel();
    this.dropDraft(); // a second finger makes it a pinch, wherever it lands
    const pane = this.host.paneAt(event.target);
    if (!pane || event.button) return;
    if (!this.pointers.size) this.host.activate((this.pane = pane));
    this.pane.element.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, pointOf(event));
    if (!this.host.isAdding() || !event.isPrimary) return;
    // Kept in stored pixels, as the image may be zoomed or panned before the box is done.
    this.draft = { from: pane.toStored(pointOf(event)), box: pane.stored.appendChild(svgElement("rect", { class: "draft" })) };
  }

  move(event) {
    const [before, now] = [this.pointers.get(event.pointerId), pointOf(event)];
    if (!before) return;
    this.pointers.set(event.pointerId, now);
    const other = [...this.pointers.values()].find((point) => point !== now);
    if (other) {
      const distanceTo = (point) => Math.hypot(point.x - other.x, point.y - other.y) || 1;
      this.pane.zoom(distanceTo(now) / distanceTo(before), other);
    } else if (this.draft) {
      const [a, b] = [this.draft.from, this.pane.toStored(now)];
      const box = { x: Math.min(a.x, b.x), y: Math.min(a.y, b.y), width: Math.abs(a.x - b.x), height: Math.abs(a.y - b.y) };
      for (const [name, value] of Object.entries(box)) this.draft.box.setAttribute(name, value);
    } else {
      this.pane.pan(now.x - before.x, now.y - before.y);
    }
  }

  release(event) {
    const from = this.draft?.from;
    this.pointers.delete(event.pointerId);
    this.dropDraft();
    if (from) this.host.addCluster(this.pane, this.pane.toScreen(from), pointOf(event));
  }
}
