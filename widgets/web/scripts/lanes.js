// Draw one row's slice of the lanes that widgets/lanes.py laid out.

import { ROW_HEIGHT } from "./virtual_list.js";

const LANE_WIDTH = 13;
const MIDDLE = ROW_HEIGHT / 2;

export function lanesWidth(rows) {
  let last = 0;
  for (const { lane, passing = [], reads = [] } of rows) last = Math.max(last, lane, ...passing, ...reads);
  return (last + 2) * LANE_WIDTH;
}

export function drawLanes({ lane, passing = [], reads = [], continues, jumps_in, jumps_out, end }, tone) {
  const x = laneCentre(lane);
  const edges = [
    ...passing.map((other) => `M${laneCentre(other)} 0V${ROW_HEIGHT}`),
    ...reads.map((other) => `M${laneCentre(other)} 0Q${laneCentre(other)} ${MIDDLE} ${x} ${MIDDLE}`),
    continues ? `M${x} ${MIDDLE}V${ROW_HEIGHT}` : "",
  ];
  // An edge too long to follow is a stub. The inspector links to its other end.
  const stubs = [jumps_in ? `M${x} ${MIDDLE}l9 -10` : "", jumps_out ? `M${x} ${MIDDLE}l9 10` : ""];
  const drawing = svgShape("svg", { class: "lanes", height: ROW_HEIGHT, "aria-hidden": true });
  drawing.append(
    svgShape("path", { d: edges.join("") }),
    svgShape("path", { d: stubs.join(""), class: "stub" }),
    svgShape("circle", { cx: x, cy: MIDDLE, r: 4, class: end ? "end" : `tone-${tone}` }),
  );
  return drawing;
}

function laneCentre(lane) {
  return (lane + 1) * LANE_WIDTH;
}

function svgShape(tag, attributes) {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  return shape;
}
