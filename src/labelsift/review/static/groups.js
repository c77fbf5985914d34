// Groups of similar images with one given label, each decided in one step.

import { isDecided } from "./decisions.js";
import { counted, element, number, showDecision, tile } from "./dom.js";
import { get } from "./server.js";

const FIRST_MEMBERS = 40;
const MORE_MEMBERS = 200;

export class Groups {
  entries = [];
  position = 0;
  member = 0;
  finished = false;

  constructor(list) {
    this.list = list;
  }

  get current() {
    return this.entries[this.position];
  }

  get chosen() {
    return this.finished || !this.current ? [] : [this.current];
  }

  fetch(query) {
    return get("groups", { ...query, after: this.entries.at(-1)?.rank ?? -1 });
  }

  get row() {
    return this.current.rows[this.member];
  }

  summary(total) {
    return `${counted(total, "group")} of similar images, least typical of their class first`;
  }

  append(groups) {
    for (const group of groups) {
      const facts = `${counted(group.rows.length, "image")} · ${number(group.flagged)} flagged${group.unusual ? " · unusual" : ""}`;
      const title = element("h2", element("bdi", group.label), element("span.muted", facts));
      Object.assign(group, { leftOut: new Set(), tiles: [], grid: element("div.members"), more: element("button.more") });
      group.node = element("section.group", title, group.grid, group.more);
      reveal(group, FIRST_MEMBERS);
      this.entries.push(group);
      this.list.append(group.node);
    }
  }

  // The images shown and not left out. Earlier decisions stand while any image is still open.
  targets() {
    return this.chosen.flatMap(({ rows, tiles, leftOut, label, suggestion }) => {
      const shown = rows.slice(0, tiles.length).filter((row) => !leftOut.has(row));
      const open = shown.filter((row) => !isDecided(row));
      return (open.length ? open : shown).map((row) => ({ row, label, suggestion }));
    });
  }

  click(event) {
    const position = this.entries.findIndex((group) => group.node.contains(event.target));
    if (position < 0) return;
    this.goTo(position);
    if (event.target === this.current.more) reveal(this.current, MORE_MEMBERS);
    const member = this.current.tiles.findIndex((node) => node.contains(event.target));
    if (member < 0) return;
    this.member = member;
    if (event.ctrlKey || event.metaKey || event.target.matches(".mark")) this.toggle();
  }

  move(across, down) {
    if (down) return this.goTo(this.position + down);
    this.member = Math.max(0, Math.min(this.member + across, this.current.rows.length - 1));
    if (this.member >= this.current.tiles.length) reveal(this.current, MORE_MEMBERS);
  }

  goTo(wanted) {
    const position = Math.max(0, Math.min(wanted, this.entries.length - 1));
    if (position !== this.position) this.member = 0;
    this.position = position;
    this.finished = false;
  }

  toggle() {
    const { leftOut, tiles } = this.current;
    if (!leftOut.delete(this.row)) leftOut.add(this.row);
    tiles[this.member].classList.toggle("left-out", leftOut.has(this.row));
  }

  selectAll() {
    this.clear();
  }

  clear() {
    this.current.leftOut.clear();
    this.current.tiles.forEach((node) => node.classList.remove("left-out"));
  }

  advance() {
    const group = this.current;
    if (group.tiles.length < group.rows.length) {
      this.member = group.tiles.length;
      return reveal(group, FIRST_MEMBERS);
    }
    const last = group === this.entries.at(-1);
    this.goTo(this.position + 1);
    this.finished = last;
  }

  repaint(rows) {
    const changed = this.entries.filter((group) => group.rows.some((row) => rows.has(row)));
    for (const group of changed) {
      group.tiles.forEach((node, member) => showDecision(node, group.rows[member], group.label));
    }
    return this.entries.indexOf(changed[0]);
  }

  cursor() {
    return [this.current.node, this.current.tiles[this.member]];
  }
}

function reveal(group, wanted) {
  for (const row of group.rows.slice(group.tiles.length, group.tiles.length + wanted)) {
    const node = tile(row, "Leave out of the decision");
    showDecision(node, row, group.label);
    group.tiles.push(node);
    group.grid.append(node);
  }
  const unseen = group.rows.length - group.tiles.length;
  group.more.hidden = !unseen;
  group.more.textContent = `Show more (${number(unseen)} not shown, and not decided until they are)`;
}
