// Small things that every part of the page uses.

export const element = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const row = (tag, ...cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));

// The second click of a double-click would act on the next clip, which nobody has heard yet.
export function onPress(button, action) {
  button.onclick = (event) => {
    event.stopPropagation();
    if (event.detail < 2) action();
  };
  return button;
}

export const button = (text, action) => onPress(make("button", { type: "button" }, text), action);

export function say(text, failed = false) {
  element("status").textContent = text;
  element("status").className = failed ? "failed" : "";
}

export function clock(seconds, digits = 0) {
  const rounded = Number(seconds.toFixed(digits));
  const minutes = String(Math.floor(rounded / 60) % 60).padStart(2, "0");
  return `${Math.floor(rounded / 3600)}:${minutes}:${(rounded % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0")}`;
}

export const endOf = (clip) => clip.end ?? clip.seconds;
export const nameOf = (clip) => (clip.end === null ? clip.path : `${clip.path} at ${clock(clip.start, 1)}`);
export const percent = (share) => `${Math.round(100 * share)}%`;

// Parts of the page ask for one another by events, so that none imports another.
export const emit = (name, detail) => document.dispatchEvent(new CustomEvent(name, { detail }));
export const on = (name, action) => document.addEventListener(name, (event) => action(event.detail));
