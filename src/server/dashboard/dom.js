// Views are plain values, and this is the only place where they become DOM. A string in a view
// can only become a text node or an attribute's value, never markup.

const SVG = "http://www.w3.org/2000/svg";
/** Control characters, and those that reorder the text around them. */
// oxlint-disable-next-line no-control-regex
const INVISIBLE = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** What the user can change in a field. The view decides these too, so no field shows one thing and means another. */
const LIVE = ["value", "checked"];

/** @type {WeakMap<Node, Attributes>} */
const applied = new WeakMap();

/**
 * @param {string} selector a tag and its classes, such as `p.note`
 * @param {Attributes} [attributes] `key` keeps an element, with its focus, when its place changes
 * @param {Content[]} children
 * @returns {View}
 */
export function h(selector, attributes = {}, ...children) {
  const [tag = "div", ...classes] = selector.split(".");
  const names = [...classes, attributes.class].filter(Boolean).join(" ");
  return { tag, attributes: { ...attributes, class: names || undefined }, children: flat(children) };
}

/** @param {Content} content @returns {(View | string)[]} */
function flat(content) {
  if (Array.isArray(content)) return content.flatMap(flat);
  if (content === null || content === undefined || content === false) return [];
  if (typeof content === "object") return [content];
  return [String(content).replace(INVISIBLE, (c) => `\\u{${c.charCodeAt(0).toString(16)}}`)];
}

/**
 * Makes an element's children match the content, and keeps the nodes that it can.
 * @param {Element} parent @param {Content} content @returns {void}
 */
export function patch(parent, content) {
  patchChildren(parent, flat(content));
}

/** @param {Element} parent @param {(View | string)[]} views @returns {void} */
function patchChildren(parent, views) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of [...parent.childNodes].toReversed()) {
    const kind = node instanceof Element ? `${node.localName} ${String(applied.get(node)?.key)}` : "";
    if (spare.has(kind)) spare.get(kind)?.push(node);
    else spare.set(kind, [node]);
  }
  const nodes = views.map((view) => {
    const kind = typeof view === "string" ? "" : `${view.tag} ${String(view.attributes.key)}`;
    return update(spare.get(kind)?.pop(), view, parent);
  });
  for (const unused of spare.values()) {
    for (const node of unused) node.remove();
  }
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {ChildNode | undefined} node @param {View | string} view @param {Element} parent @returns {ChildNode} */
function update(node, view, parent) {
  if (typeof view === "string") {
    if (node && node.nodeValue !== view) node.nodeValue = view;
    return node ?? document.createTextNode(view);
  }
  const space = view.tag === "svg" ? SVG : parent.namespaceURI;
  const element = node instanceof Element ? node : document.createElementNS(space, view.tag);
  const before = applied.get(element) ?? {};
  for (const name of Object.keys({ ...before, ...view.attributes })) {
    const value = view.attributes[name];
    if (value === before[name] || name === "key" || LIVE.includes(name)) continue;
    if (name.startsWith("on")) Reflect.set(element, name, value ?? null);
    // The page's policy forbids `style` attributes, and allows this.
    else if (name.startsWith("--") && element instanceof HTMLElement) element.style.setProperty(name, String(value ?? ""));
    else if (value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, String(value));
  }
  applied.set(element, view.attributes);
  patchChildren(element, view.children);
  for (const name of LIVE) {
    const value = view.attributes[name];
    if (value !== undefined && Reflect.get(element, name) !== value) Reflect.set(element, name, value);
  }
  return element;
}
