// What the header says about the whole set, and the notice on a wide noise interval.

import { $, counted, number } from "./dom.js";
import { setup } from "./server.js";

const points = (share) => (100 * share).toFixed(share < 0.095 ? 1 : 0);

export function showEstimates({ errors_left, unusual_left, junk_checked, noise_interval, is_wide }, query) {
  const unusual = unusual_left ? `, ${number(unusual_left)} unusual` : "";
  $("#left").textContent = `About ${counted(Math.round(errors_left), setup.tags ? "missing or wrong tag" : "wrong label")} left${unusual}`;
  $("#interval").textContent = noise_interval ? `${noise_interval.map(points).join("–")}% of the given labels are wrong` : "";
  $("#unchecked").hidden = junk_checked !== false;

  const narrowing = query.order === "informative";
  $("#wide").hidden = !noise_interval || !query.order || !(is_wide || narrowing);
  $("#wide b").textContent = is_wide ? "The labels alone do not show how noisy this set is." : "The noise interval is narrow now.";
  $("#wide span").textContent = !is_wide ? "" : narrowing ? "Decisions on these images narrow the interval fastest. Decide each one, the right ones too." : "Flags may be far too few or too many.";
  Object.assign($("#wide button"), narrowing ? { value: "doubt", textContent: "Most doubtful first" } : { value: "informative", textContent: "Narrow the interval" });
}
