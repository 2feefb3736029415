// The rules file: its editor and its history. The node checks the text as it is typed, and only
// text whose changes are on the screen can be applied.

import { call, get } from './api.js';
import { describeChange } from './changes.js';
import { $, html, onPress, show } from './dom.js';

const typingPauseMS = 300;
const { source, note, apply, discard } = $('editor').elements;

let base; // {version, text}: what the edit began with
let inForce; // the version that the fleet has
let reviewed; // {version, text}: what may be applied, and over which version
let writable = false;
let applying = false;
let typing;

const edited = () => base !== undefined && source.value !== base.text;
const say = (tone, ...text) => html(`p.notice.${tone}`, text);

// The node keeps a file as it was saved, which may be as UTF-16.
async function fileOf(version) {
  if (version === 0) return '';
  const bytes = new Uint8Array(await (await call('GET', `rules?version=${version}`)).arrayBuffer());
  return new TextDecoder({ 0xff: 'utf-16le', 0xfe: 'utf-16be' }[bytes[0]]).decode(bytes);
}

export async function showRules(fleet) {
  writable = fleet.writable;
  if (applying || fleet.status.rules_version === inForce) return;
  inForce = fleet.status.rules_version;
  await attempt(async () => {
    showHistory(await get('rules/history'));
    if (edited()) await review();
    else if (base?.version !== inForce) await startOver();
  });
}

async function attempt(task) {
  try {
    await task();
  } catch (error) {
    if (!error.status) inForce = undefined; // the node is out of reach: load again when it is back
    show($('review'), say('bad', error.message));
  }
}

async function startOver() {
  const version = inForce;
  source.value = await fileOf(version);
  begin(version);
  await review();
}

function begin(version) {
  base = { version, text: source.value };
  note.value = '';
  show($('editor-base'), version > 0 && `from version ${version}`);
}

function withdrawReview() {
  reviewed = undefined;
  apply.disabled = true;
  $('line-numbers').textContent = source.value.split('\n').map((_, i) => i + 1).join('\n');
}

async function review() {
  withdrawReview();
  if (!edited()) return show($('review'), html('p.empty', 'Edit the file, and its changes appear here before anything is applied.'));
  const text = source.value;
  const result = await call('POST', 'rules/diff?file=edited', text).then((response) => response.json(), (error) => error);
  if (text !== source.value) return;
  if (result instanceof Error) return show($('review'), result.faults?.length ? listFaults('bad', result.faults) : say('bad', result.message));
  reviewed = { version: result.version, text };
  apply.disabled = !writable || !result.changed;
  show($('review'),
    !writable && say('warn', 'This token is read-only, so it cannot apply the change.'),
    result.version !== base.version && say('warn', `The rules became version ${result.version} while you edited. The changes below are against that version, so they may undo it.`),
    result.changed ? describeChange(result) : html('p.empty', 'This is the file that is in force.'),
    result.warnings && listFaults('warn', result.warnings));
}

const listFaults = (tone, faults) => html(`ul.notice.${tone}`, faults.map(({ line, message }) =>
  html('li', html('button.link', { type: 'button', 'data-line': line }, `Line ${line}`), `: ${message}`)));

async function applyReviewed() {
  const { version, text } = reviewed;
  applying = source.readOnly = apply.disabled = true;
  try {
    const response = await call('PUT', `rules?${new URLSearchParams({ file: 'edited', note: note.value })}`, text, { 'If-Match': `"${version}"` });
    begin((await response.json()).version);
    show($('review'), say('good', `Version ${base.version} is in force.`));
  } catch (error) {
    await review();
    $('review').prepend(say('bad', error.message));
  }
  applying = source.readOnly = false;
}

function showHistory({ revisions }) {
  $('history').replaceChildren(...revisions.map((revision, i) => html('details',
    html('summary',
      html('b', `v${revision.version}`),
      html('span.what', revision.note ?? revision.changes?.map(({ kind, rule, section }) => `${rule ?? section} ${kind}`).join(', ')),
      html('span.muted', `${revision.by}, ${new Date(revision.at).toLocaleString('en-GB', { dateStyle: 'medium', timeStyle: 'short' })}`)),
    describeChange(revision),
    i > 0 && html('button', { type: 'button', 'data-version': revision.version }, 'Load into the editor'))));
}

async function restore(version) {
  if (edited() && !confirm('Replace your edits with this version?')) return;
  source.value = await fileOf(version);
  note.value = `back to version ${version}`;
  source.focus();
  await review();
}

function selectLine(line) {
  const lines = source.value.split('\n');
  const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
  source.focus();
  source.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  source.scrollTop = parseFloat(getComputedStyle(source).lineHeight) * (line - 3);
}

source.addEventListener('input', () => {
  withdrawReview();
  clearTimeout(typing);
  typing = setTimeout(review, typingPauseMS);
});
source.addEventListener('scroll', () => { $('line-numbers').scrollTop = source.scrollTop; });
$('editor').addEventListener('submit', (event) => event.preventDefault());
apply.addEventListener('click', applyReviewed);
discard.addEventListener('click', () => attempt(startOver));
onPress($('review'), ({ line }) => selectLine(Number(line)));
onPress($('history'), ({ version }) => attempt(() => restore(version)));
addEventListener('beforeunload', (event) => edited() && event.preventDefault());
