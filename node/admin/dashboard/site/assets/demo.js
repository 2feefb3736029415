// The controls of `tidegate demo`. No other node has the calls behind them.

import { get, post } from './api.js';
import { $, html, onPress, show } from './dom.js';
import { count, duration, sum } from './format.js';

const trafficSteps = [0, 10, 25, 50, 100, 150, 250, 500, 1000, 2000];
const latencySteps = [0, 50, 100, 200, 300, 500, 750, 1000];
const panel = $('demo');

let fleet;
let worlds = []; // the last few answers, oldest first
let failure;

export async function showDemo(latest) {
  fleet = latest;
  draw(await get('demo'));
  panel.hidden = false;
}

function draw(world) {
  worlds = [...worlds.slice(-4), world];
  show(panel,
    html('div.control',
      html('h2', 'Demo ', html('span.muted', 'try to break it')),
      slider('Added latency', duration(world.extra_latency_ms), latencySteps, world.extra_latency_ms),
      html(failure ? 'p.bad' : 'p.muted', failure ?? outcome(worlds[0], world))),
    world.regions.toSorted((a, b) => a.name.localeCompare(b.name)).map(regionControls));
}

// The client's own count includes the regions that this node cannot reach.
function outcome(before, after) {
  const admitted = ({ regions }) => sum(regions.map((region) => region.admitted));
  const seconds = (new Date(after.time) - new Date(before.time)) / 1000;
  return seconds > 0 && ['acme gets ', html('b', `${count((admitted(after) - admitted(before)) / seconds)}/s`), after.limit && `, with a limit of ${after.limit}`];
}

function regionControls({ name, traffic, cut, nodes }) {
  const button = (label, active, attributes) => html(active ? 'button.active' : 'button', { type: 'button', ...attributes }, label);
  return html('div.control', { role: 'group', 'aria-label': name },
    html('h3', html(`i.dot.${fleet.regions.find((region) => region.name === name)?.tone ?? ''}`), name),
    slider('Traffic', `${count(traffic)}/s`, trafficSteps, traffic, name),
    html('div.buttons',
      button(cut ? 'Reconnect' : 'Cut off', cut, { 'data-action': cut ? 'join' : 'cut', 'data-name': name }),
      nodes.map((node) => button(`${node.up ? 'Kill' : 'Revive'} ${node.name}`, !node.up, {
        'data-action': node.up ? 'kill' : 'revive',
        'data-name': node.name,
        ...(node.name === fleet.status.node && { disabled: true, title: 'It serves this page.' }),
      }))));
}

function slider(label, text, steps, value, region) {
  const step = steps.findLastIndex((candidate) => candidate <= value);
  return html('label.slider', html('span.muted', label),
    html('input', { type: 'range', max: steps.length - 1, value: step, 'aria-valuetext': text, 'data-region': region }),
    html('b', text));
}

async function control(action, order) {
  try {
    const world = await post(`demo/${action}`, order);
    failure = undefined;
    draw(world);
  } catch (error) {
    failure = error.message;
  }
}

onPress(panel, ({ action, name }) => control(action, { name }));
panel.addEventListener('input', ({ target: { value, dataset: { region } } }) => {
  if (region) control('traffic', { name: region, amount: trafficSteps[value] });
  else control('latency', { amount: latencySteps[value] });
});
