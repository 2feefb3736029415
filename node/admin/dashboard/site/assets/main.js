// Signs in, polls the fleet, and hands each answer to the page that is open.

import { get, session } from './api.js';
import { showDemo } from './demo.js';
import { $, html, show } from './dom.js';
import { showRules } from './editor.js';
import { interpret } from './fleet.js';
import { clock } from './format.js';
import { offerRules } from './keys.js';
import { showOverview } from './overview.js';
import * as series from './series.js';
import './theme.js';

const pollMS = 1000;
const pages = { overview: showOverview, keys: () => {}, rules: showRules };

let fleet;
let summary; // of the rules
let wake = () => {}; // cuts the wait for the next poll short

const openPage = () => Object.keys(pages).find((name) => location.hash === `#${name}`) ?? 'overview';

function route() {
  // A link carries its token in the fragment, which reaches no server. It leaves the address bar at once.
  const token = new URLSearchParams(location.hash.slice(1).replaceAll('+', '%2B')).get('token');
  if (token) {
    history.replaceState(null, '', '#overview');
    signIn(token);
  }
  for (const name of Object.keys(pages)) {
    $(`${name}-page`).hidden = name !== openPage();
    document.querySelector(`nav [href="#${name}"]`).ariaCurrent = name === openPage() ? 'page' : null;
  }
  if (fleet) pages[openPage()](fleet);
}

function signIn(token) {
  if (/[^ -~]/.test(token)) return askForToken('That is no token: it has characters outside ASCII.'); // fetch would throw
  session.begin(token);
  wake();
}

function askForToken(reason) {
  session.end();
  document.body.classList.remove('signed-in');
  show($('sign-in-error'), reason);
  $('sign-in').hidden = false;
  $('sign-in').elements.token.focus();
}

async function refresh() {
  const seconds = series.needed();
  const answer = await get(`fleet?seconds=${seconds}`);
  if (summary?.version !== answer.status.rules_version) {
    summary = await get('rules/summary');
    offerRules(summary.rules);
  }
  series.absorb(answer, seconds);
  fleet = interpret(answer, summary.rules);
  showFrame(fleet.verdict, notices(fleet));
  show($('viewpoint'), `seen from ${fleet.status.node}`);
  pages[openPage()](fleet);
  if (fleet.demo) await showDemo(fleet);
}

function showFrame({ tone, text }, notices, stale = false) {
  $('sign-in').hidden = true;
  document.body.classList.add('signed-in');
  document.body.classList.toggle('stale', stale);
  document.title = `${text} · tidegate`;
  show($('health'), html(`span.pill.${tone}`, html('i.dot'), text));
  show($('notices'), notices);
}

function notices({ reports, missing }) {
  const warnings = Map.groupBy(reports.flatMap(({ node, warnings }) => (warnings ?? []).map((text) => ({ node, text }))), ({ text }) => text);
  return [
    missing && html('p.notice.bad', html('b', `No answer from ${missing.join(', ')}. `), 'The figures leave out what happens there until it is back in reach.'),
    [...warnings].map(([text, from]) => html('p.notice.warn', html('b', `${from.map(({ node }) => node).join(', ')}: `), text)),
  ];
}

function showFailure(error) {
  if (error.status === 401) return askForToken('The node does not know that token.');
  const age = fleet ? ` What you see is from ${clock(fleet.time)}.` : '';
  showFrame({ tone: 'bad', text: 'No connection' }, html('p.notice.bad', `The node does not answer (${error.message}).${age} Still trying.`), true);
}

async function poll() {
  for (;;) {
    const pause = new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, pollMS);
    });
    if (session.token && !document.hidden) await refresh().catch(showFailure);
    await pause;
  }
}

$('sign-in').addEventListener('submit', (event) => {
  event.preventDefault();
  signIn(event.target.elements.token.value.trim());
  event.target.reset();
});
$('sign-out').addEventListener('click', () => {
  askForToken();
  location.reload();
});
addEventListener('hashchange', route);

route();
if (!session.token && $('sign-in').hidden) askForToken();
poll();
