"use strict";

const CLASS_KEYS = "1234567890abcdefghijklmopqtvwxyz";
const SHORTCUTS = { " ": "play", enter: "accept", s: "skip", u: "undo", r: "retrain" };
const element = (id) => document.getElementById(id);
let state = null;
let busy = false;

function say(text, failed = false) {
  element("status").textContent = text;
  element("status").className = failed ? "failed" : "";
}

// The page shows only what the server answered, and the server answers only once the label is on disk.
async function send(action, body) {
  if (busy) return;
  busy = true;
  say("Working…");
  try {
    const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    const response = await fetch(`/${action}`, body && post);
    const answer = await response.json();
    if (!response.ok) throw new Error(answer.error);
    show(answer);
  } catch (error) {
    say(`Not saved. ${error.message}`, true);
  } finally {
    busy = false;
  }
}

function give(label) {
  if (state?.clip) send("label", { number: state.clip.number, label });
}

function classButton(name, place) {
  const button = document.createElement("button");
  const key = document.createElement("kbd");
  key.textContent = (CLASS_KEYS[place] ?? "").toUpperCase();
  button.append(key, name);
  button.classList.toggle("guessed", name === state.guess?.label);
  button.onclick = () => give(name);
  return button;
}

function show(next) {
  const changed = next.clip?.number !== state?.clip?.number;
  state = next;
  const { clip, guess, last } = state;
  element("work").hidden = !clip;
  element("done").hidden = Boolean(clip);
  element("counts").textContent =
    `${state.labelled} of ${state.clips} clips labelled. Round ${state.round}: ${state.left_in_round} to go.`;
  element("guess").textContent = guess
    ? `The model guesses ${guess.label} (${Math.round(100 * guess.confidence)}%).`
    : "The model starts guessing after a round with two classes labelled.";
  element("classes").replaceChildren(...state.classes.map(classButton));
  element("assessment").textContent = state.assessment;
  element("accept").disabled = !guess;
  element("undo").disabled = !last;
  if (clip && changed) {
    element("name").textContent = clip.name;
    element("spectrogram").src = `/clips/${clip.number}.png`;
    element("audio").src = `/clips/${clip.number}.wav`;
  }
  say(!last ? "" : last.label ? `Saved: ${last.name} is ${last.label}.` : `Skipped ${last.name}.`);
}

element("play").onclick = () => {
  element("audio").currentTime = 0;
  element("audio").play();
};
element("accept").onclick = () => give(state.guess.label);
element("skip").onclick = () => give("");
element("undo").onclick = () => send("undo", {});
element("retrain").onclick = () => send("retrain", {});
element("new").onsubmit = (event) => {
  event.preventDefault();
  const field = element("new-name");
  if (busy || !field.value.trim()) return;
  give(field.value);
  field.value = "";
  field.blur();
};

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  if (event.target === element("new-name")) {
    if (key === "escape") event.target.blur();
    return;
  }
  const pressesFocusedButton = key === "enter" && event.target.matches("button:focus-visible");
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || pressesFocusedButton) return;
  const name = key.length === 1 ? state?.classes[CLASS_KEYS.indexOf(key)] : undefined;
  if (key === "n") element("new-name").focus();
  else if (key in SHORTCUTS) element(SHORTCUTS[key]).click();
  else if (name !== undefined) give(name);
  else return;
  event.preventDefault();
};

send("state");
