// The first page.

import { $, figure, gauge, html, onPress, show, table } from './dom.js';
import { slowLagMS } from './fleet.js';
import { count, duration, plural } from './format.js';
import { lookUp } from './keys.js';
import { showMap } from './map.js';
import * as series from './series.js';
import { showTraffic } from './traffic.js';

const listedClients = 7;
const nearPercent = 50;

export function showOverview(fleet) {
  showTiles(fleet);
  showTraffic(fleet);
  showMap(fleet);
  showClients(fleet);
  showNodes(fleet);
  show($('residency'), `Keys that may be credentials are masked. Under a rule with scope: region, only clients of ${fleet.status.region} are named here.`);
}

function showTiles({ nodes, regions, reports, status, lagMS }) {
  const all = series.group(series.rateSeconds, () => 'all').get('all') ?? series.silence(series.rateSeconds);
  const [admitted, refused] = [series.rate(all.admitted), series.rate(all.refused)];
  const perSecond = (rate) => [count(rate), html('small', '/s')];
  const alone = nodes.length === 1;
  show($('tiles'),
    figure('Admitted', perSecond(admitted), 'summed over the rules'),
    figure('Refused', perSecond(refused), `${count((100 * refused) / (admitted + refused || 1))}% of decisions`),
    figure('Nodes', [reports.length, html('small', ` of ${nodes.length}`)], `in ${plural(regions.length, 'region')}`, reports.length < nodes.length ? 'bad' : ''),
    figure('Worst lag', alone ? 'none' : duration(lagMS), alone ? 'this node stands alone' : 'of nodes in reach', lagMS >= slowLagMS ? 'warn' : ''),
    figure('Rules', `v${status.rules_version}`, status.leader ? `led by ${status.leader}` : 'no leader: changes must wait', status.leader ? '' : 'warn'));
}

// A label that is masked or cut short is not the key, so it cannot be looked up.
function client({ rule, key }) {
  const whole = !/\*\*\*|\.\.\./.test(key);
  return whole ? html('button.link.key', { type: 'button', title: key, 'data-rule': rule, 'data-key': key }, key) : html('span.key', { title: key }, key);
}

function showClients({ busiest, fullest }) {
  show($('busiest'), table(['Client', 'Rule', '#Requests', '#Refused'], busiest.slice(0, listedClients).map((c) => [
    client(c), html('span.muted', c.rule), count(c.requests), html(c.refused ? 'span.bad' : 'span.muted', count(c.refused)),
  ]), 'No requests lately.'));
  const near = fullest.filter((c) => c.used_percent >= nearPercent).slice(0, listedClients);
  show($('fullest'), table(['Client', 'Rule', 'Allowance', '#Used'], near.map((c) => [
    client(c), html('span.muted', c.rule), gauge(c.used_percent), `${c.used_percent}%`,
  ]), `No recent client has used ${nearPercent}% of its allowance.`));
}

function showNodes({ nodes, regions, status }) {
  const toneOf = (node) => regions.find(({ name }) => name === node.region).tone;
  show($('nodes'), table(['Node', 'Region', 'State', 'Role', '#Rules', '#Keys', '#Round trip', '#Lag', '#Clock skew'], nodes.map((node) => {
    const self = node.name === status.node;
    const link = (ms) => (self || node.tone === 'bad' ? '–' : duration(ms));
    return [
      [node.name, self && html('span.muted', ' (this one)')],
      [html(`i.dot.${toneOf(node)}`), node.region],
      html(`span.${node.tone}`, node.condition),
      node.leader ? 'leader' : node.voter ? 'voter' : 'follower',
      node.report ? `v${node.report.rules_version}` : '–',
      node.report ? count(node.report.keys) : '–',
      link(node.round_trip_ms), link(node.lag_ms), link(node.skew_ms),
    ];
  })));
}

for (const list of ['busiest', 'fullest']) onPress($(list), ({ rule, key }) => lookUp(rule, key));
