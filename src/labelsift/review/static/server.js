// Requests to the server.

export const setup = JSON.parse(document.getElementById("setup").textContent);

// Undo takes back this tab's steps, so the tab keeps its name however the page is loaded again.
// A duplicated tab inherits the storage of a page that is still open, and takes a new name.
const reloaded = performance.getEntriesByType("navigation")[0]?.type === "reload";
export const tab = ((reloaded || sessionStorage.pageClosed) && sessionStorage.tab) || crypto.randomUUID();
sessionStorage.tab = tab;
addEventListener("pageshow", () => sessionStorage.removeItem("pageClosed"));
addEventListener("pagehide", () => sessionStorage.setItem("pageClosed", "yes"));

export class Unreachable extends Error {}

export const imageUrl = (row) => `/images/${setup.edition}/${row}`;

export const get = (route, query) => send("GET", route, query);

export const post = (route, query, body) => send("POST", route, query, JSON.stringify(body));

async function send(method, route, query, body) {
  const headers = { "X-Labelsift-Token": setup.token, "X-Labelsift-Edition": setup.edition };
  const address = `/api/${route}?${new URLSearchParams(query)}`;
  const response = await fetch(address, { method, headers, body }).catch(() => {
    throw new Unreachable("The server does not answer. Start labelsift review again.");
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}
