// Making decisions, and taking them back.
//
// The cursor moves on at once and the step is saved behind it. So a key that is pressed during a
// save is for the image then on screen. A tile shows its decision only when the server has it.

import { decisionOf, isDecided, remember, unsaved } from "./decisions.js";
import { $, counted } from "./dom.js";
import { attributeAndSplit, catchUp, hasMore, loadClassesAndList, loadList, loadMore, noteChange, query, scrollToCursor, showCursor, showProgress, view } from "./list.js";
import { hideProblem, showIgnored } from "./problems.js";
import { cursorWillMove, enqueue, enqueueMove } from "./queue.js";
import { post, tab } from "./server.js";
import { wasSeen } from "./sight.js";

const REACTION_MILLISECONDS = 500;
let reactedAt = -Infinity; // after a failed save took the cursor back; Infinity until then

// Whether the cursor went back so recently that a key would be meant for another image.
export const justWentBack = (time = performance.now()) => time < reactedAt;

// Decide `targets`, unless the user cannot have meant them. `askedAt` is when they began to ask,
// and `confirmedAt` when they finished.
export function decide(targets, classOf, { askedAt, confirmedAt = askedAt, clear = false }) {
  if (cursorWillMove()) return showIgnored("the page was still loading. Try again.");
  if (!targets.length) return;
  if (justWentBack(askedAt)) return showIgnored("the cursor went back to an image that was not saved.");
  if (!wasSeen(view.row, confirmedAt)) return showIgnored("the image was not yet on screen. Try again.");
  const decided = targets.filter(({ row }) => isDecided(row));
  if (targets.length > 1 && decided.length && !confirm(`Replace ${counted(decided.length, "earlier decision")}?`)) return;
  showIgnored("");
  const byRow = (files, value) => Object.fromEntries(files.map((file) => [file.row, value(file)]));
  const step = { attribute: query.attribute, tab, classes: byRow(targets, classOf), seen: byRow(decided, ({ row }) => decisionOf(row)), clear };
  const rows = new Set(targets.map(({ row }) => row));
  for (const row of rows) unsaved.set(row, step);
  view.repaint(rows);
  enqueue(() => saveStep(step, rows));
  if (!clear) advance();
}

function advance() {
  view.advance();
  if (!view.finished || !hasMore) return;
  enqueueMove(async () => {
    if (hasMore) await loadMore();
    view.advance();
    scrollToCursor();
  });
}

async function saveStep(step, rows) {
  await send("decisions", step, "Saved");
  for (const row of rows) if (unsaved.get(row) === step) unsaved.delete(row);
  view.repaint(rows);
  if (view.targets().some(({ row }) => rows.has(row))) showCursor();
  catchUp();
}

// For the class that the list is filtered by. `prompt` blocks, so no typed letter becomes a command.
export function rename() {
  const [{ attribute, label }, hint] = [query, "The name of another class merges the two, and out_of_set drops the class."];
  const name = prompt(`New name for “${label}”. ${hint}`, label)?.trim();
  if (!name || name === label) return;
  enqueueMove(async () => {
    await send("rename", { attribute, tab, old: label, new: name }, "Saved");
    await loadClassesAndList(name);
  });
}

export const undo = () => travel("undo", "Undid");
export const redo = () => travel("redo", "Redid");

async function travel(route, verb) {
  const { position, attribute, classes_changed } = await send(route, undefined, verb);
  if (classes_changed) return loadClassesAndList();
  catchUp();
  if (position >= 0) view.goTo(position);
  else if (attribute === query.attribute) await loadList(query.like);
}

// Returns the change that the server made, with the position of its first image.
async function send(route, body, verb) {
  noteChange();
  $("#saved").textContent = "";
  const change = await post(route, { ...attributeAndSplit(), tab }, body)
    .catch((error) => {
      $("#saved").textContent = "Not saved";
      throw error;
    })
    .finally(noteChange);
  remember(change);
  hideProblem();
  const elsewhere = [null, query.attribute].includes(change.attribute) ? "" : ` (${change.attribute})`;
  $("#saved").textContent = change.step ? `${verb} ${change.step}${elsewhere}` : `Nothing to ${route}`;
  showProgress(change.progress);
  return { ...change, position: view.repaint(new Set(change.rows)) };
}

// The steps that were waiting are lost with the one that failed: go back to the first of them.
addEventListener("taskfailed", () => {
  if (!unsaved.size) return;
  const rows = new Set(unsaved.keys());
  unsaved.clear();
  $("#saved").textContent = rows.size > 1 ? `Not saved: ${counted(rows.size, "image")}` : "Not saved";
  view.goTo(view.repaint(rows));
  reactedAt = Infinity;
  setTimeout(() => {
    reactedAt = performance.now();
    dispatchEvent(new Event("activity"));
  }, REACTION_MILLISECONDS);
  scrollToCursor();
  catchUp();
});

addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
