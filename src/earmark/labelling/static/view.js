// A spectrogram with axes, boxes and a playhead.

import { clock, element, endOf, make, say } from "./page.js";

export const LONGEST = 120;
const HIGHEST_HEARD_RATE = 96000;
let playing = null;

const address = (kind, span, more) => `/${kind}?${new URLSearchParams({ path: span.path, start: span.start, end: span.end, ...more })}`;
export const pictureOf = (span) => address("picture.png", span, { top: span.top });

// A clip with some of what comes before and after it.
export function around(clip, least = 1) {
  const extra = Math.max((endOf(clip) - clip.start) / 4, (least - endOf(clip) + clip.start) / 2);
  const start = Math.max(clip.start - extra, 0);
  return { ...clip, start, end: Math.min(endOf(clip) + extra, clip.seconds, start + LONGEST), top: clip.rate / 2 };
}

function speedFor(clip) {
  const chosen = element("speed").value;
  if (chosen !== "auto") return Number(chosen);
  return clip.rate > HIGHEST_HEARD_RATE ? 0.1 : clip.rate <= 2000 ? 10 : 1;
}

export function play(clip) {
  const span = { ...clip, end: Math.min(endOf(clip), clip.start + LONGEST) };
  playing = { ...span, speed: speedFor(clip) };
  element("audio").src = address("sound.wav", span, { speed: playing.speed });
  element("audio").play().catch((error) => {
    if (error.name === "NotSupportedError") say(`${clip.path} cannot be played.`, true);
  });
}

function ticks(low, high) {
  const rough = (high - low) / 7;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((times) => power * times >= rough);
  const first = Math.ceil(low / step);
  return { step, at: Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step) };
}

const share = (value) => `${100 * Math.min(Math.max(value, 0), 1)}%`;

export function box(span, clip, kind, text = "") {
  const across = (time) => (time - span.start) / (span.end - span.start);
  const [low, high] = clip.band ?? [0, span.top];
  const made = make("div", { className: `box ${kind}` }, text);
  Object.assign(made.style, {
    left: share(across(clip.start)), right: share(1 - across(endOf(clip))),
    bottom: share(low / span.top), top: share(1 - high / span.top),
  });
  return made;
}

export function view(span, ...boxes) {
  const made = make("div", { className: "view", span }, make("img", { src: pictureOf(span), alt: "spectrogram" }), ...boxes);
  const times = ticks(span.start, span.end);
  for (const time of times.at) {
    const tick = make("span", { className: "tick time" }, clock(time, Math.max(-Math.floor(Math.log10(times.step)), 0)));
    tick.style.left = share((time - span.start) / (span.end - span.start));
    made.append(tick);
  }
  for (const hertz of ticks(0, span.top).at) {
    const tick = make("span", { className: "tick pitch" }, span.top > 2000 ? `${hertz / 1000} kHz` : `${hertz} Hz`);
    tick.style.bottom = share(hertz / span.top);
    made.append(tick);
  }
  made.append(make("div", { className: "playhead", hidden: true }));
  return made;
}

function movePlayheads() {
  const audio = element("audio");
  const time = playing.start + audio.currentTime * playing.speed;
  for (const head of document.querySelectorAll(".playhead")) {
    const { span } = head.parentElement;
    head.hidden = audio.paused || span.path !== playing.path || time < span.start || time > span.end;
    head.style.left = share((time - span.start) / (span.end - span.start));
  }
  if (!audio.paused) requestAnimationFrame(movePlayheads);
}
element("audio").onplay = movePlayheads;
