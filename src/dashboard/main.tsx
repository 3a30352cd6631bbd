import { render, type VNode } from 'preact';
import { useEffect, useLayoutEffect } from 'preact/hooks';
import { formatHeadline } from '../api/dashboard.ts';
import { AppList } from './app-list.tsx';
import { AppPanel } from './app-panel.tsx';
import { handleKey } from './keyboard.ts';
import { Text } from './text.tsx';
import { type FleetSnapshot, useFleet } from './use-fleet.ts';
import { useViewState } from './view-state.ts';

const CONNECTION_LABELS = { opening: 'Connecting', open: 'Live', lost: 'Not connected', signedOut: 'Signed out' };

function listWarnings({ connection, updatedAt, troubles }: FleetSnapshot): readonly string[] {
  if (connection === 'opening' || connection === 'open') return troubles;
  const cause =
    connection === 'lost'
      ? 'Rungs is not responding. Reconnecting.'
      : 'Access was refused. Reload the page to sign in.';
  return [updatedAt ? `${cause} The data may be out of date: the last update was at ${updatedAt}.` : cause];
}

function Dashboard(): VNode {
  const [view, updateView] = useViewState();
  const fleet = useFleet(view);
  const { rows, connection, source } = fleet;
  const attentionCount = rows.filter(({ attention }) => attention).length;
  const isPanelOpen = view.app !== '' && source !== undefined;
  const close = (): void => updateView({ app: '' });

  useEffect(() => {
    document.title = attentionCount > 0 ? `(${attentionCount}) Rungs` : 'Rungs';
  }, [attentionCount]);
  useLayoutEffect(() => {
    document.onkeydown = (event) => handleKey(event, view.app, close);
  });

  return (
    <div class="page" data-open={isPanelOpen}>
      <header class="top">
        <img src="icon.svg" alt="Rungs" width="30" height="30" />
        <h1 aria-live="polite">{source === undefined ? 'Loading…' : formatHeadline(rows)}</h1>
        <p class="source">{source}</p>
        <p class="connection" data-connection={connection}>
          {CONNECTION_LABELS[connection]}
        </p>
      </header>
      <div class="columns">
        <AppList fleet={fleet} view={view} updateView={updateView} />
        {isPanelOpen && <AppPanel key={view.app} rows={rows} view={view} onClose={close} />}
      </div>
      <div class="warnings">
        {listWarnings(fleet).map((warning) => (
          <p key={warning} role="alert">
            <Text text={warning} />
          </p>
        ))}
      </div>
    </div>
  );
}

render(<Dashboard />, document.body);
