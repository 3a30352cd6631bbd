/** What a chart can ask of a cluster without reading its objects. */
export interface Capabilities {
  /** Such as `v1.34.3`. */
  readonly version: string;
  /** Each `group/version` and `group/version/Kind`. */
  readonly apiVersions: readonly string[];
}
