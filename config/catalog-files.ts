import { readdirSync, readFileSync } from 'node:fs';

/** The build copies this directory next to the bundle, so the relative URL resolves both bundled and unbundled. */
export const CATALOG_DIRECTORY = new URL('catalog/', import.meta.url);

/** Sorted. Parses no entry. */
export function listCatalogNames(): string[] {
  return readdirSync(CATALOG_DIRECTORY)
    .flatMap((fileName) => /^(.+)\.yaml$/.exec(fileName)?.[1] ?? [])
    .sort();
}

/** Undefined if the catalog has no entry `name`. */
export function readCatalogFile(name: string): string | undefined {
  if (!listCatalogNames().includes(name)) return undefined;
  return readFileSync(new URL(`${name}.yaml`, CATALOG_DIRECTORY), 'utf8');
}
