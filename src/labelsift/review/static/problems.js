// The banner that says what went wrong.

import { $ } from "./dom.js";
import { Unreachable } from "./server.js";

let endsWithNextReply = false;

// A failed save stays on show. A lost connection or a failed poll is over once the server replies.
export function showProblem(error, fromPoll = false) {
  endsWithNextReply = fromPoll || error instanceof Unreachable;
  $("#problem span").textContent = error.message;
  $("#problem").hidden = false;
}

export const hideProblem = () => ($("#problem").hidden = true);

export const serverReplied = () => endsWithNextReply && hideProblem();

// Say why a key did nothing. It stays until the next decision; "" clears it.
export function showIgnored(reason) {
  $("#ignored").textContent = reason && `Not decided: ${reason}`;
}

$("#problem button").onclick = () => location.reload();
