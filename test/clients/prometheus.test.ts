import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { PrometheusClient, type PrometheusOptions } from '../../src/clients/prometheus.ts';
import { hasPrometheus, PROMETHEUS_AUTHORIZATION, type Prometheus, startPrometheus } from '../support/prometheus.ts';

describe.skipIf(!hasPrometheus)('a real Prometheus', () => {
  let server: Prometheus;
  beforeAll(async () => {
    server = await startPrometheus();
  });
  afterAll(() => server.remove());

  function queryValue(query: string, options: Partial<PrometheusOptions> = {}, signal?: AbortSignal): Promise<number> {
    const defaults = { url: server.url, getAuthorization: () => PROMETHEUS_AUTHORIZATION, timeoutMs: 50_000, env: {} };
    return new PrometheusClient({ ...defaults, ...options }).queryValue(query, signal);
  }

  const labelSeries = (value: string): string => `label_replace(vector(1), "a", ${JSON.stringify(value)}, "", "")`;

  test.each([
    ['vector(0.25)', 0.25],
    ['1 + 1', 2],
    ['vector(-1e-9)', -1e-9],
    [`count(${labelSeries('x&query=vector(7)#%20+;é')}) # &timeout=0`, 1],
  ])('%s returns %d', async (query, expected) => {
    expect(await queryValue(query, { url: `${server.url}/` })).toBe(expected);
  });

  test.each([
    ['missing_metric', 'the query returned no data', false],
    ['vector(0) / 0', 'the query returned NaN', false],
    ['NaN', 'the query returned NaN', false],
    ['vector(1) / 0', 'the query returned +Inf', false],
    ['vector(-1) / 0', 'the query returned -Inf', false],
    [`${labelSeries('x')} or ${labelSeries('y')}`, 'the query returned several series', false],
    ['vector(1)[1m:10s]', 'the query returned a matrix', true],
    ['"0"', 'the query returned a string', true],
    ['sum(', 'Prometheus rejected the query: invalid parameter "query": 1:5: parse error', true],
  ])('%s is an error: %s', async (query, message, isPermanent) => {
    await expect(queryValue(query)).rejects.toMatchObject({ message: expect.stringContaining(message), isPermanent });
  });

  test('an execution error does not quote the labels of series', async () => {
    const query = `vector(1) + on() (${labelSeries('private-x')} or ${labelSeries('private-y')})`;
    await expect(queryValue(query)).rejects.toThrow(/^Prometheus could not execute the query \(status 422\)$/);
  });

  test('wrong credentials and a wrong path are errors', async () => {
    await expect(queryValue('1', { getAuthorization: () => 'Bearer wrong' })).rejects.toThrow('status 401');
    await expect(queryValue('1', { url: `${server.url}/other` })).rejects.toThrow('status 404');
  });

  test('a query that hangs ends at its timeout, or when it is aborted', async () => {
    server.setFrozen(true);
    onTestFinished(() => server.setFrozen(false));
    await expect(queryValue('1', { timeoutMs: 100 })).rejects.toThrow('the query timed out after 0.1 s');
    const controller = new AbortController();
    const aborted = queryValue('1', {}, controller.signal);
    controller.abort(new Error('superseded'));
    await expect(aborted).rejects.toThrow(/^superseded$/);
  });

  test('a server that is down is a transient error', async () => {
    const stopped = await startPrometheus();
    await stopped.remove();
    await expect(queryValue('1', { url: stopped.url })).rejects.toMatchObject({ isPermanent: false });
  });
});
