// The clips most worth labelling, one at a time.

import { element, emit, make, nameOf, onPress, percent } from "./page.js";
import { act, state } from "./server.js";
import { around, box, pictureOf, play, view } from "./view.js";

let shown = null;

const current = () => state.clips[0];

function label(text) {
  const clip = current();
  // A key that was pressed for one clip must not reach the next, however slow the disk is.
  return act(() => clip && nameOf(clip) === shown && {
    action: "answer", body: { clip, label: text, guess: clip.guess?.label }, words: `${nameOf(clip)} is ${text}`,
  });
}

const accept = () => current()?.guess && label(current().guess.label);
const skip = () => act(() => current() && { action: "skip", body: { clip: current() }, words: `Skipped ${nameOf(current())}` });
const retrain = () => act(() => ({ action: "retrain" }));
const replay = () => current() && play(current());

function draw() {
  const [clip, next] = state.clips;
  element("work").hidden = !clip;
  element("done").hidden = Boolean(clip);
  if (!clip) return void (shown = null);
  element("guess").textContent = clip.guess
    ? `The model guesses ${clip.guess.label} (${percent(clip.guess.confidence)}).`
    : "The model starts guessing after a round with two classes labelled.";
  element("accept").disabled = !clip.guess;
  if (nameOf(clip) !== shown) {
    shown = element("name").textContent = nameOf(clip);
    const span = around(clip);
    element("clip-view").replaceChildren(view(span, ...(clip.end === null ? [] : [box(span, clip, "chosen")])));
    play(clip);
  }
  if (next) make("img", { src: pictureOf(around(next)) });
}

for (const [id, action] of Object.entries({ play: replay, accept, skip, retrain })) onPress(element(id), action);
onPress(element("open"), () => emit("open", current()));
onPress(element("clip-like"), () => emit("search", current()));

export default { draw, label, guess: () => current()?.guess?.label, keys: { " ": replay, Enter: accept, ArrowRight: skip, s: skip, r: retrain } };
