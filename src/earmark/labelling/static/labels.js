// Every class and every label, to hear and to change.

import { button, element, emit, make, nameOf, row } from "./page.js";
import { act, ask, change, state } from "./server.js";
import { around, play } from "./view.js";

const MOST_LISTED = 300;
let labels = [];

function field(value, about, save) {
  const input = make("input", { value, ariaLabel: about, maxLength: 200 });
  input.setAttribute("list", "known");
  input.onchange = () => input.value.trim() ? save(input.value) : (input.value = value);
  return input;
}

const rename = (old, name, words) => act(() => ({ action: "rename", body: { old, new: name }, words }));

function classRow({ name, count }) {
  const renamed = field(name, `Rename ${name}, or merge it into another class`, (text) => rename(name, text, `${name} is now ${text}`));
  return row("td", renamed, count, button("Delete", () => rename(name, "", `${name} and its ${count} labels are deleted`)));
}

function labelRow(clip) {
  const text = field(clip.label, `Label of ${nameOf(clip)}`, (label) =>
    change([{ ...clip, label, absent: label === clip.absent ? "" : clip.absent }], [clip], `${nameOf(clip)} is ${label}`));
  return row("td", text, nameOf(clip), clip.absent && `not ${clip.absent}`, make("span", {},
    button("Play", () => play(around(clip))), button("Open", () => emit("open", clip)), button("More like this", () => emit("search", clip)),
    button("Delete", () => change([], [clip], `${nameOf(clip)} has no label`))));
}

function list() {
  const wanted = element("filter").value.toLowerCase();
  const found = labels.filter((clip) => `${clip.label} ${clip.absent} ${clip.path}`.toLowerCase().includes(wanted));
  element("listed").textContent = `${Math.min(found.length, MOST_LISTED)} of ${labels.length} labels, newest first.`;
  element("label-list").replaceChildren(...found.slice(-MOST_LISTED).reverse().map(labelRow));
}

async function load() {
  labels = (await ask("/labels")).labels;
  element("class-list").replaceChildren(row("th", "Class (another's name merges them)", "Labels", ""), ...state.classes.map(classRow));
  list();
}
element("filter").oninput = list;

export default { load, keys: {} };
