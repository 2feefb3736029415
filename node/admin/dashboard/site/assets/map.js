// Regions on a ring, with their nodes and the links between them.

import { $, show, svg } from './dom.js';
import { count, duration } from './format.js';
import * as series from './series.js';

const [width, height] = [420, 310];
const mostLabelledLinks = 3; // the next ring has links that cross at their middles

export function showMap({ regions, links }) {
  const radius = regions.length === 1 ? 84 : Math.min(50, 250 / regions.length);
  const places = ring(regions, radius);
  const traffic = series.group(series.rateSeconds, (_, region) => region);
  show($('map'), svg('svg.map', { viewBox: `0 0 ${width} ${height}`, role: 'img', 'aria-label': links.map(describe).join('. ') || 'One region' },
    links.map((link) => drawLink(link, places.get(link.a), places.get(link.b), links.length <= mostLabelledLinks)),
    regions.map((region) => drawRegion(region, places.get(region), radius, traffic.get(region.name)))));
}

// Spreads points round a circle, and stretches them to fill the picture.
function ring(regions, radius) {
  const start = regions.length === 2 ? Math.PI : -Math.PI / 2;
  const angles = regions.map((_, i) => start + (2 * Math.PI * i) / regions.length);
  const fit = (values, size) => {
    const [low, high, edge] = [Math.min(...values), Math.max(...values), radius * 1.06];
    return values.map((value) => (high - low < 0.01 ? size / 2 : edge + ((size - 2 * edge) * (value - low)) / (high - low)));
  };
  const [xs, ys] = [fit(angles.map(Math.cos), width), fit(angles.map(Math.sin), height)];
  return new Map(regions.map((region, i) => [region, { x: xs[i], y: ys[i] }]));
}

function linkLines({ state, roundTripMS, lagMS }) {
  return { cut: ['cut', 'no counts'], unknown: ['unknown', 'out of reach'] }[state] ?? [duration(roundTripMS), `lag ${duration(lagMS)}`];
}

const describe = (link) => `${link.a.name} to ${link.b.name}: ${linkLines(link).join(', ')}`;

function drawLink(link, from, to, labelled) {
  const [first, second] = linkLines(link);
  return svg(`g.link.${link.state}`,
    svg('title', describe(link)),
    svg('line', { x1: from.x, y1: from.y, x2: to.x, y2: to.y }),
    labelled && svg('g', { transform: `translate(${(from.x + to.x) / 2} ${(from.y + to.y) / 2})` },
      svg('rect', { x: -42, y: -19, width: 84, height: 38, rx: 9 }),
      svg('text.strong', { y: -3 }, first),
      svg('text', { y: 12 }, second)));
}

// A region is drawn 100 across and scaled. Its rim has an arc for each node.
function drawRegion({ name, tone, nodes, reached }, { x, y }, radius, traffic) {
  const gap = nodes.length > 1 ? 0.08 : 0;
  const arc = (node, i) => svg(`circle.arc.${node.tone === 'good' ? tone : node.tone}`, {
    r: 47, pathLength: nodes.length, transform: 'rotate(-90)',
    'stroke-dasharray': `${1 - gap} ${nodes.length}`, 'stroke-dashoffset': -i - gap / 2,
  }, svg('title', `${node.name}: ${node.condition}`));
  return svg('g.region', { transform: `translate(${x} ${y}) scale(${radius / 50})` },
    svg('circle.ground', { r: 53 }),
    svg(`circle.face.${reached ? tone : 'bad'}`, { r: 42 }),
    nodes.map(arc),
    svg('text.name', { y: -8, 'font-size': Math.min(19, 125 / name.length) }, name),
    svg('text', { y: 9 }, reached ? `${count(series.rate(traffic?.admitted ?? []))}/s` : 'no news'),
    svg('text', { y: 23 }, `${reached} of ${nodes.length}`));
}
