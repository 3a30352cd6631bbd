import type { VNode } from 'preact';

const TIME_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
/** A code span or an RFC 3339 time. With one capture group, `split` puts the matches at odd indexes. */
const TOKEN = /(`[^`]+`|\b\d{4}-\d\d-\d\dT\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d))/;

/** Shows `at` in the browser's time zone, or as it is if it is not a valid time. */
export function Timestamp({ at }: { readonly at: string }): VNode {
  const time = Date.parse(at);
  return (
    <time dateTime={at} title={at}>
      {Number.isNaN(time) ? at : TIME_FORMAT.format(time)}
    </time>
  );
}

function renderToken(token: string): VNode {
  return token.startsWith('`') ? <code>{token.slice(1, -1)}</code> : <Timestamp at={token} />;
}

/** Shows text from the server with its code spans and local times. All else stays plain text. */
export function Text({ text }: { readonly text: string }): VNode {
  return <>{text.split(TOKEN).map((part, index) => (index % 2 === 1 ? renderToken(part) : part))}</>;
}

export function Commit({ id }: { readonly id?: string }): VNode {
  return <code title={id}>{id?.slice(0, 8)}</code>;
}
