// The fleet's traffic second by second, put together from the nodes' reports.

import { sum } from './format.js';

const keptSeconds = 300;
const overlapSeconds = 3;

const nodes = new Map(); // by name: {region, seconds: Map of end to the rules' traffic}
let answered = []; // the nodes in the last answer
let answeredAt = 0;
let complete = false; // each of them has been asked for all that it keeps

// The last second that every node has had time to close.
export let latest = 0;

// How many seconds the next poll must ask for to leave no gap.
export function needed() {
  const elapsed = Math.ceil(Math.max(Date.now() - answeredAt, 0) / 1000);
  return complete ? Math.min(elapsed + overlapSeconds, keptSeconds) : keptSeconds;
}

export function absorb({ reports, status, time }, asked) {
  complete = asked === keptSeconds || reports.every(({ node }) => answered.includes(node));
  answered = reports.map(({ node }) => node);
  answeredAt = Date.now();
  latest = time - 1;
  for (const { node, region, seconds } of reports) {
    if (!nodes.has(node)) nodes.set(node, { region, seconds: new Map() });
    const skew = Math.round((status.members.find(({ name }) => name === node)?.skew_ms ?? 0) / 1000);
    for (const { end, rules } of seconds ?? []) nodes.get(node).seconds.set(end - skew, rules);
  }
  for (const [name, { seconds }] of nodes) {
    for (const end of seconds.keys()) if (end < time - keptSeconds) seconds.delete(end);
    if (seconds.size === 0) nodes.delete(name);
  }
}

export const silence = (span) => ({ admitted: Array(span).fill(0), refused: Array(span).fill(0), shadowed: Array(span).fill(0) });

// Adds up the last span seconds into a series for each outcome, oldest first, under whatever name
// groupOf(rule, region) gives. It leaves out what that gives no name.
export function group(span, groupOf) {
  const groups = new Map();
  for (const { region, seconds } of nodes.values()) {
    for (let i = 0; i < span; i++) {
      for (const traffic of seconds.get(latest - span + 1 + i) ?? []) {
        const name = groupOf(traffic.rule, region);
        if (name === undefined) continue;
        if (!groups.has(name)) groups.set(name, silence(span));
        for (const [outcome, values] of Object.entries(groups.get(name))) values[i] += traffic[outcome] ?? 0;
      }
    }
  }
  return groups;
}

export const rateSeconds = 5;

export const rate = (values) => sum(values.slice(-rateSeconds)) / rateSeconds;
