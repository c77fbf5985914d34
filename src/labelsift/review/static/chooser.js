// Picking one class out of thousands by typing a part of its name.

import { $, element, number, photo } from "./dom.js";
import { examplesOf, typical } from "./typical.js";

const LISTED = 30;
const EXAMPLES = 3;
const [dialog, input, list] = [$("#chooser"), $("#chooser input"), $("#chooser [role=listbox]")];

// Resolves to a class name, or to undefined if the dialog is dismissed.
export function chooseClass() {
  let matches, position, resolve;

  function search() {
    const typed = input.value.toLowerCase();
    const rank = (name) => (name === input.value ? -2 : name.toLowerCase() === typed ? -1 : name.toLowerCase().indexOf(typed));
    const all = [...typical.keys()].filter((name) => name.toLowerCase().includes(typed));
    matches = all.sort((a, b) => rank(a) - rank(b)).slice(0, LISTED);
    const rest = all.length - matches.length;
    const note = rest ? `${number(rest)} more; type to narrow them down` : all.length ? "" : "No such class";
    list.replaceChildren(...matches.map(option), element("p.muted", note));
    position = -1; // Enter picks nothing that was neither typed nor pointed at
    if (typed) highlight(0);
  }

  function option(name) {
    const examples = examplesOf(name).slice(0, EXAMPLES).map((row) => photo(row));
    const node = element("div", element("bdi", name), ...examples);
    return Object.assign(node, { role: "option", onclick: () => pick(name) });
  }

  function highlight(wanted) {
    position = Math.max(0, Math.min(wanted, matches.length - 1));
    matches.forEach((_, at) => (list.children[at].ariaSelected = at === position));
    list.children[position].scrollIntoView({ block: "nearest" });
  }

  function pick(name) {
    dialog.close();
    resolve(name); // not at the close event, which may come after the next key
  }

  input.oninput = search;
  input.onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.key === "ArrowDown") highlight(position + 1);
    else if (event.key === "ArrowUp") highlight(position - 1);
    else if (event.key === "Enter" && matches[position] !== undefined) pick(matches[position]);
    else if (event.key === "Enter") input.select();
    else return;
    event.preventDefault();
  };
  input.value = "";
  dialog.showModal();
  search();
  dialog.onclose = () => !dialog.open && resolve();
  return new Promise((resolver) => (resolve = resolver));
}
