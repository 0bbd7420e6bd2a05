// @ts-check
// The theme switch and the filters. The page is complete without them.
"use strict";

/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
const all = (selector, within = document) => Array.from(within.querySelectorAll(selector));

const [theme] = all("#theme");
const [matches] = all("#matches");
const form = /** @type {HTMLFormElement} */ (all("#filters")[0]);
const search = /** @type {HTMLInputElement} */ (all("#search")[0]);
const kind = /** @type {HTMLSelectElement} */ (all("#class")[0]);

/** @type {(isDark: boolean) => void} */
const showTheme = (isDark) => theme.setAttribute("aria-pressed", String(isDark));
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
showTheme(systemIsDark.matches);
systemIsDark.addEventListener("change", () => document.documentElement.dataset.theme || showTheme(systemIsDark.matches));
theme.addEventListener("click", () => {
  const isDark = theme.getAttribute("aria-pressed") !== "true";
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  showTheme(isDark);
});

/** @type {(element: Element | null) => string} */
const textOf = (element) => (element?.textContent ?? "").toLowerCase();

/** A finding or a change: what it says itself, and the evidence folded under it. */
const entries = all(".finding, .change").map((element) => ({
  element,
  text: textOf(element.querySelector(".about, summary")),
  fold: element instanceof HTMLDetailsElement ? element : element.querySelector("details"),
  evidence: all(".evidence", element).map((one) => ({ element: one, text: textOf(one), path: one.dataset.path ?? "" })),
}));

/**
 * `in:src/` asks for a folder, `in:src/*` for the files directly in it, and `#12` for that number and not `#123`.
 * @type {(term: string) => (text: string, path: string) => boolean}
 */
function matcher(term) {
  if (term.startsWith("in:")) {
    const folder = term.slice(3).replace(/\*$/, "");
    return (_, path) =>
      path !== "" && path.toLowerCase().startsWith(folder) && !(term.endsWith("*") && path.includes("/", folder.length));
  }
  const number = /^#\d+$/.test(term) && new RegExp(`${term}(?!\\d)`);
  return (text) => (number ? number.test(text) : text.includes(term));
}

/** Unfolding more than this many entries at once would bury the list. */
const MAX_UNFOLDED = 12;
/** @type {HTMLDetailsElement[]} */
let unfolded = [];

function applyFilters() {
  const words = search.value.toLowerCase().match(/(?:[^\s"]|"[^"]*"?)+/g) ?? [];
  const terms = words.map((word) => matcher(word.replaceAll('"', "")));
  /** @type {HTMLDetailsElement[]} */
  const toUnfold = [];
  for (const { element, text, fold, evidence } of entries) {
    const open = terms.filter((term) => !term(text, element.dataset.path ?? ""));
    evidence.forEach((one) => (one.element.hidden = !open.every((term) => term(one.text, one.path))));
    const isInEvidence = open.length > 0 && evidence.some((one) => !one.element.hidden);
    const group = /** @type {HTMLElement | null} */ (element.closest(".group"));
    const isOfKind = !group || !kind.value || group.dataset.class === kind.value;
    element.hidden = !isOfKind || (open.length > 0 && !isInEvidence);
    if (fold && isInEvidence && isOfKind) toUnfold.push(fold);
  }
  unfolded.forEach((fold) => (fold.open = false));
  unfolded = toUnfold.slice(0, MAX_UNFOLDED).filter((fold) => !fold.open);
  unfolded.forEach((fold) => (fold.open = true));
  all(".group, .changes").forEach((list) => (list.hidden = !list.querySelector(":is(.finding, .change):not([hidden])")));

  /** @type {(selector: string) => string} */
  const tally = (selector) => `${all(`${selector}:not([hidden])`).length} of ${all(selector).length}`;
  const isFiltered = terms.length > 0 || kind.value !== "";
  matches.textContent = isFiltered ? `Findings: ${tally(".finding")}. Corrections: ${tally(".change .evidence")}.` : "";
}

form.addEventListener("input", applyFilters);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("reset", () => {
  search.value = kind.value = "";
  applyFilters();
});
for (const link of all("[data-place]")) {
  link.addEventListener("click", () => {
    const place = link.dataset.place ?? "";
    search.value = /\s/.test(place) ? `in:"${place}"` : `in:${place}`;
    applyFilters();
  });
}
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
  }
});
theme.hidden = form.hidden = false;
