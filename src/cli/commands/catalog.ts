import type { CatalogEntry } from '../../api/catalog.ts';
import { loadCatalog, loadCatalogEntry, readPackageKeys } from '../../config/index.ts';
import { formatCatalog, formatCatalogEntry } from '../../reporting/catalog-text.ts';
import type { GlobalFlags } from '../flags.ts';
import { print } from '../output.ts';

/** The package keys are spelled as in package.yaml. */
function toEntryJson({ pkg: _, ...metadata }: CatalogEntry): object {
  return { ...metadata, ...readPackageKeys(metadata.name) };
}

export async function runCatalogCommand(flags: GlobalFlags, [name]: string[]): Promise<number> {
  if (name === undefined) {
    const entries = loadCatalog();
    print(flags, { entries: entries.map(toEntryJson) }, () => formatCatalog(entries));
  } else {
    const entry = loadCatalogEntry(name);
    print(flags, toEntryJson(entry), () => formatCatalogEntry(entry));
  }
  return 0;
}
