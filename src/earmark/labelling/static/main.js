// The tabs, and the classes that all of them share.

import clips from "./clips.js";
import { keyOf, listen } from "./keys.js";
import labels from "./labels.js";
import { button, element, make, on, onPress, say } from "./page.js";
import recording from "./recording.js";
import review from "./review.js";
import { refresh, state, undo } from "./server.js";
import similar from "./similar.js";

const tabs = { clips, recording, review, similar, labels };
let tab = null;
let polling = null;

const load = () => tab?.load?.().catch((error) => say(error.message, true));

function open(name) {
  tab = tabs[name];
  for (const each of document.querySelectorAll("[data-tab]")) {
    const isOpen = each.dataset.tab === name;
    each.classList.toggle("on", isOpen);
    each.hidden &&= !isOpen;
    element(each.dataset.tab).hidden = !isOpen;
  }
  document.querySelector("footer").hidden = !tab.label;
  draw();
  load();
}

function draw() {
  if (!tab) return;
  tab.draw?.();
  element("classes").replaceChildren(...state.classes.map(({ name, count }, place) => {
    const made = button(name, () => tab.label(name));
    made.prepend(make("kbd", {}, keyOf(place)));
    made.append(make("span", { className: "note" }, ` ${count}`));
    made.classList.toggle("on", name === tab.guess?.());
    return made;
  }));
  element("known").replaceChildren(...state.classes.map(({ name }) => make("option", { value: name })));
  element("counts").textContent =
    `${state.labelled} of ${state.total} clips labelled. Round ${state.round}${state.training ? ", retraining" : ""}.`;
  element("advice").textContent = state.advice;
  element("assessment").textContent = state.assessment;
  clearTimeout(polling);
  if (state.training) polling = setTimeout(refresh, 300);
}

on("state", draw);
on("changed", load);
on("tab", open);
for (const each of document.querySelectorAll("[data-tab]")) onPress(each, () => open(each.dataset.tab));
onPress(element("undo"), undo);

element("new").onsubmit = async (event) => {
  event.preventDefault();
  const field = element("new-name");
  const text = field.value.trim();
  if (!text) return;
  field.value = "";
  field.blur();
  if ((await tab.label(text)) !== true) field.value = text;
};
listen(() => ({ ...tab?.keys, u: undo }), (place) => state.classes[place] && tab.label?.(state.classes[place].name));

await refresh();
open(document.querySelector("[data-tab=review]").hidden ? "clips" : "review");
