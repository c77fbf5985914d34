// The panel: what a decision is about, beside typical images, and what each button would do.
import { PLANS } from "./deciding.js";
import { isDecided } from "./decisions.js";
import { $, counted, decisionOn, element, largePhoto, number, percent, photo } from "./dom.js";
import { readable } from "./names.js";
import { setup } from "./server.js";
import { awaitsVerdict } from "./suggestions.js";
import { flagsOf, tagButtons } from "./tags.js";
import { examplesOf } from "./typical.js";

const VERDICTS = { mislabeled: "mislabeled", out_of_set: "out of set", clean: "clean" };
const NOTES = {
  unjudged: "Not checked: the model could not judge this label, so it counts as clean.",
  unusual_group: "One of a group of similar images that are unlike the rest of their class: either off-topic, or a rare but valid kind.",
  doubtful: "Not flagged, but the model predicts another class: it is either hard or mislabeled.",
  provisional: "The fit has not ended, so this verdict may still change.",
  tied_votes: "The votes are tied.",
  overlapping_classes: "The model cannot tell its class well from another one.",
  unknown_class: "The training set has no such class.",
};
const leftOut = (what) => `Export leaves ${what} out of training whatever you decide, unless you pass --keep-leaks.`;
const TYPICAL_SHOWN = 5;

export function inspect(view) {
  const [targets, [entry, ...others]] = [view.targets(), view.chosen];
  labelButtons(targets, Boolean(view.selected?.size));
  if (!entry) return $("#inspector").replaceChildren(element("p.muted", view.finished && "End of the list."));
  if (others.length) {
    const photos = element("div.selection", ...targets.map(({ row }) => photo(row)));
    return $("#inspector").replaceChildren(selectionNote(view), leakNote(view.chosen.filter(({ leak }) => leak).length), photos);
  }
  const { suggestion } = targets[0] ?? {};
  const role = suggestion === null ? "Nearest class" : isDecided(view.row) ? "Decided" : "Suggested";
  const [alternative, picture] = [suggestion === null ? entry.suggested_label : suggestion, entry.picture ?? entry.pictures[view.member]];
  const strip = (title, name) => examples(title, name, examplesOf(name, picture));
  const strips = setup.tags
    ? flagsOf(entry).slice(0, 2).map(({ tag, flag }) => strip(flag === "missing" ? "Missing" : "Wrong", setup.tags[tag]))
    : [
        entry.label && strip("Given label", entry.label),
        alternative && alternative !== entry.label && strip(role, alternative),
      ];
  $("#inspector").replaceChildren(
    selectionNote(view),
    element("div.subject", largePhoto(view.row), entry.rows ? groupFacts(entry, targets) : sampleFacts(entry, view)),
    element("div.comparison", setup.tags && tagButtons(entry), ...strips),
  );
}

function selectionNote({ selected }) {
  return selected?.size ? element("p.selection-note", element("b", `Keys decide the ${selected.size > 1 ? counted(selected.size, "selected image") : "selected image"}.`), " Esc clears the selection.") : "";
}

function leakNote(leaks) {
  return leaks ? element("p.leak", `Leaks: ${number(leaks)} of these, with a duplicate in the test or validation set. ${leftOut("them")}`) : "";
}

function sampleFacts(sample, view) {
  const [bar, key] = [element("div.bar"), element("p.key")];
  for (const [verdict, name] of Object.entries(VERDICTS)) {
    const part = element(`i.${verdict}`);
    part.style.width = `${100 * sample[`p_${verdict}`]}%`;
    bar.append(part);
    key.append(element(`span.${verdict}`, `${name} ${percent(sample[`p_${verdict}`])}`));
  }
  const estimated = sample.verdict !== "unlabeled" && sample.judged && !setup.tags && !isDecided(sample.row) && !awaitsVerdict(sample);
  const notes = [sample.judged ? "" : "unjudged", ...sample.notes.split(";")].filter(Boolean);
  const [kind, decision] = decisionOn(sample.row, sample.label);
  return element(
    "div.facts",
    kind && element(`b.now.tinted.${kind}`, kind === "unsaved" ? decision : `Decided: ${decision}`),
    kind && button("withdraw", "X", "Clear this decision"),
    element("p.path.muted", sample.path),
    sample.leak && element("p.leak", `Leak: it has a duplicate in the test or validation set. ${leftOut("it")}`),
    ...(sample.copy_count ? copyFacts(sample, view.withCopies === sample) : []),
    estimated && bar,
    estimated && key,
    sample.vote_count && voteFacts(sample),
    ...notes.map((note) => element("p.muted", NOTES[note] ?? `${note[0].toUpperCase()}${note.slice(1)}.`)),
  );
}

