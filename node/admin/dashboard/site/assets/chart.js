// Stacked areas over time.

import { svg } from './dom.js';
import { clock, count } from './format.js';

export const margin = { left: 40, right: 6, top: 8, bottom: 6 };
const axisHeight = 18;

// Each layer is {tone, values}, with one value a second up to the time end. Optional are limit,
// a level to mark; cursor, an index to mark; and times, whether to label the horizontal axis.
export function chart({ layers, width, height, end, label, limit, cursor, times }) {
  const span = layers[0].values.length;
  const edges = stack(layers);
  const top = roundUp(Math.max(...edges.at(-1), (limit ?? 0) * 1.15));
  const floor = height - margin.bottom;
  const x = (i) => margin.left + ((width - margin.left - margin.right) * i) / (span - 1);
  const y = (value) => floor - ((floor - margin.top) * value) / top;
  const level = (kind, value) => svg(`line.${kind}`, { x1: x(0), x2: x(span - 1), y1: y(value), y2: y(value) });
  const trace = (edge) => edge.map((value, i) => `${x(i).toFixed(1)},${y(value).toFixed(1)}`);

  return svg('svg.chart', { width, height: height + (times ? axisHeight : 0), role: 'img', 'aria-label': label },
    [0, top / 2, top].map((value) => [level('grid', value), svg('text.tick', { x: margin.left - 8, y: y(value) }, count(value))]),
    layers.map(({ tone, values }, n) => values.some(Boolean) && svg(`g.${tone}`,
      svg('polygon.area', { points: [...trace(edges[n + 1]), ...trace(edges[n]).reverse()].join(' ') }),
      svg('polyline.edge', { points: trace(edges[n + 1]).join(' ') }))).reverse(),
    limit > 0 && [level('limit', limit), svg('text.limit', { x: x(0) + 6, y: y(limit) - 7 }, `limit ${count(limit)}/s`)],
    times && roundTimes(span, end, width).map((i) => svg('text.time', { x: x(i), y: floor + axisHeight }, clock(end - span + 1 + i))),
    cursor !== undefined && svg('line.cursor', { x1: x(cursor), x2: x(cursor), y1: margin.top, y2: floor }));
}

export function sparkline(layers) {
  const edges = stack(layers);
  const top = Math.max(...edges.at(-1), 1);
  const trace = (edge) => edge.map((value, i) => `${i},${top - value}`);
  return svg('svg.sparkline', { viewBox: `0 0 ${edges[0].length - 1} ${top}`, preserveAspectRatio: 'none', 'aria-hidden': 'true' },
    layers.map(({ tone }, n) => svg(`polygon.${tone}`, { points: [...trace(edges[n + 1]), ...trace(edges[n]).reverse()].join(' ') })));
}

// Returns the floor, and then the upper edge of each layer.
function stack(layers) {
  const edges = [layers[0].values.map(() => 0)];
  for (const { values } of layers) edges.push(edges.at(-1).map((below, i) => below + values[i]));
  return edges;
}

// Rounds up to a number whose half is round too.
function roundUp(value) {
  if (value <= 2) return 2;
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value);
}

// Returns the indexes of times that are round, and far enough from each other and the edges for a label.
function roundTimes(span, end, width) {
  const labelSeconds = (span * 80) / width;
  const step = [10, 15, 30, 60].find((seconds) => seconds >= labelSeconds) ?? 120;
  return [...Array(span).keys()].filter((i) => (end - span + 1 + i) % step === 0 && i < span - labelSeconds / 2);
}
