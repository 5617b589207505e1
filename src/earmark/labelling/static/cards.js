// A grid of sounds, to accept, reject or relabel many at once.

import { button, emit, make, nameOf, say } from "./page.js";
import { change } from "./server.js";
import { around, box, play, view } from "./view.js";

export class Cards {
  // `onDone` is told which cards were saved.
  constructor(holder, onDone = () => {}) {
    Object.assign(this, { holder, onDone, cards: [], chosen: new Set() });
    this.keys = { Enter: () => this.accept(), Delete: () => this.reject(), Backspace: () => this.reject() };
  }

  // A card's own `label` is the class that it is thought to be.
  show(cards) {
    Object.assign(this, { cards, chosen: new Set() });
    const tools = make("div", {},
      button("Choose all", () => this.choose(this.cards, true)), button("Choose none", () => this.choose(this.cards, false)),
      button("Accept", () => this.accept()), button("Reject", () => this.reject()),
      make("span", { className: "note" }, "Click to hear and choose. Enter accepts, Del rejects, and a class relabels."));
    this.tiles = new Map(cards.map((card) => [card, this.tile(card)]));
    this.holder.replaceChildren(tools, make("div", { className: "cards" }, ...this.tiles.values()));
  }

  tile(card) {
    const span = around(card, 1.5);
    const score = card.score === null ? "" : card.score.toFixed(2);
    const tile = make("div", { className: "card", tabIndex: 0, role: "checkbox", ariaChecked: "false" },
      view(span, box(span, card, "")), make("b", {}, score), ` ${nameOf(card)} `, button("Open", () => emit("open", { ...card, label: "" })));
    tile.onclick = () => {
      this.choose([card], !this.chosen.has(card));
      play(span);
    };
    tile.onkeydown = (event) => {
      if (event.key !== " " || event.target !== tile) return;
      event.preventDefault();
      tile.click();
    };
    return tile;
  }

  choose(cards, wanted) {
    for (const card of cards) {
      this.chosen[wanted ? "add" : "delete"](card);
      this.tiles.get(card).classList.toggle("on", wanted);
      this.tiles.get(card).ariaChecked = String(wanted);
    }
  }

  async save(rowOf, words) {
    const cards = [...this.chosen];
    if (!cards.length) return say("First click the sounds that you mean.", true);
    const rows = cards.map((card) => ({ ...card, offered: true, ...rowOf(card) }));
    if (rows.some((row) => !row.label && !row.absent)) return say("The example has no class. Give these one.", true);
    const saved = await change(rows, [], `${cards.length} ${words}`);
    if (saved) this.onDone(cards);
    return saved;
  }

  accept() { return this.save(() => ({}), "accepted"); }
  reject() { return this.save((card) => ({ label: "", absent: card.label }), "rejected"); }
  label = (text) => this.save((card) => ({ label: text, absent: text.split(";").includes(card.label) ? "" : card.label }), `labelled ${text}`);
}
