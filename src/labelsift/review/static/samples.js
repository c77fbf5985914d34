// The grid of single images. The page treats this view and the one of groups alike.

import { isDecided } from "./decisions.js";
import { counted, element, percent, showDecision, tile, wasInSight } from "./dom.js";
import { post } from "./server.js";

export class Samples {
  entries = [];
  position = 0;
  selected = new Set();
  finished = false; // past the last image, so that one more key changes nothing
  withCopies = null; // the entry whose copies are to be decided with it

  constructor(list) {
    this.list = list;
  }

  get current() {
    return this.entries[this.position];
  }

  // What the panel shows, and a decision is about.
  get chosen() {
    return this.selected.size ? [...this.selected] : this.finished || !this.current ? [] : [this.current];
  }

  get row() {
    return (this.chosen.length === 1 ? this.chosen[0] : this.current).row;
  }

  summary(total, { like, words, order }) {
    const first = like !== undefined ? "most similar" : words ? "best match" : { doubt: "most doubtful", informative: "most informative", recent: "last decided" }[order];
    return `${counted(total, "image")}, ${first} first`;
  }

  fetch(query, kept = this.entries) {
    return post("queue", {}, { ...query, have: kept.map((sample) => sample.row) });
  }

  // The entries that a new order must leave in place: all up to the last one seen or chosen.
  fixedEntries() {
    const last = this.entries.findLastIndex((sample, at) => at <= this.position + 1 || this.selected.has(sample) || isDecided(sample.row) || wasInSight(sample.node));
    return this.entries.slice(0, last + 1);
  }

  dropUnseen() {
    for (const sample of this.entries.splice(this.fixedEntries().length)) sample.node.remove();
  }

  append(samples) {
    const had = new Set(this.entries.map((sample) => sample.row));
    for (const sample of samples.filter(({ row }) => !had.has(row))) {
      const suggestion = { out_of_set: null, clean: sample.label }[sample.verdict];
      sample.suggestion = suggestion === undefined ? sample.suggested_label : suggestion;
      sample.node = tile(sample.row, "Select", this.caption(sample));
      sample.node.title = sample.path;
      showDecision(sample.node, sample.row, sample.label);
      this.entries.push(sample);
      this.list.append(sample.node);
    }
  }

  // The files that a decision would apply to, each with what Keep and Accept mean for it.
  targets() {
    const { chosen } = this;
    const copies = chosen.length === 1 && chosen[0] === this.withCopies ? chosen[0].copies : [];
    return [...chosen, ...copies.map(({ row }) => ({ ...chosen[0], row }))];
  }

  toggleCopies() {
    this.withCopies = this.withCopies === this.chosen[0] ? null : this.chosen[0];
  }

  click(event) {
    const position = this.entries.findIndex((sample) => sample.node.contains(event.target));
    if (position < 0) return;
    this.goTo(position, event.shiftKey);
    if (event.ctrlKey || event.metaKey || (event.target.matches(".mark") && !event.shiftKey)) this.toggle();
  }

  move(across, down, selecting) {
    const columns = getComputedStyle(this.list).gridTemplateColumns.split(" ").length;
    this.goTo(this.position + across + down * columns, selecting);
  }

  goTo(wanted, selecting) {
    const position = Math.max(0, Math.min(wanted, this.entries.length - 1));
    if (selecting) {
      const passed = this.entries.slice(Math.min(position, this.position), Math.max(position, this.position) + 1);
      passed.forEach((sample) => this.select(sample, true));
    }
    this.position = position;
    this.finished = false;
  }

  toggle() {
    this.select(this.current, !this.selected.has(this.current));
  }

  selectAll() {
    const seen = this.entries.filter((sample) => wasInSight(sample.node));
    const open = seen.filter((sample) => !isDecided(sample.row));
    (open.length ? open : seen).forEach((sample) => this.select(sample, true));
  }

  clear() {
    this.selected.forEach((sample) => this.select(sample, false));
  }

  select(sample, on) {
    if (on) this.selected.add(sample);
    else this.selected.delete(sample);
    sample.node.classList.toggle("selected", on);
  }

  advance() {
    this.clear();
    const next = this.entries.findIndex((sample, at) => at >= this.position && !isDecided(sample.row));
    const wanted = next < 0 ? this.position + 1 : next;
    this.goTo(wanted);
    this.finished = wanted >= this.entries.length;
    this.withCopies = null;
  }

  // Show the decisions on these rows; returns the position of the first, or -1.
  repaint(rows) {
    const changed = this.entries.filter((sample) => rows.has(sample.row));
    changed.forEach((sample) => showDecision(sample.node, sample.row, sample.label));
    return this.entries.indexOf(changed[0]);
  }

  cursor() {
    return [this.current.node];
  }

  caption(sample) {
    const { verdict, label, suggestion } = sample;
    const unflagged = !sample.judged ? "unjudged" : sample.notes.includes("unusual_group") ? "unusual" : "clean";
    const text = verdict === "clean" ? [unflagged] : suggestion === null ? ["out of set"] : ["→ ", element("bdi", suggestion)];
    const estimated = verdict !== "unlabeled" && sample.judged;
    const probability = !estimated ? "" : sample.trusted ? "trusted" : percent(sample[`p_${verdict}`]);
    return element(
      "figcaption",
      element("p", element("bdi", label || "no label")),
      element("p", element(verdict === "clean" && unflagged !== "clean" ? "b.muted" : `b.tinted.${verdict}`, ...text), element("span.muted", probability)),
      sample.vote_count > 1 && element("p.muted", `${sample.votes.map(({ count }) => count).join(" : ")} votes`),
      sample.copy_count && element("p.muted", `${sample.copy_count + 1} files`),
    );
  }
}
