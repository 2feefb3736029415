// Admitted and refused requests: by region for the chosen rule, and for each rule in a list.

import { chart, margin, sparkline } from './chart.js';
import { $, html, offer, onPress, show, table } from './dom.js';
import { clock, count, sum } from './format.js';
import * as series from './series.js';

const listedRules = 7;
const [charts, ruleChoice, spanChoice] = [$('charts'), $('traffic-rule'), $('traffic-span')];

let fleet;
let chosen; // the rule that the user has picked
let cursor; // the index of the second that the user points at

const span = () => Number(spanChoice.value);
const title = (rule) => rule || '(blocks)';

export function showTraffic(latest = fleet) {
  fleet = latest;
  if (!fleet) return;
  const ranked = rankRules();
  offer(ruleChoice, ranked.map(([name]) => name).sort().map((name) => [name, title(name)]));
  const rule = ranked.some(([name]) => name === chosen) ? chosen : ranked[0]?.[0];
  if (ruleChoice.value !== rule) ruleChoice.value = rule;
  showCharts(rule);
  showList(ranked.slice(0, listedRules), rule);
}

// Returns [name, traffic] for each rule that is in force or has had traffic, the busiest first.
function rankRules() {
  const seconds = 60;
  const busy = series.group(seconds, (rule) => rule);
  const volume = (traffic) => sum(Object.values(traffic).flat());
  const idle = series.silence(seconds);
  return [...busy].sort(([, a], [, b]) => volume(b) - volume(a))
    .concat(fleet.rules.filter(({ name }) => !busy.has(name)).map(({ name }) => [name, idle]));
}

function showCharts(rule) {
  const byRegion = series.group(span(), (name, region) => (name === rule ? region : undefined));
  const summary = fleet.rules.find(({ name }) => name === rule);
  // A limit is for one key, so it bounds the rule's traffic only while the rule has one client.
  const oneClient = fleet.busiest.filter((client) => client.rule === rule).length === 1;
  const panel = (outcome, name, options) => {
    const layers = fleet.regions.map((region) => ({ ...region, values: (byRegion.get(region.name) ?? series.silence(span()))[outcome] }));
    return [legend(name, layers), chart({ layers, width: charts.clientWidth, end: series.latest, label: `${name} a second`, cursor, ...options })];
  };
  const shadowed = [...byRegion.values()].some((traffic) => traffic.shadowed.some(Boolean));
  show($('traffic-terms'), summary && `${summary.terms}, by ${summary.key}`);
  show(charts,
    panel('admitted', 'Admitted', { height: 168, limit: oneClient ? summary?.per_second : undefined }),
    shadowed && panel('shadowed', 'Would be refused', { height: 72 }),
    panel('refused', 'Refused', { height: 76, times: true }));
}

function legend(name, layers) {
  const read = ({ values }) => (cursor === undefined ? series.rate(values) : values[cursor]);
  return html('div.legend',
    html('h3', name, ' ', html('b', `${count(sum(layers.map(read)))}/s`),
      cursor !== undefined && ` at ${clock(series.latest - span() + 1 + cursor)}`),
    layers.map((layer) => html('span', html(`i.dot.${layer.tone}`), layer.name, ' ', html('b', layer.reached ? count(read(layer)) : '?'))));
}

function showList(ranked, current) {
  show($('rule-list'), table(['Rule', 'Last minute', '#Admitted', '#Refused'], ranked.map(([rule, { admitted, refused, shadowed }]) => [
    html('button.link', { type: 'button', 'data-rule': rule, 'aria-pressed': String(rule === current) }, title(rule)),
    sparkline([{ tone: 'good', values: admitted }, { tone: 'warn', values: shadowed }, { tone: 'bad', values: refused }]),
    count(series.rate(admitted)),
    html(series.rate(refused) > 0 ? 'span.bad' : 'span.muted', count(series.rate(refused))),
  ]), 'There are no rules yet, so every request passes.'));
}

function choose(rule) {
  chosen = rule;
  showTraffic();
}

function pointAt(index) {
  cursor = index === undefined ? undefined : Math.min(Math.max(index, 0), span() - 1);
  showTraffic();
}

onPress($('rule-list'), ({ rule }) => choose(rule));
ruleChoice.addEventListener('change', () => choose(ruleChoice.value));
spanChoice.addEventListener('change', () => pointAt(undefined));
new ResizeObserver(() => requestAnimationFrame(() => showTraffic())).observe(charts);

charts.addEventListener('pointermove', ({ clientX }) => {
  const { left, width } = charts.getBoundingClientRect();
  pointAt(Math.round(((clientX - left - margin.left) / (width - margin.left - margin.right)) * (span() - 1)));
});
charts.addEventListener('keydown', ({ key }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step) pointAt((cursor ?? span()) + step);
  else if (key === 'Escape') pointAt(undefined);
});
for (const event of ['pointerleave', 'blur']) charts.addEventListener(event, () => pointAt(undefined));
