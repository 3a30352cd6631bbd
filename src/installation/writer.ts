import pLimit from 'p-limit';
import { MASK, type Redactor } from '../secrets/redactor.ts';
import { redactNames } from './redactions.ts';
import type { InstallationStore } from './store.ts';
import { setReport } from './transitions.ts';
import type { Installation, Report } from './types.ts';

const MAX_MESSAGE_LENGTH = 16_000;
const MAX_REPORTED_OBJECTS = 20;

export interface WriterListener {
  /** A transition was applied in memory. The write may follow later. */
  onUpdate(record: Installation): void;
  /** The record as it is now stored in the cluster. */
  onSave(record: Installation): void;
}

/** Buffers the transitions of one reconcile until `save`, so that several changes share one write. */
export class InstallationWriter {
  readonly #store: InstallationStore;
  readonly #redactor: Redactor;
  readonly #listener: WriterListener;
  readonly #serialize = pLimit(1);
  readonly #withheldNames = new Set<string>();
  #stored: Installation;
  #record: Installation;

  constructor(store: InstallationStore, redactor: Redactor, record: Installation, listener: WriterListener) {
    this.#store = store;
    this.#redactor = redactor;
    this.#listener = listener;
    this.#stored = record;
    this.#record = record;
  }

  get record(): Installation {
    return this.#record;
  }

  /** Applies a function from `transitions.ts`. */
  update<Args extends unknown[]>(
    transition: (record: Installation, ...args: Args) => Installation,
    ...args: Args
  ): void {
    this.#record = this.#redactNames(transition(this.#record, ...args));
    this.#listener.onUpdate(this.#record);
  }

  /** Publishes no part of `names`, which could not be compared with the app's secrets. */
  withholdNames(names: readonly string[]): void {
    for (const name of names) this.#withheldNames.add(name);
  }

  #redactNames(record: Installation): Installation {
    return redactNames(record, (name) => (this.#withheldNames.has(name) ? MASK : this.#redactor.redact(name)));
  }

  /** All text that reaches a record, and from there the status branch, is redacted here. */
  report({ message, unhealthy, unverified, checks, ...rest }: Report, redactor = this.#redactor): void {
    const redact = (text: string): string => redactor.redact(text).slice(0, MAX_MESSAGE_LENGTH);
    const redactLines = (lines: readonly string[] = []): string[] | undefined =>
      lines.length > 0 ? lines.slice(0, MAX_REPORTED_OBJECTS).map(redact) : undefined;
    const report = {
      ...rest,
      message: redact(message),
      unhealthy: redactLines(unhealthy),
      unverified: redactLines(unverified),
      checks: checks?.map((check) => ({ ...check, message: check.message && redact(check.message) })),
    };
    this.update(setReport, report, new Date().toISOString());
  }

  /** Saves run one at a time. A transition that is applied during a save is written by the next one. */
  save(): Promise<void> {
    return this.#serialize(async () => {
      this.#record = this.#redactNames(this.#record);
      const written = this.#record;
      this.#stored = await this.#store.save(this.#stored, written);
      const { stored, requests } = this.#stored;
      this.#record = this.#record === written ? this.#stored : { ...this.#record, stored, requests };
      this.#listener.onSave(this.#stored);
    });
  }
}
