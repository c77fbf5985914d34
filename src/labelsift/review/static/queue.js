// One task at a time, so that quick keys each act on the image that the last one led to.

import { $ } from "./dom.js";

const waiting = [];
let running = false;

export function dropWaiting() {
  waiting.length = 0;
}

export async function enqueue(task) {
  waiting.push(task);
  if (running) return;
  document.body.ariaBusy = running = true;
  try {
    while (waiting.length) await waiting.shift()();
  } catch (error) {
    dropWaiting(); // they were meant for the images after this one
    $("#problem span").textContent = error.message;
    $("#problem").hidden = false;
  }
  document.body.ariaBusy = running = false;
}
