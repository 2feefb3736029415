// Numbers and times as people read them.

const plain = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const small = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });
const large = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

export const exact = plain.format;

export const count = (n) => (n < 10 ? small : n < 10_000 ? plain : large).format(n);

export const plural = (n, noun) => `${exact(n)} ${noun}${n === 1 ? '' : 's'}`;

const units = [['d', 86_400_000], ['h', 3_600_000], ['min', 60_000], ['s', 1000]];

export function duration(ms) {
  const [unit, size] = units.find(([, size]) => Math.abs(ms) >= size) ?? ['ms', 1];
  return `${count(ms / size)} ${unit}`;
}

export const clock = (unixSeconds) => new Date(unixSeconds * 1000).toLocaleTimeString('en-GB');

export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
