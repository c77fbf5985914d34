// In a run with tags, an image's class is a set of them, written as a list of numbers: "[0,3]".

import { setup } from "./server.js";

export const tagsIn = (name) => new Set(JSON.parse(name || "[]"));

export const nameOfTags = (tags) => JSON.stringify([...tags].sort((a, b) => a - b));

// A class as people read it.
export function readable(name) {
  if (!setup.tags || !name) return name;
  return [...tagsIn(name)].map((tag) => setup.tags[tag]).join(", ") || "no tags";
}
