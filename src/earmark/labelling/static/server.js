// The page shows only what the server answered, and the server answers only once a label is on disk.

import { element, emit, say } from "./page.js";

export let state = null;
const history = []; // this tab's own changes
let line = Promise.resolve();

export async function ask(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, body && post).catch(() => {
    throw new Error("The server does not answer. Is the command still running?");
  });
  const answer = await response.json().catch(() => ({ error: `The server failed (${response.status}).` }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function show(next) {
  state = next;
  element("undo").disabled = !history.length;
  emit("state");
}

// One at a time, so that answers cannot cross.
function inTurn(job) {
  line = line.then(job).catch((error) => {
    say(`Not saved. ${error.message}`, true);
    return ask("/state").then(show, () => {});
  });
  return line;
}

export const refresh = () => inTurn(async () => show(await ask("/state")));

// `request` is called when its turn comes. It gives the action, what to send, and the words for it; or nothing.
export function act(request) {
  return inTurn(async () => {
    const wanted = request();
    if (!wanted) return;
    const answer = await ask(`/${wanted.action}`, wanted.body ?? {});
    if (wanted.words) history.push({ add: [], remove: [], ...answer.undo, clip: wanted.body.clip, words: wanted.words });
    show(answer);
    if (wanted.words) say(`${answer.undo ? "Saved: " : ""}${wanted.words}.`);
    emit("changed");
    return true;
  });
}

export const change = (add, remove, words) => act(() => ({ action: "change", body: { add, remove }, words }));

export function undo() {
  return inTurn(async () => {
    const last = history.at(-1);
    if (!last) return say("There is nothing to undo in this tab.");
    const answer = await ask("/undo", last).finally(() => history.pop());
    show(answer);
    say(`Undone: ${last.words}.`);
    emit("changed");
  });
}
