export { listCatalogNames } from '../../config/catalog-files.ts';
export { loadCatalog, loadCatalogEntry, readPackageKeys } from './catalog-entry.ts';
export { ConfigReader } from './reader.ts';
