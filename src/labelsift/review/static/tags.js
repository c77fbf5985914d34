// The grid of a run with tags. Toggles make a draft of an image's tags, which is saved as one step.

import { decisionOf } from "./decisions.js";
import { counted, element, percent } from "./dom.js";
import { nameOfTags, readable, tagsIn } from "./names.js";
import { Samples } from "./samples.js";
import { setup } from "./server.js";

const KEYS = "1234567890";
const FLAGS_IN_CAPTION = 3;

// The tags as they stand on the page.
const standing = (sample) => tagsIn(sample.draft ?? decisionOf(sample.row) ?? sample.label);

export class TaggedSamples extends Samples {
  targets() {
    return super.targets().map((file) => ({ ...file, suggestion: file.draft ?? file.suggestion }));
  }

  // `place` counts in the list of the image's tags.
  toggleTagAt(place) {
    const [sample, ...others] = this.chosen;
    if (!sample?.tags[place] || others.length) return;
    const tags = standing(sample);
    if (!tags.delete(sample.tags[place].tag)) tags.add(sample.tags[place].tag);
    setDraft(sample, nameOfTags(tags));
  }

  toggleTagNamed(name) {
    const [tag, [sample]] = [setup.tags.indexOf(name), this.chosen];
    if (!sample) return;
    if (!sample.tags.some((entry) => entry.tag === tag)) sample.tags.push({ tag });
    this.toggleTagAt(sample.tags.findIndex((entry) => entry.tag === tag));
  }

  clear() {
    this.chosen.forEach((sample) => setDraft(sample, undefined));
    super.clear();
  }

  caption(sample) {
    const flags = sample.tags.filter(({ flag }) => flag);
    const line = ({ tag, flag, probability }) =>
      element("p", element(`b.tinted.${flag}`, flag === "missing" ? "+" : "−", element("bdi", setup.tags[tag])), element("span.muted", probability && percent(probability)));
    return element(
      "figcaption",
      element("p", element("bdi", readable(sample.label) || "no label")),
      ...flags.slice(0, FLAGS_IN_CAPTION).map(line),
      flags.length > FLAGS_IN_CAPTION && element("p.muted", counted(flags.length - FLAGS_IN_CAPTION, "more flag")),
      sample.copy_count && element("p.muted", `${sample.copy_count + 1} files`),
    );
  }
}

function setDraft(sample, draft) {
  sample.draft = draft === (decisionOf(sample.row) ?? sample.label) ? undefined : draft;
  sample.node.classList.toggle("draft", sample.draft !== undefined);
}

export const placeOfKey = (key) => KEYS.indexOf(key);

// A button for each of the image's tags, pressed where it has the tag.
export function tagButtons(sample) {
  const tags = standing(sample);
  // Another tab may have given it a tag that is not listed yet.
  for (const tag of tags) if (!sample.tags.some((entry) => entry.tag === tag)) sample.tags.push({ tag });
  const buttons = sample.tags.map(({ tag, flag, probability }, place) => {
    const mark = flag && element(`b.tinted.${flag}`, probability ? `${flag} ${percent(probability)}` : flag);
    const node = element("button", KEYS[place] && element("kbd", KEYS[place]), element("bdi", setup.tags[tag]), mark);
    Object.assign(node.dataset, { command: "toggleTag", place });
    node.ariaPressed = tags.has(tag);
    return node;
  });
  return element("div.tags", ...buttons);
}