function voteFacts({ votes, vote_count }) {
  const lines = votes.map(({ label, count, annotators }) => {
    const who = annotators.join(", ") + (annotators.length && annotators.length < count ? ", …" : "");
    return element("p", `${counted(count, "vote")} `, element("b", element("bdi", label)), " ", element("bdi.muted", who));
  });
  const rest = vote_count - votes.reduce((sum, { count }) => sum + count, 0);
  return element("div.votes", ...lines, rest && element("p.muted", `${counted(rest, "vote")} for other classes`));
}

function copyFacts({ copies, copy_count }, included) {
  const lines = copies.map(({ row, path, label, split }) => {
    const facts = [split !== "train" && `${split} set`, decisionOn(row, label)[1], path].filter(Boolean).join(" · ");
    return element("p", photo(row), element("span", element("b", element("bdi", readable(label) || "no label")), element("span.muted", ` ${facts}`)));
  });
  const which = copies.length < copy_count ? `these ${copies.length} of its ${number(copy_count)} duplicates` : copy_count > 1 ? `its ${copy_count} duplicates` : "its duplicate";
  const toggle = button("withCopies", "D", `Also decide ${which}`);
  toggle.setAttribute("aria-pressed", included);
  return [element("div.copies", ...lines), toggle];
}

function button(command, key, text) {
  const node = element("button", element("kbd", key), text);
  node.dataset.command = command;
  return node;
}

function groupFacts({ rows, leaks }, targets) {
  const extent = targets.length < rows.length ? `${number(targets.length)} of ` : "";
  return element(
    "div.facts",
    element("b", `One decision for ${extent}${counted(rows.length, "image")}`),
    element("p.muted", "Space or the × on an image leaves it out. Decided images stay as they are."),
    leakNote(leaks),
  );
}

function examples(role, name, rows) {
  const photos = rows.slice(0, TYPICAL_SHOWN).map((row) => photo(row));
  return element(
    "section",
    element("h3", element("span.muted", role), element("b", element("bdi", name)), element("span.muted.hint", "typical images")),
    photos.length ? element("div.typical", ...photos) : element("p.muted", "No other clean image to show."),
  );
}

function labelButtons(targets, selected) {
  const extent = (files) => (selected && files.length ? ` (${number(files.length)} selected)` : files.length > 1 ? ` (${counted(files.length, "image")})` : "");
  const worded = (verb, { files, classOf }) => {
    const names = new Set(files.map((file) => readable(classOf(file)) ?? "out of set"));
    return `${verb}${names.size === 1 ? ` ${[...names][0]}` : ""}${extent(files)}`;
  };
  const [accept, keep] = [PLANS.accept(targets), PLANS.keep(targets)];
  const accepting = worded(accept.followsSuggestion ? "Accept" : "Save", accept);
  const buttons = {
    accept: accept.files.length ? [accepting, true] : accept.isDone ? ["Leave as decided", true] : ["No suggestion", false],
    keep: [worded("Keep", keep), keep.files.length],
    choose: setup.tags ? ["Other tag…", targets.length === 1] : [`Other class…${extent(targets)}`, targets.length],
    outOfSet: [`Out of set${extent(targets)}`, targets.length],
  };
  for (const node of $("#actions").children) {
    const [text, possible] = buttons[node.dataset.command];
    node.lastChild.textContent = text;
    node.disabled = !possible;
  }
}
