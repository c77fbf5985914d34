// From a key press to the name of a command.

const PLAIN = {
  a: "accept", k: "keep", c: "choose", o: "outOfSet", u: "undo", r: "redo", x: "withdraw",
  d: "withCopies", m: "like", g: "switchView", "?": "help",
  " ": "toggle", enter: "enlarge", escape: "clear",
  arrowleft: "left", arrowright: "right", arrowup: "up", arrowdown: "down",
};
const WITH_CONTROL = { a: "selectAll", z: "undo", y: "redo" };

export function commandFor(event) {
  const key = event.key.toLowerCase();
  if (event.altKey || event.target.closest("dialog, select, input[type=text]")) return;
  if (event.repeat && !key.startsWith("arrow")) return; // a held key must not decide unseen images
  if (event.target.closest("button, a") && [" ", "enter"].includes(key)) return;
  if (event.target.closest("input") && key.startsWith("arrow")) return;
  return (event.ctrlKey || event.metaKey ? WITH_CONTROL : PLAIN)[key];
}
