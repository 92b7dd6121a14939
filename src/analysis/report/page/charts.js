// Bars, legends, and areas over the run's time. A colour is the name of a variable in page.css.

// Parts are [value, colour], drawn as shares of `whole`.
function stack(parts, whole, selector = 'div.stack') {
  return h(selector, parts.map(([value, colour]) => value > 0 && h('i', {
    style: `width:${100 * value / whole}%;min-width:1px;background:var(--${colour})`,
  })));
}

function legend(entries) {
  return h('div.legend', entries.map(([colour, ...text]) =>
    h('span', h('i', {style: `background:var(--${colour})`}), text)));
}

// Rows are {label, parts, value, tip}, and the longest fills the width.
function bars(rows, selector = 'div.rows') {
  const whole = largest(rows, row => sum(row.parts, part => part[0]));
  return h(selector, rows.map(row => {
    const cells = [h('div', row.label), stack(row.parts, whole), h('div', row.value)];
    return row.tip ? cells.map(cell => withTip(cell, () => row.tip)) : cells;
  }));
}

// 1, 2 or 5 times a power of ten, which divides `whole` into at most `most` steps.
function roundStep(whole, most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(whole / most, 1)));
  return power * [1, 2, 5, 10].find(factor => whole / (power * factor) <= most);
}

function timeAxis() {
  const step = roundStep(data.duration_ns, 10), ticks = [];
  for (let ns = 0; ns < data.duration_ns * 0.93; ns += step) {
    ticks.push(h('span', {style: `left:${100 * ns / data.duration_ns}%`},
                 ns ? duration(ns).replace(/\.0+ |(\.\d)0 /, '$1 ') : '0'));
  }
  return h('div.axis', ticks);
}

// Layers are [values, colour], the one behind first. `describe` gets the number of a bin.
function areas(layers, top, height, label, describe) {
  const width = data.time.bin_ns, bins = data.duration_ns / width;
  const outline = values =>
    `M0 ${top}${values.map((value, bin) => `V${top - value}H${bin + 1}`).join('')}V${top}Z`;
  const plot = svg(
    'svg',
    {class: 'plot', viewBox: `0 0 ${bins} ${top}`, preserveAspectRatio: 'none', height,
     role: 'img', 'aria-label': label},
    layers.map(([values, colour]) => svg('path', {d: outline(values), fill: `var(--${colour})`})));
  return withTip(plot, x => {
    const bin = Math.floor(x * bins);
    return `At ${duration(bin * width)}, for ${duration(width)}\n${describe(bin)}`;
  });
}
