/** Within an action: a delimiter, the start of a literal or comment, or a name with its `$` or `.` prefix, not only in ASCII. */
const TOKEN = /(-?\}\}|[()|])|["'`]|\/\*|[$.]?[\w\x80-\uffff]+/g;
const LITERAL_REST: Readonly<Record<string, RegExp>> = {
  '"': /[^"\\\n]*(?:\\.[^"\\\n]*)*"/y,
  "'": /[^'\\\n]*(?:\\.[^'\\\n]*)*'/y,
  '`': /[^`]*`/y,
  '/*': /.*?\*\//sy,
};

interface TemplateToken {
  /**
   * `text` is outside every action. `name` is a function, keyword, variable or field inside one. `delimiter` is a
   * parenthesis, a pipe, or the end of the action.
   */
  readonly kind: 'text' | 'name' | 'delimiter';
  readonly value: string;
  readonly index: number;
}

/** Scans a Go template, up to its first unclosed literal or action. Literals and comments yield no token. */
export function* scanTemplate(template: string): Generator<TemplateToken> {
  for (let index = 0, isInAction = false; ;) {
    if (!isInAction) {
      const end = template.indexOf('{{', index);
      yield { kind: 'text', value: template.slice(index, end < 0 ? undefined : end), index };
      if (end < 0) return;
      index = end;
    }
    TOKEN.lastIndex = index;
    const token = TOKEN.exec(template);
    if (token === null) return;
    index = TOKEN.lastIndex;
    isInAction = !token[0].endsWith('}}');
    const rest = Object.hasOwn(LITERAL_REST, token[0]) ? LITERAL_REST[token[0]] : undefined;
    if (rest) {
      rest.lastIndex = index;
      if (!rest.test(template)) return;
      index = rest.lastIndex;
    } else yield { kind: token[1] ? 'delimiter' : 'name', value: token[0], index: token.index };
  }
}

/** Replaces the function `names` only: text, literals and comments stay. So does everything after a syntax error. */
export function replaceFunctions(template: string, names: RegExp, replacement: string): string {
  let [result, copiedIndex] = ['', 0];
  for (const { kind, value, index } of scanTemplate(template)) {
    if (kind !== 'name' || !names.test(value)) continue;
    result += template.slice(copiedIndex, index) + replacement;
    copiedIndex = index + value.length;
  }
  return result + template.slice(copiedIndex);
}
