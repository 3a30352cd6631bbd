export interface YamlLocation {
  readonly file: string;
  readonly line?: number;
}

/** `message` never quotes the input, which may contain a secret. */
export class YamlError extends Error {
  readonly at: YamlLocation;
  /** What the user can do, as a sentence. */
  readonly fix: string;

  constructor(at: YamlLocation, message: string, fix: string) {
    super(message);
    this.at = at;
    this.fix = fix;
  }
}

/** The input exceeds one of PARSER_LIMITS. */
export class YamlLimitError extends YamlError {}
