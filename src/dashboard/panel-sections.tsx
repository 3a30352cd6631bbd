import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { AppDetail, AppRow, ObjectList } from '../api/dashboard.ts';
import { useAppResource } from './fetch-json.ts';
import { Commit, Text, Timestamp } from './text.tsx';

/** An object's health can change while the app's status does not, as during a failed step. */
const OBJECTS_REFRESH_MS = 10_000;
const COLLAPSED_OBJECT_COUNT = 8;

interface ListSectionProps<Item> {
  readonly title: string;
  readonly items: readonly Item[];
  readonly renderItem: (item: Item) => ComponentChildren;
  /** Shown after the list. */
  readonly children?: ComponentChildren;
}

function ListSection<Item>({ title, items, renderItem, children }: ListSectionProps<Item>): VNode | null {
  if (items.length === 0) return null;
  return (
    <section>
      <h3>{title}</h3>
      <ul class="items" aria-label={title}>
        {items.map((item) => (
          <li key={JSON.stringify(item)}>{renderItem(item)}</li>
        ))}
      </ul>
      {children}
    </section>
  );
}

export function Lines({ title, lines }: { readonly title: string; readonly lines: readonly string[] }): VNode {
  return <ListSection title={title} items={lines} renderItem={(line) => <Text text={line} />} />;
}

function Command({ command }: { readonly command: string }): VNode {
  const [isCopied, setCopied] = useState(false);
  // The clipboard exists only on HTTPS and localhost. Elsewhere a click selects the command.
  return (
    <div class="command">
      <code>{command}</code>
      {isSecureContext && (
        <button
          type="button"
          onClick={() => navigator.clipboard.writeText(command).then(() => setCopied(true))}
          onBlur={() => setCopied(false)}
        >
          {isCopied ? 'Copied' : 'Copy'}
        </button>
      )}
    </div>
  );
}

export function Actions({ actions, cluster }: Pick<AppDetail, 'actions' | 'cluster'>): VNode {
  return (
    <ListSection
      title="What to do"
      items={actions}
      renderItem={({ text, command }) => (
        <>
          <Text text={text} />
          {command && <Command command={command} />}
        </>
      )}
    >
      {actions.some(({ command }) => command) && (
        <p class="detail">{`For a command that uses a kubeconfig, select the cluster "${cluster}".`}</p>
      )}
    </ListSection>
  );
}

/** A name with its state on the right, and optional detail below. */
function StateLine(props: {
  readonly state: string;
  readonly detail?: string;
  readonly children: ComponentChildren;
}): VNode {
  return (
    <>
      <p class="state-line">
        <span>{props.children}</span> <span data-tone={props.state}>{props.state}</span>
      </p>
      {props.detail && (
        <p class="detail">
          <Text text={props.detail} />
        </p>
      )}
    </>
  );
}

export function Objects({ row }: { readonly row: AppRow }): VNode {
  const { value, hasFailed } = useAppResource<ObjectList>('api/objects', row, OBJECTS_REFRESH_MS);
  const [isExpanded, setExpanded] = useState(false);
  const error = hasFailed ? 'The objects cannot be read from the cluster now.' : value?.error;
  if (error) return <Lines title="Objects" lines={[error]} />;
  const { objects = [], omittedCount = 0 } = value ?? {};
  const shown = isExpanded ? objects : objects.slice(0, COLLAPSED_OBJECT_COUNT);
  return (
    <ListSection
      title="Objects"
      items={shown}
      renderItem={({ name, namespace, state }) => (
        <StateLine state={state}>
          {name}
          {namespace && namespace !== row.namespace && <span class="muted">{` in ${namespace}`}</span>}
        </StateLine>
      )}
    >
      {shown.length < objects.length ? (
        <button type="button" onClick={() => setExpanded(true)}>{`Show all ${objects.length}`}</button>
      ) : (
        omittedCount > 0 && <p class="detail">{`${omittedCount} more are not listed.`}</p>
      )}
    </ListSection>
  );
}

export function Checks({ checks }: Pick<AppDetail, 'checks'>): VNode {
  return (
    <ListSection
      title="Checks"
      items={checks}
      renderItem={({ name, when, version, state, message }) => (
        <StateLine state={state} detail={message}>
          {name} <span class="muted">{`${when} ${version}`}</span>
        </StateLine>
      )}
    />
  );
}

export function Backups({ backups }: Pick<AppDetail, 'backups'>): VNode {
  return (
    <ListSection
      title="Backups"
      items={backups}
      renderItem={({ kind, name, namespace, version, restore }) => (
        <details>
          <summary>
            {`${kind}/${name}`} <span class="muted">{`of ${version}${namespace && `, in ${namespace}`}`}</span>
          </summary>
          <p class="detail">
            <Text text={restore} />
          </p>
        </details>
      )}
    />
  );
}

export function History({ history }: Pick<AppDetail, 'history'>): VNode | null {
  if (history.length === 0) return null;
  return (
    <section>
      <h3>History</h3>
      <table class="history" aria-label="History">
        <thead>
          <tr>
            <th>Step</th>
            <th>Healthy at</th>
            <th>Duration</th>
            <th>Commit</th>
          </tr>
        </thead>
        <tbody>
          {history.map(({ from, version, finished, took, commit, rollback, approvedBy }) => (
            <tr key={finished}>
              <td>
                {from && from !== version ? `${from} → ${version}` : version}
                {rollback && <p class="muted">rollback</p>}
                {approvedBy && <p class="muted">{`approved by ${approvedBy}`}</p>}
              </td>
              <td>
                <Timestamp at={finished} />
              </td>
              <td>{took}</td>
              <td>
                <Commit id={commit} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
