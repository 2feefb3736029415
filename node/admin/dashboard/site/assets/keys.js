// Where one key stands.

import { post } from './api.js';
import { $, figure, gauge, html, offer, show } from './dom.js';
import { clock, duration, exact } from './format.js';

const form = $('lookup');
const { rule, key, plan } = form.elements;

export function offerRules(rules) {
  offer(rule, rules.map(({ name, key }) => [name, `${name} (by ${key})`]));
}

export function lookUp(ruleName, label) {
  [rule.value, key.value, plan.value] = [ruleName, label, ''];
  addEventListener('hashchange', () => form.querySelector('button').focus(), { once: true });
  location.hash = 'keys';
  form.requestSubmit();
}

form.addEventListener('submit', async (event) => {
  event.preventDefault();
  try {
    show($('key-state'), describe(await post('keys/get', { rule: rule.value, key: key.value.trim(), plan: plan.value.trim() })));
  } catch (error) {
    show($('key-state'), html('p.notice.bad', error.message));
  }
});

function describe(state) {
  const { used, remaining, banned, retry_after_ms: wait, reset_after_ms: reset } = state;
  const heading = (tone, text) => html('div.heading',
    html('h2.key', state.key),
    html('span.muted', `${state.limit} under ${state.rule}`, state.plan && `, plan ${state.plan}`, `, at ${clock(Date.now() / 1000)}`),
    html(`span.pill.${tone}`, text));
  if (state.limit === 'unlimited') return html('section.card', heading('good', 'Not limited'));
  const open = !banned && remaining > 0;
  return html('section.card',
    open ? heading('good', 'Within its limit') : heading('bad', banned ? 'Banned' : 'At its limit'),
    gauge(open ? (100 * used) / (used + remaining) : 100),
    html('dl.figures',
      figure('Used', exact(used)),
      figure('Remaining', exact(remaining)),
      figure('Next request', wait > 0 ? `in ${duration(wait)}` : open ? 'now' : 'never'),
      figure('Whole again', reset > 0 ? `in ${duration(reset)}` : 'now')));
}
