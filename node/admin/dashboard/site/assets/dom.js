// Building and updating the page. Strings only ever become text nodes and attribute values.

export const $ = (id) => document.getElementById(id);

export const html = builder('http://www.w3.org/1999/xhtml');
export const svg = builder('http://www.w3.org/2000/svg');

// A builder takes "tag.class.class", optional attributes, and children. What is false or null is left out.
function builder(namespace) {
  return (selector, ...children) => {
    const [tag, ...classes] = selector.split('.');
    const element = document.createElementNS(namespace, tag);
    element.classList.add(...classes.filter(Boolean));
    const attributes = children[0]?.constructor === Object ? children.shift() : {};
    for (const [name, value] of Object.entries(attributes)) {
      if (present(value)) element.setAttribute(name, value === true ? '' : value);
    }
    element.append(...children.flat(Infinity).filter(present));
    return element;
  };
}

const present = (value) => value !== false && value !== null && value !== undefined;

// Gives parent these children by changing only what differs, so that focus, selection and
// scrolling outlast an update.
export function show(parent, ...children) {
  patchChildren(parent, html('div', children));
}

function patchChildren(parent, model) {
  const wanted = [...model.childNodes];
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
  wanted.forEach((next, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(next);
    else if (old.nodeName !== next.nodeName) old.replaceWith(next);
    else if (!old.isEqualNode(next)) patch(old, next);
  });
}

function patch(old, next) {
  if (old instanceof Text) {
    old.data = next.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!next.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, next);
}

// Calls act with the data attributes of whichever button inside parent is pressed.
export function onPress(parent, act) {
  parent.addEventListener('click', ({ target }) => {
    const button = target.closest('button');
    if (button) act(button.dataset);
  });
}

// Sets the choices of a select, given as [value, label], and keeps the chosen one if it can.
export function offer(select, choices) {
  const chosen = select.value;
  show(select, choices.map(([value, label]) => html('option', { value }, label)));
  if (select.value !== chosen && choices.some(([value]) => value === chosen)) select.value = chosen;
}

// A heading that begins with # is for a column of numbers.
export function table(headings, rows, whenEmpty) {
  if (rows.length === 0) return html('p.empty', whenEmpty);
  const kind = (i) => (headings[i].startsWith('#') ? '.number' : '');
  return html('table',
    html('thead', html('tr', headings.map((text, i) => html(`th${kind(i)}`, { scope: 'col' }, text.replace('#', ''))))),
    html('tbody', rows.map((cells) => html('tr', cells.map((cell, i) => html(`td${kind(i)}`, cell))))));
}

// A bar of how much of an allowance is in use.
export function gauge(percent) {
  const tone = percent >= 100 ? 'bad' : percent >= 80 ? 'warn' : 'good';
  return svg(`svg.gauge.${tone}`, { 'aria-hidden': 'true' }, svg('rect', { width: `${Math.min(percent, 100)}%`, height: '100%' }));
}

export const figure = (name, value, note, tone = '') =>
  html('div.figure', html('dt', name), html(`dd.value.${tone}`, value), html('dd.muted', note));
