// A parameter that only looks like a credential is kept out of the record and the status, as a secret one is. It keys no
// object digest, so that an app installed while its value was still published renders the same digests and reruns no hook.
import type { Values } from '../api/app.ts';
import { listCredentials } from '../secrets/credential-names.ts';
import type { Revision } from './types.ts';

type PublicValues = Pick<Revision, 'parameters' | 'chartValues'>;

export function omitCredentials(values: Values): Values {
  return Object.fromEntries(
    Object.entries(values).filter(([name, value]) => listCredentials(value, name).length === 0),
  );
}

/** Splits off the values that look like credentials. `maskedValues` belong in the revision's Secret. */
export function maskCredentials({ parameters, chartValues = {} }: PublicValues): {
  publicValues: PublicValues;
  maskedValues: Values;
} {
  const values = omitCredentials(parameters.values);
  const maskedValues = Object.fromEntries(
    Object.entries(parameters.values).filter(([name]) => !Object.hasOwn(values, name)),
  );
  const masked = [...(parameters.masked ?? []), ...Object.keys(maskedValues)].sort();
  const publicChartValues = omitCredentials(chartValues);
  return {
    publicValues: {
      parameters: { ...parameters, values, masked: masked.length > 0 ? masked : undefined },
      chartValues: Object.keys(publicChartValues).length > 0 ? publicChartValues : undefined,
    },
    maskedValues,
  };
}
