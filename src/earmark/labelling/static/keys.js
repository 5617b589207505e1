// Keys. A letter is a shortcut only if it stands alone: letters in a row are the name of a class.

import { element } from "./page.js";

const DIGITS = "1234567890";
const ALONE_MS = 350;
let waiting = null;

export const keyOf = (place) => (place < 20 ? `${place < 10 ? "" : "⇧"}${DIGITS[place % 10]}` : "");

function type(text) {
  element("new-name").value = text;
  element("new-name").focus();
}

function settle() {
  const letter = waiting;
  waiting = null;
  clearTimeout(letter?.timer);
  letter?.action();
}

function onLetter(letter, action) {
  if (waiting && waiting.letter !== letter) {
    clearTimeout(waiting.timer);
    type(waiting.letter + letter);
    waiting = null;
    return;
  }
  settle();
  if (letter === "n") type("");
  else if (action) waiting = { letter, action, timer: setTimeout(settle, ALONE_MS) };
  else type(letter);
}

// `shortcuts` gives the actions by key, and `giveClass` takes a class's place.
export function listen(shortcuts, giveClass) {
  document.onkeydown = (event) => {
    const { key, target } = event;
    if (target.matches("input")) return void (key === "Escape" && target.blur());
    const isPressing = target.matches("button, select") && ["Enter", " ", "ArrowUp", "ArrowDown"].includes(key);
    const isUndo = (event.ctrlKey || event.metaKey) && key === "z";
    if (event.defaultPrevented || isPressing || (!isUndo && (event.ctrlKey || event.metaKey || event.altKey))) return;
    const place = DIGITS.indexOf(/^(?:Digit|Numpad)(\d)$/.exec(event.code)?.[1] ?? "none");
    const action = shortcuts()[isUndo ? "u" : key.length === 1 ? key.toLowerCase() : key];
    const isLetter = !isUndo && /^\p{L}$/u.test(key) && place < 0;
    if (!isLetter && !action && place < 0) return;
    event.preventDefault();
    if (event.repeat) return;
    if (isLetter) return onLetter(key, action);
    settle();
    if (action) action();
    else giveClass(place + 10 * event.shiftKey);
  };
  // A control that the mouse used must not keep the keys.
  document.addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur(), true);
  document.addEventListener("change", (event) => event.target.matches("select:hover") && event.target.blur());
}
