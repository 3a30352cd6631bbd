import { EVENT_ID, type Event, getScalarValue, SCALAR_STYLE, type ScalarEvent } from 'js-yaml';
import { chargeInlineBudget } from '../isolation/inline-budget.ts';
import { PARSER_LIMITS } from '../parser-limits.ts';
import { YamlError, YamlLimitError } from './error.ts';
import { createDepthError, createValueCountError, type LimitUsage, type ParsedYaml } from './parse.ts';
import { formatKey, resolvePlain, resolveTagged, type Scalar } from './scalar.ts';

export interface MapEntry<T> {
  /** The key's source text, such as `on`. `key` is its resolved form, such as `true`. */
  readonly rawKey: string;
  readonly key: string;
  /** Whether the key is YAML's `<<`. */
  readonly isMerge: boolean;
  readonly offset: number;
  readonly value: T;
}

/** Builds the nodes of a document. An alias resolves to the same node instance as its anchor. */
export interface TreeBuilder<T> {
  scalar(value: Scalar, text: string, offset: number): T;
  list(items: T[], offset: number): T;
  map(entries: readonly MapEntry<T>[], offset: number): T;
}

interface Anchor<T> {
  readonly node: T;
  readonly event: Event;
  readonly weight: number;
  readonly height: number;
}

/** A long string counts as several values, so that the alias limit also bounds expanded string size. */
const CHARACTERS_PER_VALUE = 64;

class Composer<T> {
  readonly #parsed: ParsedYaml;
  readonly #builder: TreeBuilder<T>;
  readonly #usage: LimitUsage;
  readonly #anchors = new Map<string, Anchor<T>>();
  #next = 0;
  #offset = 0;
  #weight = 0;
  #maxDepth = 0;

  constructor(parsed: ParsedYaml, builder: TreeBuilder<T>) {
    this.#parsed = parsed;
    this.#builder = builder;
    this.#usage = parsed.usage;
  }

