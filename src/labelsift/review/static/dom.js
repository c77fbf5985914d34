// Building blocks. Text always goes in as text nodes, so names are never read as markup.

import { decisions, imageUrl } from "./server.js";

export const $ = (selector) => document.querySelector(selector);

export function element(tagAndClasses, ...children) {
  const [tag, ...classes] = tagAndClasses.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.filter(Boolean));
  return node;
}

export function photo(row, size = "") {
  const image = new Image();
  const frame = element("div.photo", image);
  image.onerror = () => frame.replaceChildren("missing or changed");
  Object.assign(image, { loading: "lazy", alt: "", draggable: false, src: imageUrl(row) + size });
  return frame;
}

export function tile(row, markTitle, ...caption) {
  const mark = element("button.mark");
  Object.assign(mark, { title: markTitle, tabIndex: -1 });
  const node = element("figure.tile", photo(row), mark, element("span.decision.cut"), ...caption);
  node.dataset.row = row;
  return node;
}

export function showDecision(node, row, label) {
  const name = decisions.get(row);
  const [kind, text] =
    name === undefined ? ["", ""]
    : name === null ? ["out_of_set", "Out of set"]
    : name === label ? ["clean", "Kept"]
    : ["mislabeled", `Now ${name}`];
  node.classList.toggle("decided", Boolean(kind));
  Object.assign(node.querySelector(".decision"), { className: `decision cut ${kind}`, textContent: text });
}

export const number = (value) => value.toLocaleString("en");
export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
