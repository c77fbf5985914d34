// The list on the page: loading it, keeping it up to date, and showing the cursor.

import { remember, saved, unsaved } from "./decisions.js";
import { $, counted, number } from "./dom.js";
import { showEstimates } from "./estimates.js";
import { fields, readFilters } from "./filters.js";
import { Groups } from "./groups.js";
import { inspect } from "./inspector.js";
import { serverReplied, showProblem } from "./problems.js";
import { enqueue, enqueueMove } from "./queue.js";
import { Samples } from "./samples.js";
import { get, setup } from "./server.js";
import { showSubject } from "./subject.js";
import { TaggedSamples } from "./tags.js";
import { loadTypical, typical } from "./typical.js";

export let view, query, hasMore;
let version; // of the server's decisions, as the page last showed them
let changes = 0; // of the list or the decisions; a reply to an earlier request is out of date

export const noteChange = () => changes++;

export const attributeAndSplit = () => ({ attribute: query.attribute, split: query.split ?? "train" });

export async function loadClasses(label) {
  noteChange();
  await loadTypical(fields.attribute.value);
  fields.label.replaceChildren(new Option(setup.tags ? "All tags" : "All classes", ""));
  for (const name of typical.keys()) fields.label.add(new Option(name, name, false, name === label));
}

export async function loadList(like) {
  noteChange();
  [query, version] = [{ ...readFilters(), ...(like !== undefined && { like }) }, undefined];
  const grouped = query.view === "groups";
  $("#select-all").hidden = grouped;
  $("#like").hidden = grouped || !setup.has_features || attributeAndSplit().split !== "train";
  $("#rename").hidden = !query.label || Boolean(setup.tags);
  $("#unlike").hidden = like === undefined;
  saved.clear();
  $("#list").replaceChildren();
  $("#list").className = query.view;
  view = new (grouped ? Groups : setup.tags ? TaggedSamples : Samples)($("#list"));
  showCursor();
  const { total } = await loadMore();
  $("#summary").textContent = total ? view.summary(total, query) : "Nothing matches these filters.";
  showCursor();
  $("main").scrollTo(0, 0);
  catchUp();
}

// After a class has been renamed, merged or dropped, no label on the page can be relied on.
export async function loadClassesAndList(label = query.label) {
  await loadClasses(label);
  await loadList();
}

export async function loadMore() {
  return showPage(await view.fetch(query));
}

function showPage(page) {
  remember(page);
  view.append(page.entries);
  hasMore = page.more;
  showProgress(page.progress);
  endWatcher.disconnect(); // observing anew reports an end that is still in sight
  if (hasMore) endWatcher.observe($("#end"));
  return page;
}

const endWatcher = new IntersectionObserver(
  (sightings) => sightings.at(-1).isIntersecting && enqueue(() => hasMore && loadMore()),
  { root: $("main"), rootMargin: "600px" },
);

// Learn what other tabs have decided, and put the images that nobody has seen in their new order.
let catchingUp = false;
export async function catchUp() {
  if (catchingUp || !view || unsaved.size) return; // the last of the saves calls this again
  catchingUp = true;
  const before = changes;
  try {
    const state = await get("changes", { ...attributeAndSplit(), version });
    serverReplied();
    const reordered = state.decisions && version !== undefined;
    const page = reordered && view.fixedEntries && (await view.fetch(query, view.fixedEntries()));
    const newExamples = reordered && (await loadTypical(query.attribute, () => before === changes));
    if (before === changes && state.decisions) showState(state, page);
    if (newExamples) showCursor();
  } catch (error) {
    if (before === changes) showProblem(error, true);
  }
  catchingUp = false;
  if (before !== changes) catchUp();
}

function showState(state, page) {
  const earlier = new Map(saved);
  remember(state, earlier.keys());
  version = state.version;
  const changed = [...earlier.keys(), ...saved.keys()].filter((row) => earlier.get(row) !== saved.get(row));
  view.repaint(new Set(changed));
  showProgress(state.progress);
  showEstimates(state, query);
  const listed = [...fields.label.options].slice(1).map((option) => option.value);
  if (state.classes.join("\n") !== listed.join("\n")) return enqueueMove(() => loadClassesAndList());
  if (page) {
    view.dropUnseen();
    showPage(page);
  }
  if (changed.length) showCursor();
}

export function showProgress({ decided, flags, flags_decided }) {
  const others = decided > flags_decided ? `, and ${counted(decided - flags_decided, "other")}` : "";
  $("#progress span").textContent = `${number(flags_decided)} of ${counted(flags, setup.tags ? "flagged image" : "flag")} decided${others}`;
  $("#progress i").style.width = `${(100 * flags_decided) / (flags || 1)}%`;
}

export function showCursor() {
  for (const node of document.querySelectorAll(".current")) node.classList.remove("current");
  for (const node of view.current && !view.finished ? view.cursor() : []) node.classList.add("current");
  $("#clear").hidden = !view.selected?.size;
  inspect(view);
  showSubject(view);
  dispatchEvent(new Event("activity"));
}

export function scrollToCursor() {
  showCursor();
  if (view.current) view.cursor().forEach((node) => node.scrollIntoView({ block: "nearest" }));
}
