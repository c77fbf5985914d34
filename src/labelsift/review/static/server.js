// Requests to the server, and what it has confirmed.

export const setup = JSON.parse(document.getElementById("setup").textContent);

// Row → its true class, or null for out of set.
export const decisions = new Map();

export const imageUrl = (row) => `/images/${setup.edition}/${row}`;

export const get = (route, query) => send("GET", route, query);

export const post = (route, query, body) => send("POST", route, query, JSON.stringify(body));

async function send(method, route, query, body) {
  const headers = { "X-Labelsift-Token": setup.token, "X-Labelsift-Edition": setup.edition };
  const address = `/api/${route}?${new URLSearchParams(query)}`;
  const response = await fetch(address, { method, headers, body }).catch(() => {
    throw new Error("The server does not answer. Start labelsift review again.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  for (const row of answer.rows ?? []) decisions.delete(row);
  for (const [row, name] of Object.entries(answer.decisions ?? {})) decisions.set(Number(row), name);
  return answer;
}
