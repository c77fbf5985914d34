// The filters in the header. They keep the keyboard only while it is used on them.
import { $ } from "./dom.js";
import { setup } from "./server.js";

const form = $("#filters");
export const fields = form.elements;

// Take the filters from the address, so that a reload shows the same list.
export function restoreFilters(asked) {
  for (const name of setup.attributes) fields.attribute.add(new Option(name, name));
  fields.attribute.hidden = setup.attributes.length === 1;
  for (const split of ["validation", "test"]) if (!setup[`has_${split}`]) fields.split.querySelector(`[value=${split}]`).remove();
  if (!setup.tags) fields.view.value = asked.get("view");
  fields.age.hidden = fields.age.disabled = !setup.has_new;
  for (const input of [fields.name, fields.words]) input.value = asked.get(input.name) ?? "";
  for (const select of [fields.attribute, fields.split, fields.verdict, fields.status, fields.age, fields.order]) {
    select.selectedIndex = Math.max(0, [...select.options].findIndex(({ value }) => value === asked.get(select.name)));
  }
  if (!asked.has("order")) chooseUsualOrder();
}

// While nobody knows how noisy the set is, finding that out comes first.
function chooseUsualOrder() {
  const wide = setup.wide_attributes.includes(fields.attribute.value) && fields.split.value === "train";
  fields.order.value = wide ? "informative" : "doubt";
}

export function readFilters() {
  const grouped = fields.view.value === "groups";
  const training = grouped || fields.split.value === "train";
  const usable = { verdict: true, order: true, name: true, split: fields.split.length > 1, words: setup.has_names && training };
  for (const [name, possible] of Object.entries(usable)) fields[name].disabled = fields[name].hidden = grouped || !possible;
  if (!setup.tags) fields.order.querySelector("[value=informative]").disabled = !training;
  const query = Object.fromEntries(new FormData(form));
  history.replaceState(null, "", `?${new URLSearchParams(query)}`);
  return query;
}

export function onFilterChange(listener) {
  let byPointer = false;
  form.addEventListener("pointerdown", () => (byPointer = true));
  form.addEventListener("submit", (event) => event.preventDefault());
  // Typing into a closed list changes it with each letter, and the next letters are still for it.
  form.addEventListener("keydown", ({ key, target }) => {
    byPointer = false;
    if (key === "Escape" || (key === "Enter" && target.matches("input"))) target.blur();
  });
  // An open list swallows the press of the key that closes it.
  form.addEventListener("keyup", ({ key, target }) => ["Escape", "Enter"].includes(key) && target.blur());
  form.addEventListener("change", ({ target }) => {
    if (byPointer && !target.matches("input[type=text]")) target.blur();
    if (target === fields.order && target.value === "recent") fields.status.value = "decided";
    if ([fields.attribute, fields.split].includes(target) && fields.order.value !== "recent") chooseUsualOrder();
    listener(target);
  });
}
