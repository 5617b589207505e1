// Checking detections, and the precision that the checks imply.

import { Cards } from "./cards.js";
import { element, make, percent, row } from "./page.js";
import { ask } from "./server.js";

const cards = new Cards(element("review-cards"));

async function load() {
  const found = await ask(`/review?${new URLSearchParams({ label: element("review-class").value, order: element("review-order").value })}`);
  element("review-class").replaceChildren(...Object.entries(found.classes).map(
    ([name, count]) => make("option", { value: name, selected: name === found.label }, `${name} (${count})`)));
  element("waiting").textContent = `${found.waiting} not yet checked.`;
  cards.show(found.cards);
  element("precision").replaceChildren(
    row("th", "Threshold", "Detections", "Checked", "Precision", "95% interval"),
    ...found.precision.map((at) => row("td", at.threshold.toFixed(1), at.detections, at.checked,
      ...(at.checked ? [percent(at.precision), `${percent(at.low)} to ${percent(at.high)}`] : ["", ""]))));
}
element("review-class").onchange = element("review-order").onchange = load;

export default { load, label: cards.label, keys: cards.keys };
