/** `reason` continues the object's name: "Deployment/web" + " has 1 of 3 replicas ready". */
export type Health =
  { readonly state: 'Healthy' } | { readonly state: 'Progressing' | 'Failed' | 'Unknown'; readonly reason: string };

export const HEALTHY: Health = { state: 'Healthy' };

export function progressing(reason: string): Health {
  return { state: 'Progressing', reason };
}

export function failed(reason: string): Health {
  return { state: 'Failed', reason };
}

export function unknown(reason: string): Health {
  return { state: 'Unknown', reason };
}

export const STALE = progressing('has a change that its controller has not seen yet');
