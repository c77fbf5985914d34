import { chooseClass } from "./chooser.js";
import { $, counted, number, photo } from "./dom.js";
import { Groups } from "./groups.js";
import { inspect } from "./inspector.js";
import { commandFor } from "./keys.js";
import { dropWaiting, enqueue } from "./queue.js";
import { Samples } from "./samples.js";
import { decisions, get, post, setup } from "./server.js";

const filters = $("#filters");
const fields = filters.elements;
let view, query, more, typical;

async function loadClasses(label) {
  const { classes } = await get("classes", { attribute: fields.attribute.value });
  typical = new Map(classes.map((entry) => [entry.name, entry.typical]));
  fields.label.replaceChildren(new Option("All classes", ""));
  for (const name of typical.keys()) fields.label.add(new Option(name, name, false, name === label));
}

async function loadList() {
  const grouped = fields.view.value === "groups";
  fields.verdict.disabled = fields.verdict.hidden = $("#select-all").hidden = grouped;
  query = Object.fromEntries(new FormData(filters));
  history.replaceState(null, "", `?${new URLSearchParams(query)}`);
  decisions.clear();
  $("#list").replaceChildren();
  $("#list").className = query.view;
  view = new (grouped ? Groups : Samples)($("#list"));
  showCursor();
  const { total } = await loadMore();
  $("#summary").textContent = total ? view.summary(total) : "Nothing matches these filters.";
  showCursor();
  $("main").scrollTo(0, 0);
}

async function loadMore() {
  const page = await get(query.view, { ...query, after: view.last });
  view.append(page.entries);
  more = page.more;
  showProgress(page.progress);
  endWatcher.disconnect(); // observing anew reports an end that is still in sight
  if (more) endWatcher.observe($("#end"));
  return page;
}

const endWatcher = new IntersectionObserver(
  (sightings) => sightings.at(-1).isIntersecting && enqueue(() => more && loadMore()),
  { root: $("main"), rootMargin: "600px" },
);

function showProgress({ decided, flags, flags_decided }) {
  const others = decided > flags_decided ? `, and ${counted(decided - flags_decided, "other")}` : "";
  $("#progress span").textContent = `${number(flags_decided)} of ${counted(flags, "flag")} decided${others}`;
  $("#progress i").style.width = `${(100 * flags_decided) / (flags || 1)}%`;
}

function showCursor() {
  for (const node of document.querySelectorAll(".current")) node.classList.remove("current");
  for (const node of view.current ? view.cursor() : []) node.classList.add("current");
  $("#clear").hidden = !view.selected?.size;
  inspect(view, typical);
}

function showChange(change, message) {
  $("#problem").hidden = true;
  $("#saved").textContent = message;
  showProgress(change.progress);
  return view.repaint(new Set(change.rows));
}

async function decide(choice) {
  const { rows } = view.targets();
  const change = await post("decide", {}, { attribute: query.attribute, rows, ...choice });
  showChange(change, `Saved ${counted(change.rows.length, "image")}`);
  if (more && view.targets().entries.includes(view.entries.at(-1))) await loadMore();
  view.advance();
}

async function undo() {
  const change = await post("undo", { attribute: query.attribute });
  const elsewhere = change.attribute === query.attribute ? "" : ` in ${change.attribute}`;
  const undone = `Undid ${counted(change.rows.length, "image")}${elsewhere}`;
  const position = showChange(change, change.attribute === null ? "Nothing to undo" : undone);
  if (position >= 0) view.goTo(position);
  else if (!elsewhere) await loadList();
}

function enlarge() {
  $("#zoom").replaceChildren(photo(view.row, "?large"));
  $("#zoom").showModal();
}

const onCurrentEntry = {
  accept: () => decide(view.targets().accept),
  keep: () => decide({ choice: "keep" }),
  outOfSet: () => decide({ choice: "out_of_set" }),
  async choose() {
    dropWaiting(); // keys typed ahead were the start of a class name, not decisions
    const name = await chooseClass(typical);
    if (name !== undefined) await decide({ choice: "class", name });
  },
  left: (event) => view.move(-1, 0, event.shiftKey),
  right: (event) => view.move(1, 0, event.shiftKey),
  up: (event) => view.move(0, -1, event.shiftKey),
  down: (event) => view.move(0, 1, event.shiftKey),
  toggle: () => view.toggle(),
  selectAll: () => view.selectAll(),
  clear: () => view.clear(),
  enlarge,
};
const anywhere = {
  undo,
  help: () => $("#help").showModal(),
  switchView() {
    fields.view.value = query.view === "groups" ? "samples" : "groups";
    return loadList();
  },
};

function run(command, event) {
  event.preventDefault();
  enqueue(async () => {
    if ($(`[data-command=${command}]`)?.disabled) return;
    await (anywhere[command] ?? (view.current && onCurrentEntry[command]))?.(event);
    showCursor();
    if (view.current) view.cursor().forEach((node) => node.scrollIntoView({ block: "nearest" }));
  });
}

document.addEventListener("keydown", (event) => {
  const command = commandFor(event);
  if (command) run(command, event);
});

document.addEventListener("click", (event) => {
  const { target } = event;
  if (event.detail) target.closest("button, input[type=radio]")?.blur(); // Space is for the images
  const command = target.closest("[data-command]")?.dataset.command;
  if (command) run(command, event);
  else if (target.matches("dialog, #zoom *")) target.closest("dialog").close();
  else if (target.closest("#list")) enqueue(() => (view.click(event), showCursor()));
});

$("#list").addEventListener("dblclick", (event) => event.target.closest(".photo") && run("enlarge", event));
$("#zoom").addEventListener("keydown", (event) => event.key === "Enter" && $("#zoom").close());

filters.addEventListener("change", ({ target }) => {
  target.blur(); // or the next decision's key would change the filter
  enqueue(async () => {
    if (target === fields.attribute) await loadClasses();
    await loadList();
  });
});

enqueue(async () => {
  const asked = new URLSearchParams(location.search);
  for (const name of setup.attributes) fields.attribute.add(new Option(name, name));
  fields.attribute.hidden = setup.attributes.length === 1;
  fields.view.value = asked.get("view");
  for (const select of [fields.attribute, fields.verdict, fields.status]) {
    select.selectedIndex = Math.max(0, [...select.options].findIndex(({ value }) => value === asked.get(select.name)));
  }
  await loadClasses(asked.get("label"));
  await loadList();
});
