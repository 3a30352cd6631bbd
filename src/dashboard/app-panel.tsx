import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { AppDetail, AppRow } from '../api/dashboard.ts';
import { useAppResource } from './fetch-json.ts';
import { InstalledVersion, StateBadge, StepList } from './indicators.tsx';
import { Actions, Backups, Checks, History, Lines, Objects } from './panel-sections.tsx';
import { Commit, Text } from './text.tsx';
import { formatLocationHash, type ViewState } from './view-state.ts';

interface AppPanelProps {
  readonly rows: readonly AppRow[];
  readonly view: ViewState;
  readonly onClose: () => void;
}

function Facts({ row, detail }: { readonly row: AppRow; readonly detail?: AppDetail }): VNode {
  const renderFact = (name: string, value: ComponentChildren): VNode => (
    <div key={name} data-fact={name}>
      <dt>{name}</dt>
      <dd>{value}</dd>
    </div>
  );
  return (
    <dl class="facts">
      {renderFact('Installed', <InstalledVersion row={row} />)}
      {detail?.facts.map(([name, text]) => renderFact(name, <Text text={text} />))}
      {renderFact('Cluster', row.cluster)}
      {detail?.commit && renderFact('Commit', <Commit id={detail.commit} />)}
    </dl>
  );
}

function AppContent({ row }: { readonly row: AppRow }): VNode {
  const { value: detail } = useAppResource<AppDetail>('api/app', row);
  return (
    <>
      {row.attention && <p class="attention">{`Needs attention: ${row.attention}.`}</p>}
      <p class="message" data-tone={row.state}>
        <Text text={detail?.message ?? row.summary} />
      </p>
      {detail && <Actions actions={detail.actions} cluster={row.cluster} />}
      {row.ladder.length > 1 && <StepList ladder={row.ladder} />}
      <Facts row={row} detail={detail} />
      {detail && (
        <>
          <Checks checks={detail.checks} />
          <Lines title="Unhealthy objects" lines={detail.unhealthy} />
          <Lines title="Unverified objects" lines={detail.unverified} />
          <Lines title="Kept objects" lines={detail.kept} />
          {detail.hasObjects && <Objects row={row} />}
          <Backups backups={detail.backups} />
          <Lines title="Storage migrations" lines={detail.migrations} />
          <Lines title="Pinned parameters" lines={detail.pinned} />
          <History history={detail.history} />
        </>
      )}
    </>
  );
}

function MissingApp({ rows, view }: Omit<AppPanelProps, 'onClose'>): VNode {
  const name = view.app.slice(view.app.indexOf('/') + 1);
  return (
    <>
      <p class="message">{`There is no app ${view.app}. It may have been removed or renamed.`}</p>
      {rows
        .filter(({ app }) => app === name)
        .map(({ key }) => (
          <a key={key} href={formatLocationHash({ ...view, app: key })}>{`Open ${key}`}</a>
        ))}
    </>
  );
}

/** Shows `view.app`. It has to be keyed by that, so that no state of one app is shown for another. */
export function AppPanel({ rows, view, onClose }: AppPanelProps): VNode {
  const row = rows.find(({ key }) => key === view.app);
  const panel = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    panel.current?.focus({ preventScroll: true });
    // The list is narrower now, which may have moved the selected row.
    document.querySelector('main [aria-current]')?.scrollIntoView({ block: 'nearest' });
  }, []);
  return (
    <aside class="panel card" ref={panel} tabIndex={-1} data-focus="panel" aria-label={view.app}>
      <header>
        <h2>{row?.app ?? 'App not found'}</h2>
        {row && <StateBadge state={row.state} />}
        <button type="button" data-focus="close" onClick={onClose}>
          Close
        </button>
      </header>
      {row ? <AppContent row={row} /> : <MissingApp rows={rows} view={view} />}
    </aside>
  );
}
