// A change to the rules, as the API describes it: rule by rule, and line by line.

import { html } from './dom.js';

const lineKinds = { '+': 'added', '-': 'removed', '@': 'muted' };
const headerLines = 3;
const mostLines = 2000;

export function describeChange({ changes = [], diff = '' }) {
  const lines = diff.trimEnd().split('\n').slice(headerLines);
  return [
    html('ul.changes', changes.map(({ kind, rule, section, details = [], resets }) => html('li',
      html('b', rule ?? section), ` ${kind} `, resets && html('span.pill.warn', 'counts start afresh'),
      details.map((detail) => html('p.muted', detail))))),
    lines.length > 0 && html('pre.diff', { tabindex: 0 },
      lines.slice(0, mostLines).map((line) => html(`span.${lineKinds[line[0]] ?? ''}`, `${line}\n`)),
      lines.length > mostLines && html('span.muted', `and ${lines.length - mostLines} more lines`)),
  ];
}
