// Light or dark: as the system has it, until the user chooses.

import { $ } from './dom.js';

const system = matchMedia('(prefers-color-scheme: dark)');
const isDark = () => (localStorage.getItem('theme') ?? (system.matches ? 'dark' : 'light')) === 'dark';

function paint() {
  document.documentElement.dataset.theme = isDark() ? 'dark' : 'light';
  $('theme').textContent = isDark() ? 'Light' : 'Dark';
  $('theme').ariaLabel = `${$('theme').textContent} theme`;
}

$('theme').addEventListener('click', () => {
  localStorage.setItem('theme', isDark() ? 'light' : 'dark');
  paint();
});
system.addEventListener('change', paint);
paint();
