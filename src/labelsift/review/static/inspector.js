// The panel: what a decision is about, beside typical images, and what each button would do.
import { $, counted, decisionOn, element, largePhoto, number, percent, photo } from "./dom.js";
import { readable } from "./names.js";
import { setup } from "./server.js";
import { tagButtons } from "./tags.js";
import { examplesOf, typical } from "./typical.js";

const VERDICTS = { mislabeled: "mislabeled", out_of_set: "out of set", clean: "clean" };
const NOTES = {
  unjudged: "Unjudged: nothing could check this label.",
  unusual_group: "One of a group of similar images that are unlike the rest of their class: junk, or a rare but real kind.",
  overlapping_classes: "Its class overlaps with another.",
  unknown_class: "The training set has no such class.",
};
const TYPICAL_SHOWN = 5;

export function inspect(view) {
  const [targets, [entry, ...others]] = [view.targets(), view.chosen];
  labelButtons(targets);
  if (!entry) return $("#inspector").replaceChildren(element("p.muted", view.finished && "That was the last one."));
  if (others.length) {
    const photos = element("div.selection", ...targets.map(({ row }) => photo(row)));
    return $("#inspector").replaceChildren(element("b", `${counted(targets.length, "image")} selected`), photos);
  }
  const [alternative, picture] = [entry.suggestion ?? entry.suggested_label, entry.picture ?? entry.pictures[view.member]];
  const strip = (role, name) => examples(role, name, examplesOf(name, picture));
  const strips = setup.tags
    ? entry.tags.filter(({ flag }) => flag).slice(0, 2).map(({ tag, flag }) => strip(flag === "missing" ? "Missing" : "Wrong", setup.tags[tag]))
    : [
        entry.label && strip("Labelled", entry.label),
        alternative && alternative !== entry.label && strip(entry.suggestion === null ? "Nearest class" : "Suggested", alternative),
      ];
  $("#inspector").replaceChildren(
    element("div.subject", largePhoto(view.row), entry.rows ? groupFacts(entry, targets) : sampleFacts(entry, view)),
    element("div.comparison", setup.tags && tagButtons(entry), ...strips),
  );
}

function sampleFacts(sample, view) {
  const [bar, key] = [element("div.bar"), element("p.key")];
  for (const [verdict, name] of Object.entries(VERDICTS)) {
    const part = element(`i.${verdict}`);
    part.style.width = `${100 * sample[`p_${verdict}`]}%`;
    bar.append(part);
    key.append(element(`span.${verdict}`, `${name} ${percent(sample[`p_${verdict}`])}`));
  }
  const estimated = sample.verdict !== "unlabeled" && sample.judged && !setup.tags;
  const notes = [sample.judged ? "" : "unjudged", ...sample.notes.split(";")].filter(Boolean);
  const [kind, decision] = decisionOn(sample.row, sample.label);
  return element(
    "div.facts",
    kind && element(`b.now.tinted.${kind}`, kind === "unsaved" ? decision : `Decided: ${decision}`),
    kind && button("withdraw", "X", "Clear this decision"),
    element("p.path.muted", sample.path),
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
  const which = copies.length < copy_count ? `these ${copies.length} of its ${number(copy_count)} copies` : copy_count > 1 ? `its ${copy_count} copies` : "its copy";
  const toggle = button("withCopies", "D", `Give ${which} the same class`);
  toggle.setAttribute("aria-pressed", included);
  return [element("div.copies", ...lines), toggle];
}

function button(command, key, text) {
  const node = element("button", element("kbd", key), text);
  node.dataset.command = command;
  return node;
}

function groupFacts({ rows }, targets) {
  const extent = targets.length < rows.length ? `${number(targets.length)} of ` : "";
  return element(
    "div.facts",
    element("b", `One decision for ${extent}${counted(rows.length, "image")}`),
    element("p.muted", "Space or the × on an image leaves it out. Decided images stay as they are."),
  );
}

function examples(role, name, rows) {
  const photos = rows.slice(0, TYPICAL_SHOWN).map((row) => photo(row));
  return element(
    "section",
    element("h3", element("span.muted", role), element("b", element("bdi", name)), element("span.muted.hint", "typical images")),
    photos.length ? element("div.typical", ...photos) : element("p.muted", "No other clean image."),
  );
}

// Only a class of the run can be kept, so Keep skips an image whose label is not one.
export const keepable = (targets) => targets.filter(({ label }) => (setup.tags ? label : typical.has(label)));

function labelButtons(targets) {
  const [kept, [first]] = [keepable(targets), targets];
  const named = (files, key) => {
    const names = new Set(files.map((file) => readable(file[key]) ?? "out of set"));
    return [names.size === 1 && [...names][0], files.length > 1 && `(${counted(files.length, "image")})`].filter(Boolean).join(" ");
  };
  const many = targets.length > 1 ? ` (${counted(targets.length, "image")})` : "";
  const drafted = targets.some(({ draft }) => draft);
  const suggested = drafted || targets.some(({ suggestion, label }) => suggestion !== label);
  const buttons = {
    accept: [suggested ? `${drafted ? "Save" : "Accept"} ${named(targets, "suggestion")}` : "No suggestion", suggested],
    keep: [`Keep ${named(kept, "label")}`, kept.length],
    choose: setup.tags ? ["Other tag…", first && !many] : [`Other class…${many}`, first],
    outOfSet: [`Out of set${many}`, first],
  };
  for (const node of $("#actions").children) {
    const [text, possible] = buttons[node.dataset.command];
    node.lastChild.textContent = text;
    node.disabled = !possible;
  }
}
