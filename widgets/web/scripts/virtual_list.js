// A list that builds only the rows in view, so that its length costs nothing.

import { element } from "./dom.js";

export const ROW_HEIGHT = 26;
const SPARE_ROWS = 8;

export class VirtualList {
  constructor(viewport, drawRow) {
    this.viewport = viewport;
    this.drawRow = drawRow;
    this.length = 0;
    this.window = element("div");
    this.track = element("div", { style: { boxSizing: "border-box" } }, this.window);
    viewport.append(this.track);
    viewport.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(viewport);
  }

  get pageRows() {
    return Math.floor(this.viewport.clientHeight / ROW_HEIGHT);
  }

  resize(length) {
    this.length = length;
    this.track.style.paddingTop = "0";
    this.track.style.height = `${length * ROW_HEIGHT}px`;
    this.viewport.scrollTop = 0;
    this.draw();
  }

  // A step to the next row scrolls by one row. A jump puts the row in the middle, among its neighbours.
  reveal(index) {
    const above = this.viewport.scrollTop - index * ROW_HEIGHT;
    const below = ROW_HEIGHT - this.viewport.clientHeight - above;
    if (Math.max(above, below) > 2 * ROW_HEIGHT) this.centre(index);
    else if (above > 0) this.viewport.scrollTop -= above;
    else if (below > 0) this.viewport.scrollTop += below;
    this.draw();
  }

  centre(index) {
    this.viewport.scrollTop = (index - Math.floor(this.pageRows / 2)) * ROW_HEIGHT;
  }

  draw() {
    const first = Math.max(0, Math.floor(this.viewport.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const end = Math.min(this.length, first + this.pageRows + 2 * SPARE_ROWS);
    const rows = [];
    for (let index = first; index < end; index++) rows.push(this.drawRow(index));
    this.track.style.paddingTop = `${first * ROW_HEIGHT}px`;
    this.window.replaceChildren(...rows);
  }
}
