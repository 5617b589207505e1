// One recording: move, zoom, and drag to mark.

import { clock, element, emit, endOf, make, nameOf, on, onPress, say } from "./page.js";
import { ask, change } from "./server.js";
import { LONGEST, around, box, play, view } from "./view.js";

const BACKGROUND = "background";
let recordings = null;
let span = null;
let marks = [];
let chosen = null;

const isSame = (a, b) => a.start === b?.start && a.end === b?.end;
const rounded = (value) => Number(value.toFixed(4));

async function load() {
  recordings ??= (await ask("/recordings")).recordings;
  if (!element("files").length) element("files").append(...recordings.map((each) => make("option", {}, each.path)));
  span ??= around({ ...recordings[0], end: 0 }, 20);
  marks = (await ask("/labels")).labels.filter((mark) => mark.path === span.path);
  chosen = marks.find((mark) => isSame(mark, chosen)) ?? (chosen?.label ? null : chosen);
  paint();
}

function paint() {
  element("files").value = span.path;
  element("where").textContent = `${clock(span.start, 1)} to ${clock(span.end, 1)} of ${clock(span.seconds)}`;
  const boxes = [...new Set([...marks, chosen])].filter((mark) => mark && mark.start < span.end && endOf(mark) > span.start);
  const picture = view(span, ...boxes.map((mark) => {
    const isBroad = mark.label === BACKGROUND || mark.somewhere || mark.end === null;
    const kind = mark === chosen ? "chosen" : isBroad ? "checked" : mark.label ? "" : "absent";
    const text = mark.label === BACKGROUND ? "" : mark.label || (mark.absent && `not ${mark.absent}`);
    return Object.assign(box(span, mark, kind, text), { mark });
  }));
  picture.onpointerdown = (event) => drag(picture, event);
  element("recording-view").replaceChildren(picture);
  element("erase").disabled = !marks.includes(chosen);
  element("mark-like").disabled = !chosen;
}

function drag(picture, down) {
  const frame = picture.getBoundingClientRect();
  const within = (value) => Math.min(Math.max(value, 0), 1);
  const time = (event) => rounded(span.start + within((event.clientX - frame.left) / frame.width) * (span.end - span.start));
  const pitch = (event) => Math.round(within((frame.bottom - event.clientY) / frame.height) * span.top);
  const boxTo = (event) => {
    const [start, end] = [time(down), time(event)].sort((a, b) => a - b);
    const band = Math.abs(event.clientY - down.clientY) > 8 ? [pitch(down), pitch(event)].sort((a, b) => a - b) : null;
    return { ...span, start, end, band, label: "", absent: "", somewhere: false, offered: false };
  };
  let outline = null;
  picture.setPointerCapture(down.pointerId);
  picture.onpointermove = (event) => {
    outline?.remove();
    picture.append((outline = box(span, boxTo(event), "chosen")));
  };
  picture.onpointerup = (event) => {
    chosen = Math.abs(event.clientX - down.clientX) > 2 ? boxTo(event) : (down.target.mark ?? null);
    paint();
  };
}

function move(shift, scale) {
  const width = Math.min(Math.max((span.end - span.start) * scale, 64 / span.rate), LONGEST, span.seconds);
  const middle = scale < 1 && chosen ? (chosen.start + endOf(chosen)) / 2 : (span.start + span.end) / 2 + shift * width;
  const start = Math.min(Math.max(middle - width / 2, 0), span.seconds - width);
  span = { ...span, start, end: start + width };
  paint();
}

function zoomPitch(scale) {
  span = { ...span, top: Math.min(Math.max(span.top * scale, span.rate / 1024), span.rate / 2) };
  paint();
}

// A second class for the same mark is added to the first, and the same one again takes it off.
function label(text) {
  if (!chosen) return say("First drag over a sound, or click a mark.", true);
  const had = chosen.label.split(";").filter((name) => name && name !== BACKGROUND);
  const names = had.includes(text) ? had.filter((name) => name !== text) : [...had, text];
  if (!names.length) return erase();
  return change([{ ...chosen, label: names.join(";") }], [], `${nameOf(chosen)} is ${names.join(" and ")}`);
}

function noOthers(part, words) {
  const checked = { ...part, start: rounded(part.start), end: rounded(endOf(part)), label: BACKGROUND, absent: "", band: null, somewhere: false, offered: false };
  return change([checked], [], `${nameOf(checked)} to ${clock(checked.end, 1)} ${words}`);
}

const erase = () => marks.includes(chosen) && change([], [chosen], `${nameOf(chosen)} has no label`);
const actions = {
  earlier: () => move(-0.8, 1), later: () => move(0.8, 1), closer: () => move(0, 0.5), further: () => move(0, 2),
  lower: () => zoomPitch(0.5), higher: () => zoomPitch(2), "play-view": () => play(chosen ?? span), erase,
  nothing: () => noOthers(chosen ?? span, "holds nothing"), checked: () => noOthers(span, "is fully checked"),
  "mark-like": () => emit("search", chosen),
};
for (const [id, action] of Object.entries(actions)) onPress(element(id), action);
for (const id of ["earlier", "later", "closer", "further", "lower", "higher"]) element(id).onclick = actions[id];

element("files").onchange = ({ target }) => {
  [span, chosen] = [around({ ...recordings[target.selectedIndex], end: 0 }, 20), null];
  load();
};
on("open", (clip) => {
  [span, chosen] = [around(clip, 4), clip.label ? clip : null];
  emit("tab", "recording");
});

export default {
  load, label,
  keys: {
    ArrowLeft: actions.earlier, ArrowRight: actions.later, "+": actions.closer, "=": actions.closer, "-": actions.further,
    " ": actions["play-view"], Delete: erase, Backspace: erase,
  },
};
