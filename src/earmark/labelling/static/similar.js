// More like this.

import { Cards } from "./cards.js";
import { element, emit, nameOf, on, say } from "./page.js";
import { ask } from "./server.js";

const cards = new Cards(element("similar-cards"), (saved) => cards.show(cards.cards.filter((card) => !saved.includes(card))));
let latest = null;

on("search", async (example) => {
  latest = example;
  emit("tab", "similar");
  element("example").textContent = `Like ${nameOf(example)}${example.label ? `, which is ${example.label}` : ""}`;
  cards.show([]);
  try {
    let found;
    while ((found = await ask("/search", example)).indexing && latest === example) {
      say("Listening to all the recordings, once. You can go on labelling meanwhile.");
      await new Promise((resume) => setTimeout(resume, 500));
    }
    if (latest !== example) return;
    say("");
    cards.show(found.cards.map((card) => ({ ...card, label: example.label })));
  } catch (error) {
    say(error.message, true);
  }
});

export default { label: cards.label, keys: cards.keys };
