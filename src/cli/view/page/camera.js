// The viewport's position and scale. Cell coordinates are BigInts, because they can exceed a Number's exact range.

/** @typedef {[bigint, bigint, bigint, bigint]} Box Left, top, right and bottom. */

/** The zoom levels in pixels per cell, in descending order. */
const SCALES = [64, 48, 32, 24, 16, 12, 10, 8, 6, 5, 4, 3, 2, ...Array.from({ length: 11 }, (_, power) => 2 ** -power)];

/** @type {(value: bigint, low: bigint, high: bigint) => bigint} */
const clampBigInt = (value, low, high) => {
  if (value < low) return low;
  if (value > high) return high;
  return value;
};

export class Camera {
  /** The cell at the centre of the canvas. `fraction` is the centre's offset within that cell. */
  cell = [0n, 0n];
  fraction = [0, 0];
  scale = 4;
  /** @type {Box} */
  bounds = [0n, 0n, 1n, 1n];
  maxCells = 1;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.canvas = canvas;
  }

  get size() {
    return [this.canvas.width, this.canvas.height];
  }

  /** Centres the view on `box`, at a scale that shows all of it if possible. @param {Box} box */
  frameBox(box) {
    const sides = [0, 1].map((axis) => Number(box[axis + 2] - box[axis]));
    const fitsCanvas = (/** @type {number} */ scale) =>
      sides.every((side, axis) => side > 2 ** 40 || side * scale <= this.size[axis]);
    this.cell = [0, 1].map((axis) => (box[axis] + box[axis + 2]) / 2n);
    this.fraction = [0, 0];
    this.scale = sides.every((side) => side > 2 ** 40)
      ? 4
      : (SCALES.find((scale) => scale <= 32 && fitsCanvas(scale)) ?? 1);
    this.enforceCellLimit();
  }

  /** Translates the displayed world by `pixels`, and clamps the centre to `bounds`. @param {number[]} pixels */
  panBy(pixels) {
    for (const axis of [0, 1]) {
      const position = this.fraction[axis] - pixels[axis] / this.scale;
      const cell = this.cell[axis] + BigInt(Math.floor(position));
      this.cell[axis] = clampBigInt(cell, this.bounds[axis], this.bounds[axis + 2] - 1n);
      this.fraction[axis] = cell === this.cell[axis] ? position - Math.floor(position) : this.fraction[axis];
    }
  }

  /** Zooms in by `steps` levels, keeping the world position under `pixel` fixed. @param {number} steps @param {number[]} pixel */
  zoomBy(steps, pixel) {
    const previousScale = this.scale;
    const offset = pixel.map((coordinate, axis) => coordinate - this.size[axis] / 2);
    this.scale = SCALES[SCALES.indexOf(previousScale) - steps] ?? previousScale;
    this.enforceCellLimit();
    this.panBy(offset.map((pixels) => pixels * (1 - this.scale / previousScale)));
  }

  /** Zooms in until at most `maxCells` cells are visible, or the scale is 1. */
  enforceCellLimit() {
    const countVisibleCells = () => {
      const [left, top, right, bottom] = this.getVisibleBox();
      return Number((right - left) * (bottom - top));
    };
    while (this.scale < 1 && countVisibleCells() > this.maxCells) this.scale *= 2;
  }

  /** Returns the cell under the canvas position `pixel`. @param {number[]} pixel */
  pixelToCell(pixel) {
    return pixel.map(
      (coordinate, axis) =>
        this.cell[axis] + BigInt(Math.floor(this.fraction[axis] + (coordinate - this.size[axis] / 2) / this.scale)),
    );
  }

  /** Returns the canvas position of the top-left corner of `cell`. @param {bigint[]} cell */
  cellToPixel(cell) {
    return cell.map((coordinate, axis) =>
      Math.round((Number(coordinate - this.cell[axis]) - this.fraction[axis]) * this.scale + this.size[axis] / 2),
    );
  }

  /**
   * Returns the visible cells. Below a scale of 1, the box is aligned so that a pixel always averages the same cells.
   * @returns {Box}
   */
  getVisibleBox() {
    const step = BigInt(Math.max(1, 1 / this.scale));
    const alignDown = (/** @type {bigint} */ coordinate) => coordinate - (((coordinate % step) + step) % step);
    const [left, top] = this.pixelToCell([0, 0]).map(alignDown);
    const [right, bottom] = this.pixelToCell(this.size).map((coordinate) => alignDown(coordinate) + step);
    const [x0, y0, x1, y1] = this.bounds;
    return [
      clampBigInt(left, x0, x1 - 1n),
      clampBigInt(top, y0, y1 - 1n),
      clampBigInt(right, x0 + 1n, x1),
      clampBigInt(bottom, y0 + 1n, y1),
    ];
  }
}
