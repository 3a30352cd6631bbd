/** A process's log records whose `event` field equals `event`. */
export function listLogEvents({ stderr }, event) {
  const lines = stderr.split('\n').slice(0, -1);
  return lines.filter((line) => line.includes(`"event":"${event}"`)).map((line) => JSON.parse(line));
}
