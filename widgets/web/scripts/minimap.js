// The whole list in a strip beside it, so that one fallback among thousands of nodes can be seen and clicked.

import { element } from "./dom.js";

const MINIMAP_BANDS = 240;

// `tones` has one entry for each row. Each band takes the tone of its rows that comes first in `urgency`.
export function drawMinimap(host, tones, urgency, onPick) {
  const bands = Math.min(tones.length, MINIMAP_BANDS);
  const rank = (row) => (tones[row] ? urgency.indexOf(tones[row]) : Infinity);
  const marks = Array.from({ length: bands }, (_, band) => {
    const [first, end] = [band, band + 1].map((edge) => Math.floor((edge * tones.length) / bands));
    let worst = first;
    for (let row = first; row < end; row++) if (rank(row) < rank(worst)) worst = row;
    return element("i", { className: `tone-${tones[worst] ?? "none"}`, onclick: () => onPick(worst) });
  });
  host.replaceChildren(...marks);
}
