// The report's data, units for people, and making elements. Text only ever becomes a text node.

const data = JSON.parse(document.getElementById('data').textContent);

const sum = (items, value = item => item) => items.reduce((all, item) => all + value(item), 0);
const largest = (items, value = item => item) =>
  items.reduce((most, item) => Math.max(most, value(item)), 0);
const descending = (items, value) => [...items].sort((a, b) => value(b) - value(a));

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= step - 0.5 && unit < units.length - 1; unit++) value /= step;
  const digits = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return `${digits ? value.toFixed(digits) : count(Math.round(value))} ${units[unit]}`;
}

const count = value => value.toLocaleString('en-US');
const counted = (value, one, many = `${one}s`) => `${count(value)} ${value === 1 ? one : many}`;
const duration = ns => scaled(ns, 1000, ['ns', 'µs', 'ms', 's']);
const size = bytes => scaled(bytes, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB']);
const baseName = path => path.match(/([^/]+\/__[^/]*|[^/]*)\/*$/)[1];
const span = (first, last) => (first === last ? `${first}` : `${first}–${last}`);

function percent(part, whole) {
  const share = whole ? 100 * part / whole : 0;
  return share > 0 && share < 0.05 ? '<0.1%' : `${share.toFixed(1)}%`;
}

// Arrays are flattened, and false, null, undefined and 0 are left out, for `condition && child`.
function filled(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element[key] = value;
    else element.setAttribute(key, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

// h('p.lead', {title: 'optional'}, children...)
function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  if (classes.length) element.className = classes.join(' ');
  return filled(element, attributes, children);
}

function svg(tag, attributes, ...children) {
  return filled(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

const code = text => h('code', text);
const aside = (...children) => h('p.aside', ...children);
const lead = (...children) => h('p.lead', ...children);

const tip = h('div', {id: 'tip', hidden: ''});

// `describe` gets the pointer's place in the element, from 0 to just under 1 each way.
function withTip(element, describe) {
  const share = (offset, length) => Math.min(Math.max(offset / length, 0), 0.9999);
  element.onpointerleave = () => (tip.hidden = true);
  element.onpointermove = ({clientX: x, clientY: y}) => {
    const box = element.getBoundingClientRect();
    tip.textContent = describe(share(x - box.left, box.width), share(y - box.top, box.height));
    tip.hidden = false;
    tip.style.left = '0';
    tip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tip.offsetWidth - 24))}px`;
    tip.style.top = `${y + tip.offsetHeight + 24 > innerHeight ? y - tip.offsetHeight - 10 : y + 16}px`;
  };
  return element;
}

// Shows one at a time of some [title, element].
function tabs(panes) {
  const buttons = panes.map(([title], i) => h('button', {onclick: () => choose(i)}, title));
  const choose = chosen => panes.forEach(([, pane], i) => {
    pane.hidden = i !== chosen;
    buttons[i].setAttribute('aria-pressed', i === chosen);
  });
  choose(0);
  return [h('div.tabs', buttons), panes.map(([, pane]) => pane)];
}