  composeDocuments(): { node: T; offset: number }[] {
    const documents = [];
    const { events } = this.#parsed;
    // Each document is its opening event, one node and a closing event.
    for (; this.#next < events.length; this.#next++) {
      const root = events[++this.#next] as Event;
      this.#anchors.clear();
      documents.push({ offset: this.#moveTo(root), node: this.#composeNode(0) });
    }
    return documents;
  }

  /** An empty value has no offset and keeps the previous one. */
  #moveTo(event: Event): number {
    const offset = event.type === EVENT_ID.SCALAR ? event.valueStart : 'start' in event ? event.start : -1;
    if (offset >= 0) this.#offset = offset;
    else if (event.type === EVENT_ID.ALIAS) this.#offset = event.anchorStart;
    return this.#offset;
  }

  #fail(message: string, fix: string): never {
    throw new YamlError(this.#parsed.locate(this.#offset), message, fix);
  }

  #composeNode(depth: number): T {
    const event = this.#parsed.events[this.#next++] as Event;
    this.#moveTo(event);
    if (++this.#usage.values > PARSER_LIMITS.valuesPerFile)
      throw createValueCountError(this.#parsed.locate(this.#offset));
    if (event.type === EVENT_ID.ALIAS) return this.#expandAlias(event, depth).node;
    if (!('anchorStart' in event) || event.anchorStart < 0) return this.#build(event, depth);

    const name = this.#parsed.text.slice(event.anchorStart, event.anchorEnd);
    const [weight, outerMaxDepth] = [this.#weight, this.#maxDepth];
    this.#anchors.delete(name);
    this.#maxDepth = depth;
    const node = this.#build(event, depth);
    this.#anchors.set(name, { node, event, weight: this.#weight - weight, height: this.#maxDepth - depth });
    this.#maxDepth = Math.max(outerMaxDepth, this.#maxDepth);
    return node;
  }

  #build(event: Event, depth: number): T {
    const offset = this.#offset;
    this.#weight++;
    if (event.type === EVENT_ID.SCALAR) {
      const text = getScalarValue(this.#parsed.text, event);
      this.#weight += Math.floor(text.length / CHARACTERS_PER_VALUE);
      return this.#builder.scalar(this.#resolve(event, text), text, offset);
    }
    this.#recordDepth(depth + 1);
    if (event.type === EVENT_ID.SEQUENCE) {
      const items: T[] = [];
      while (!this.#consumeEnd()) items.push(this.#composeNode(depth + 1));
      return this.#builder.list(items, offset);
    }
    const entries: MapEntry<T>[] = [];
    while (!this.#consumeEnd()) entries.push(this.#composeEntry(depth + 1));
    return this.#builder.map(entries, offset);
  }

  #consumeEnd(): boolean {
    const isEnd = this.#parsed.events[this.#next]?.type === EVENT_ID.POP;
    if (isEnd) this.#next++;
    return isEnd;
  }

  #recordDepth(depth: number): void {
    if (depth > PARSER_LIMITS.nesting) throw createDepthError(this.#parsed.locate(this.#offset));
    if (depth > this.#maxDepth) this.#maxDepth = depth;
  }

  #composeEntry(depth: number): MapEntry<T> {
    const keyEvent = this.#parsed.events[this.#next] as Event;
    const offset = this.#moveTo(keyEvent);
    const event = keyEvent.type === EVENT_ID.ALIAS ? this.#expandAlias(keyEvent, depth).event : keyEvent;
    if (event.type !== EVENT_ID.SCALAR) {
      this.#fail(
        'A key here is a map or a list.',
        'Quote the value if it starts with {{, or render the template first.',
      );
    }
    if (keyEvent.type === EVENT_ID.SCALAR && keyEvent.anchorStart >= 0) this.#composeNode(depth);
    else this.#next++;
    const rawKey = getScalarValue(this.#parsed.text, event);
    const read = this.#resolve(event, rawKey);
    if (read === null) this.#fail('A key here is empty or null.', 'Quote it, or remove it.');
    this.#weight += Math.floor(rawKey.length / CHARACTERS_PER_VALUE);
    const isMerge = rawKey === '<<' && event.style === SCALAR_STYLE.PLAIN;
    return { rawKey, key: formatKey(rawKey, read), isMerge, offset, value: this.#composeNode(depth) };
  }

  #resolve(event: ScalarEvent, text: string): Scalar {
    if (event.tagStart < 0) return event.style === SCALAR_STYLE.PLAIN ? resolvePlain(text) : text;
    const value = resolveTagged(this.#parsed.text.slice(event.tagStart, event.tagEnd), text);
    return value === undefined
      ? this.#fail('A value does not match its !! tag.', 'Correct it, or remove the tag.')
      : value;
  }

  #expandAlias(alias: { anchorStart: number; anchorEnd: number }, depth: number): Anchor<T> {
    const anchor = this.#anchors.get(this.#parsed.text.slice(alias.anchorStart, alias.anchorEnd));
    if (anchor === undefined) {
      this.#fail('An alias has no anchor that ends before it in this document.', 'Quote the value if its * is text.');
    }
    this.#recordDepth(depth + anchor.height);
    this.#weight += anchor.weight;
    this.#usage.aliased += anchor.weight;
    chargeInlineBudget(anchor.weight);
    if (this.#usage.aliased <= PARSER_LIMITS.aliasedValues) return anchor;
    const message = `Aliases expand to more than ${PARSER_LIMITS.aliasedValues.toLocaleString('en')} values.`;
    throw new YamlLimitError(this.#parsed.locate(this.#offset), message, 'Use fewer aliases.');
  }
}

/** Builds each document, within the limits on values, aliases and nesting. */
export function composeDocuments<T>(parsed: ParsedYaml, builder: TreeBuilder<T>): { node: T; offset: number }[] {
  return new Composer(parsed, builder).composeDocuments();
}
