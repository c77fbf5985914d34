// Which images the user has had the chance to see. No key may decide any other.

const GLANCE_MILLISECONDS = 100;
const seenAt = new Map(); // row → the time, on the clock of `event.timeStamp`
const rowOf = new WeakMap();

export const wasSeen = (row, time = performance.now()) => seenAt.get(row) <= time;

// Call this once `frame` holds the row's picture, or says that it is missing.
export function watch(frame, row) {
  if (seenAt.has(row)) return;
  rowOf.set(frame, row);
  observer.observe(frame);
}

const observer = new IntersectionObserver(
  (sightings) => {
    for (const { target, intersectionRatio } of sightings) {
      if (intersectionRatio < 0.5) continue;
      observer.unobserve(target);
      // The enlarged view hides the list behind it.
      if (getComputedStyle(target).visibility === "visible") setTimeout(markSeen, GLANCE_MILLISECONDS, rowOf.get(target));
    }
  },
  { threshold: 0.5 },
);

function markSeen(row) {
  if (!seenAt.has(row)) seenAt.set(row, performance.now());
  dispatchEvent(new Event("activity"));
}
