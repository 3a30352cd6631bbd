/** A kind at one served API version. */
export interface Resource {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
}

export interface DiscoveredResource extends Resource {
  readonly verbs: readonly string[];
}
