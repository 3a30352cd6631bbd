export { lint } from './lint.ts';
export { type ListedParameter, listParameters } from './list-parameters.ts';
export { findRenderRoot, renderApp } from './render-app.ts';
export { formatReport } from './report-text.ts';
export { toSarif } from './sarif.ts';
