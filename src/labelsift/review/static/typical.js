// The classes of the attribute on show, each with its most typical images.

import { decisionOf } from "./decisions.js";
import { get } from "./server.js";

export let typical = new Map(); // class name → rows
let pictures; // row → the number that it shares with its copies

// Returns whether the images have changed.
export async function loadTypical(attribute, stillWanted = () => true) {
  const reply = await get("classes", { attribute });
  if (!stillWanted()) return false;
  const changed = reply.classes.some((entry) => String(entry.typical) !== String(typical.get(entry.name)));
  [typical, pictures] = [new Map(reply.classes.map((entry) => [entry.name, entry.typical])), reply.pictures];
  return changed;
}

// Leaves out the copies of `picture`, and images that were just decided to be something else.
export function examplesOf(name, picture) {
  return (typical.get(name) ?? []).filter((row) => pictures[row] !== picture && [undefined, name].includes(decisionOf(row)));
}
