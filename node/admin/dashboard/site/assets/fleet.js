// What follows from one answer of /v1/fleet: regions, the links between them, and a verdict.

import { plural } from './format.js';

const tones = 8; // see .tone-0 in base.css
export const slowLagMS = 1000;

export function interpret(answer, rules) {
  const reports = new Map(answer.reports.map((report) => [report.node, report]));
  const nodes = answer.status.members.filter(({ state }) => state !== 'left').map((member) => {
    const report = reports.get(member.name);
    return { ...member, report, leader: member.name === answer.status.leader, ...condition(member, report) };
  });
  const regions = [...new Set(nodes.map(({ region }) => region))].sort()
    .map((name, i) => {
      const own = nodes.filter(({ region }) => region === name);
      return { name, tone: `tone-${i % tones}`, nodes: own, reached: own.filter(({ report }) => report).length };
    });
  const links = regions.flatMap((a, i) => regions.slice(i + 1).map((b) => link(a, b)));
  const lagMS = Math.max(0, ...answer.reports.flatMap((report) => report.links ?? []).map((link) => link.lag_ms));
  const fleet = { ...answer, rules, nodes, regions, links, lagMS };
  return { ...fleet, verdict: verdict(fleet) };
}

function condition(member, report) {
  if (report?.ready === false) return { condition: 'not ready', tone: 'warn' };
  if (report?.shadow) return { condition: 'shadow mode', tone: 'warn' };
  if (report) return { condition: 'serving', tone: 'good' };
  if (member.state === 'alive' && !member.silent) return { condition: 'slow to answer', tone: 'warn' };
  return { condition: 'out of reach', tone: 'bad' };
}

// A link is judged by the nodes at its two ends, so it is unknown if none of them has answered.
function link(a, b) {
  const towards = (from, to) => from.nodes.flatMap(({ report }) => report?.links ?? []).filter(({ region }) => region === to.name);
  const ends = [...towards(a, b), ...towards(b, a)];
  const worst = (field) => Math.max(...ends.map((end) => end[field]));
  let state = 'up';
  if (ends.length === 0) state = 'unknown';
  else if (worst('heard') === 0) state = 'cut';
  else if (worst('lag_ms') >= slowLagMS) state = 'slow';
  return { a, b, state, roundTripMS: worst('round_trip_ms'), lagMS: worst('lag_ms') };
}

function verdict({ nodes, links, lagMS, reports, status }) {
  const lost = nodes.filter(({ tone }) => tone === 'bad').length;
  const odd = nodes.find(({ tone }) => tone === 'warn');
  if (links.some(({ state }) => state === 'cut')) return { tone: 'bad', text: 'Partitioned' };
  if (lost > 0) return { tone: 'bad', text: `${plural(lost, 'node')} out of reach` };
  if (!status.leader) return { tone: 'warn', text: 'No leader' };
  if (odd) return { tone: 'warn', text: `${odd.name}: ${odd.condition}` };
  if (reports.some((report) => report.rules_version !== status.rules_version)) return { tone: 'warn', text: 'Rules differ' };
  if (lagMS >= slowLagMS) return { tone: 'warn', text: 'Lagging' };
  return { tone: 'good', text: nodes.length > 1 ? 'In sync' : 'Serving' };
}
