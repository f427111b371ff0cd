// What the operator has chosen to look at, and when the page is drawn.

/** The least time between two drawings that no input asked for. */
const FRAME_MS = 200;

export const view = {
  /** The id of a thread, a team, a turn or an item. */
  selected: "",
  /** The item whose arrow the pointer was last on. */
  hovered: "",
  filter: "",
  hideStopped: false,
  /** @type {Set<string>} */
  folded: new Set(),
  /** @type {"messages" | "board" | "output"} */
  tab: "messages",
  /** The timeline's length and end. Without a length it fits all history; without an end it follows the clock. */
  span: /** @type {number | undefined} */ (undefined),
  end: /** @type {number | undefined} */ (undefined),
  /** @type {{text: string, failed: boolean} | undefined} */
  notice: undefined,
  /** @type {{title: string, text: string, choices: [string, () => unknown][]} | undefined} */
  question: undefined,
};

let draw = () => {};
let isDue = false;
let lastDrawingMs = 0;

/** @param {() => void} drawing @returns {void} */
export function drawWith(drawing) {
  draw = drawing;
  draw();
}

/** Draws soon. A burst of events costs one drawing, and a large page is drawn less often. @returns {void} */
export function redraw() {
  if (isDue) return;
  isDue = true;
  setTimeout(() => {
    isDue = false;
    const start = performance.now();
    draw();
    lastDrawingMs = performance.now() - start;
  }, Math.max(FRAME_MS, 5 * lastDrawingMs));
}

/** Applies the operator's choice, and draws at once. @param {Partial<typeof view>} choice @returns {void} */
export function choose(choice) {
  Object.assign(view, choice);
  draw();
}
