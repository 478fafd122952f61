// Text enters the page only through these functions, as text nodes.

/** @typedef {Record<string, string | number>} Attributes */

/**
 * @template {Element} Made
 * @param {Element} parent @param {Made} made @param {Attributes} attributes @param {string} text
 */
function attach(parent, made, attributes, text) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.textContent = text;
  return parent.appendChild(made);
}

/** @param {Element} parent @param {string} tag @param {Attributes} attributes */
function html(parent, tag, attributes = {}, text = "") {
  return attach(parent, document.createElement(tag), attributes, text);
}

/** @param {Element} parent @param {string} tag @param {Attributes} attributes */
function svg(parent, tag, attributes = {}, text = "") {
  return attach(parent, document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, text);
}

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {number} seconds */
function clock(seconds, digits = 3) {
  return `${seconds < 0 ? "-" : "+"}${Math.abs(seconds).toFixed(digits)}s`;
}

/** The least of 1, 2, 5, 10, 20 and so on, or their tenths, that is not below a number. @param {number} least */
function roundUp(least) {
  const decade = 10 ** Math.floor(Math.log10(least));
  return decade * ([1, 2, 5].find((factor) => decade * factor >= least) ?? 10);
}
