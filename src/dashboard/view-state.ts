import { useLayoutEffect, useState } from 'preact/hooks';

const FIELDS = ['view', 'search', 'phase', 'cluster', 'app'] as const;

/** The layout, the filters and the selected app. Stored in the URL fragment, so that links reproduce the view. */
export type ViewState = Readonly<Record<(typeof FIELDS)[number], string>>;

export type UpdateView = (changes: Partial<ViewState>) => void;

/** Where the user was in a history entry. `focusId` is the `data-focus` attribute of the focused element. */
interface Position {
  readonly scrollY: number;
  readonly focusId?: string;
}

interface Navigation {
  readonly entryId: number;
  readonly view: ViewState;
  /** The app that this navigation closed. */
  readonly closedApp?: string;
}

function parseLocationHash(): ViewState {
  const params = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(FIELDS.map((field) => [field, params.get(field) ?? ''])) as ViewState;
}

export function formatLocationHash(view: ViewState): string {
  return `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value !== ''))}`;
}

function readNavigation(): Navigation {
  // An entry that a link or the address bar created has no state yet.
  if (history.state === null) history.replaceState(Math.random(), '');
  return { entryId: history.state, view: parseLocationHash() };
}

function findFocusable(id: string | undefined): HTMLElement | undefined {
  return [...document.querySelectorAll<HTMLElement>('[data-focus]')].find(({ dataset }) => dataset.focus === id);
}

/** Each change of the view is one history entry, except edits to a search. Back restores scroll and focus. */
export function useViewState(): [ViewState, UpdateView] {
  const [navigation, setNavigation] = useState(readNavigation);
  const [positions] = useState(() => new Map<number, Position>());

  const followLocation = (): void => {
    const next = readNavigation();
    // Safari does not focus a link that is clicked.
    const focusId = (document.activeElement as HTMLElement | null)?.dataset.focus ?? next.view.app;
    if (next.entryId !== navigation.entryId) positions.set(navigation.entryId, { scrollY, focusId });
    else positions.delete(next.entryId);
    setNavigation({ ...next, closedApp: next.view.app ? undefined : navigation.view.app || undefined });
  };
  const updateView: UpdateView = (changes) => {
    const current = parseLocationHash();
    const hash = formatLocationHash({ ...current, ...changes });
    if (hash === formatLocationHash(current)) return;
    if (current.search && changes.search) history.replaceState(history.state, '', hash);
    else history.pushState(null, '', hash);
    followLocation();
  };

  useLayoutEffect(() => {
    history.scrollRestoration = 'manual';
    const position = positions.get(navigation.entryId);
    if (position) {
      findFocusable(position.focusId)?.focus({ preventScroll: true });
      scrollTo(0, position.scrollY);
    } else if (navigation.closedApp) findFocusable(navigation.closedApp)?.focus();
    addEventListener('popstate', followLocation);
    return () => removeEventListener('popstate', followLocation);
  }, [navigation]);
  return [navigation.view, updateView];
}
