// What the operator has chosen to look at or has typed, and when the page is drawn.

/** The least time between two drawings that no input asked for. */
const FRAME_MS = 200;
const STORAGE_KEY = `teamwake view ${location.pathname}`;

/** What survives a reload of this tab. */
const lasting = {
  /** The server's directory. All the rest belongs to that project. @type {string | null | undefined} */
  project: undefined,
  /** The id of a thread, a team, a turn or an item. */
  selected: "",
  filter: "",
  hideStopped: false,
  /** @type {string[]} */
  folded: [],
  /** @type {Tab} */
  tab: "jobs",
  /** Whether the tabs have the timeline's room too. */
  isEnlarged: false,
  /** What is typed in each field, and not yet sent. @type {Record<string, string>} */
  drafts: {},
  /** The alerts that the operator wants no more. @type {string[]} */
  dismissed: [],
};

export const view = {
  ...lasting,
  .../** @type {Partial<typeof lasting>} */ (JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "{}")),
  /** The item whose arrow the pointer was last on. */
  hovered: "",
  /** How many entries each list shows, where that is more than at first. @type {Record<string, number>} */
  shown: {},
  /** Which long texts and other parts are unfolded. @type {Record<string, boolean>} */
  opened: {},
  /** The timeline's length and end. Without a length it fits all that is read; without an end it follows the clock. */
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
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify(Object.fromEntries(Object.entries(view).filter(([name]) => name in lasting))));
}

/** Another project's server can have the same address, and the same ids. @param {string | null} project @returns {void} */
export function enterProject(project) {
  const isOther = view.project !== undefined && view.project !== project;
  choose({ ...(isOther && { ...lasting, shown: {}, opened: {}, notice: undefined }), project });
}

/** @param {string} field @param {string} text @returns {void} */
export const setDraft = (field, text) => choose({ drafts: { ...view.drafts, [field]: text } });

/** @param {string[]} fields @returns {void} */
export const forgetDrafts = (...fields) =>
  choose({ drafts: Object.fromEntries(Object.entries(view.drafts).filter(([field]) => !fields.includes(field))) });

/** @param {string} part @param {boolean} isOpen @returns {void} */
export const setOpened = (part, isOpen) => choose({ opened: { ...view.opened, [part]: isOpen } });

/** Brings a part of the page into view, where the page is too long to show all. @param {string} selector @returns {void} */
export const reveal = (selector) => document.querySelector(selector)?.scrollIntoView({ block: "nearest" });
