const FOCUS_OFFSETS: Readonly<Record<string, number>> = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1 };

function listAppLinks(): HTMLAnchorElement[] {
  return [...document.querySelectorAll<HTMLAnchorElement>('main .app-link')];
}

/** The down arrow moves to the first match. So does Enter, which also opens it if there is no other. */
function handleSearchKey(event: KeyboardEvent): void {
  if (event.isComposing || (event.key !== 'Enter' && event.key !== 'ArrowDown')) return;
  const [first, second] = listAppLinks();
  first?.focus();
  if (event.key === 'Enter' && second === undefined) first?.click();
  event.preventDefault();
}

/** `/` searches, the arrows or j and k move among apps, and Escape closes the panel of `openKey`. */
export function handleKey(event: KeyboardEvent, openKey: string, close: () => void): void {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || target instanceof HTMLSelectElement) return;
  if (target instanceof HTMLInputElement) {
    handleSearchKey(event);
    return;
  }
  // In the panel, arrow keys scroll.
  if (key.startsWith('Arrow') && target instanceof Element && target.closest('.panel')) return;
  const offset = FOCUS_OFFSETS[key];
  if (key === 'Escape') close();
  else if (key === '/') document.querySelector('input')?.focus();
  else if (offset === undefined) return;
  else {
    const links = listAppLinks();
    const fromKey = target instanceof HTMLAnchorElement ? target.dataset.focus : openKey;
    links[links.findIndex(({ dataset }) => dataset.focus === fromKey) + offset]?.focus();
  }
  event.preventDefault();
}
