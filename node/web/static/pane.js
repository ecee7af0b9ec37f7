// One image: pan, zoom, and full-resolution tiles once the preview is too coarse.
// The canvas is in millimetres. Its `stored` group is in the image's own pixels.

import { causeOf, tell } from "./console.js";

const TILE_PX = 1024;
const PREVIEW_PX = 1400;
const MIN_MM_PER_PX = 0.008;
const RULERS_MM = [0.5, 1, 2, 5, 10, 20, 50, 100];

export function svgElement(name, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

export class Pane {
  constructor(element) {
    this.element = element;
    this.canvas = element.querySelector(".canvas");
    this.stored = element.querySelector(".stored");
    this.preview = element.querySelector("image");
    this.isRight = element.classList.contains("right");
    this.isWhole = !("closeUp" in element.dataset);
    const { x, y, width, height } = this.canvas.viewBox.baseVal;
    this.content = { x, y, width, height };
    this.columns = Number(this.preview.getAttribute("width"));
    this.rows = Number(this.preview.getAttribute("height"));
    this.tiles = new Set();
    this.loadPreview();
  }

  // A picture that does not come must not pass for an empty one.
  loadPreview() {
    this.element.ariaBusy = "true";
    this.preview.addEventListener("load", () => {
      this.element.ariaBusy = "false";
      this.loadTiles();
    });
    this.preview.addEventListener("error", async () => {
      this.isBroken = true;
      const cause = await fetch(this.preview.dataset.href).then(causeOf, () => "The node does not answer.");
      const absent = Object.assign(document.createElement("p"), { className: "absent" });
      absent.textContent = `The image cannot be shown. ${cause}`;
      this.canvas.after(absent);
      this.element.ariaBusy = "false";
    });
    this.preview.setAttribute("href", this.preview.dataset.href);
  }

  get size() {
    return this.element.getBoundingClientRect();
  }

  get isZoomed() {
    return this.scale < this.fitScale;
  }

  // Millimetres per screen pixel at which the whole breast shows.
  get tightestScale() {
    return Math.max((this.content.width * 1.05) / this.size.width, (this.content.height * 1.02) / this.size.height);
  }

  // The two sides of a view stand at one height, as they were taken.
  levelWith({ content, element }) {
    if (!element.dataset.analysis || !this.element.dataset.analysis) return;
    const bottom = Math.max(this.content.y + this.content.height, content.y + content.height);
    this.content.y = Math.min(this.content.y, content.y);
    this.content.height = bottom - this.content.y;
  }

  fit(scale) {
    this.fitScale = scale;
    this.show(0, 0, scale);
  }

  magnify([x, y, width, height]) {
    this.show(x + width / 2, y + height / 2, 2.5 * Math.max(width / this.size.width, height / this.size.height));
  }

  pan(dx, dy) {
    this.show(this.x - dx * this.scale, this.y - dy * this.scale, this.scale);
  }

  // Keeps the point under the pointer where it is.
  zoom(factor, at = this.middle) {
    const scale = Math.max(this.scale / factor, MIN_MM_PER_PX);
    const shift = this.scale - scale;
    this.show(this.x + (at.x - this.middle.x) * shift, this.y + (at.y - this.middle.y) * shift, scale);
  }

  get middle() {
    const { x, y, width, height } = this.size;
    return { x: x + width / 2, y: y + height / 2 };
  }

  toStored({ x, y }) {
    return new DOMPoint(x, y).matrixTransform(this.stored.getScreenCTM().inverse());
  }

  toScreen(point) {
    return point.matrixTransform(this.stored.getScreenCTM());
  }

  // Every view goes through here. The room to pan shrinks with the zoom, so zooming out always ends at the fit.
  show(x, y, wantedScale) {
    const scale = (this.scale = wantedScale < this.fitScale * 0.999 ? wantedScale : this.fitScale);
    const { content, size, fitScale } = this;
    const room = Math.min(fitScale - scale, fitScale / 2);
    const fitted = { x: ((this.isRight ? -size.width : size.width) * fitScale) / 2, y: content.y + content.height / 2 };
    const within = (value, low, length) => Math.min(Math.max(value, low), low + length);
    this.x = within(within(x, content.x, content.width), fitted.x - room * size.width, 2 * room * size.width);
    this.y = within(within(y, content.y, content.height), fitted.y - room * size.height, 2 * room * size.height);
    const [width, height] = [size.width * scale, size.height * scale];
    this.canvas.setAttribute("viewBox", `${this.x - width / 2} ${this.y - height / 2} ${width} ${height}`);
    this.element.style.setProperty("--mm-per-px", scale);
    this.element.classList.toggle("zoomed", this.isZoomed);
    const ruler = this.element.querySelector(".ruler");
    const length = RULERS_MM.find((mm) => mm / scale > 40) ?? 100;
    ruler.textContent = `${length} mm`;
    ruler.style.width = `${length / scale}px`;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.loadTiles(), 120);
  }

  loadTiles() {
    const { left, top, right, bottom, width, height } = this.size;
    if (!width || this.isBroken || this.element.ariaBusy === "true") return;
    const [one, other] = [this.toStored({ x: left, y: top }), this.toStored({ x: right, y: bottom })];
    const screenPerStored = (Math.hypot(width, height) * devicePixelRatio) / Math.hypot(one.x - other.x, one.y - other.y);
    if (!this.isZoomed && screenPerStored * Math.max(this.rows, this.columns) <= PREVIEW_PX) return;
    for (const y of tileStarts(one.y, other.y, this.rows)) {
      for (const x of tileStarts(one.x, other.x, this.columns)) this.loadTile(x, y);
    }
  }

  loadTile(x, y) {
    const [width, height] = [Math.min(TILE_PX, this.columns - x), Math.min(TILE_PX, this.rows - y)];
    const href = `/images/${this.element.dataset.image}/region?x=${x}&y=${y}&w=${width}&h=${height}`;
    if (this.tiles.has(href)) return;
    this.tiles.add(href);
    const tile = svgElement("image", { href, x: x - 0.5, y: y - 0.5, width, height, preserveAspectRatio: "none" });
    tile.addEventListener("error", () => {
      tile.remove();
      this.tiles.delete(href);
      tell("A part of the image did not load, and is shown at reduced resolution.");
    });
    this.preview.parentNode.append(tile);
  }
}

function* tileStarts(one, other, extent) {
  const first = Math.max(Math.floor(Math.min(one, other) / TILE_PX), 0) * TILE_PX;
  for (let start = first; start < Math.min(Math.max(one, other), extent); start += TILE_PX) yield start;
}
