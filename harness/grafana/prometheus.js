// Stands in for Grafana's Prometheus datasource, whose licence we cannot take, with its default feature toggles.
import { rangeUtil } from '@grafana/data';
import { sceneGraph } from '@grafana/scenes';
import { of } from 'rxjs';
import { toEvents, toFrames } from './frames.js';

// Neither branch escapes a double quote, and the first spoils a single one. Grafana does the same.
function escape(value, { multi, includeAll }) {
  if (!multi && !includeAll) return String(value).replace(/[\\']/g, (found) => (found === "'" ? "\\\\'" : '\\\\'));
  const literal = (text) => text.replace(/[\\$^*{}[\]+?.()|]/g, '\\$&').replaceAll('\\', '\\\\');
  const choices = [value].flat().map(literal);
  return choices.length === 1 ? choices[0] : `(${choices.join('|')})`;
}

function fill(text, { range, scopedVars }, format, builtIn = {}) {
  const seconds = Math.round((range.to - range.from) / 1000);
  const values = { __range: `${seconds}s`, __range_s: seconds, __range_ms: seconds * 1000, ...builtIn };
  const scoped = Object.fromEntries(Object.entries(values).map(([name, value]) => [name, { value }]));
  return sceneGraph.interpolate(scopedVars.__sceneObject.value.valueOf(), text, { ...scopedVars, ...scoped }, format);
}

async function api(path, parameters) {
  const reply = await (await fetch(`/api/v1/${path}`, { method: 'POST', body: new URLSearchParams(parameters) })).json();
  if (reply.status !== 'success') throw new Error(`${reply.error} in ${parameters.query ?? parameters['match[]']}`);
  return reply.data.resultType === 'scalar' ? [{ metric: {}, value: reply.data.result }] : reply.data.result ?? reply.data;
}

async function ask(target, request, scrapeInterval) {
  const { range, maxDataPoints, interval, intervalMs } = request;
  const least = fill(target.interval, request);
  const step = rangeUtil.calculateInterval(range, maxDataPoints, least || interval).intervalMs / 1000;
  const scrape = rangeUtil.intervalToSeconds(least || scrapeInterval);
  const rate = Math.ceil(Math.max(intervalMs / 1000 + scrape, 4 * scrape));
  const builtIn = { __interval: rangeUtil.secondsToHms(step), __interval_ms: step * 1000, __rate_interval: `${rate}s` };
  const query = fill(target.expr, request, escape, builtIn);
  const [start, end] = [range.from, range.to].map((at) => Math.floor(at / 1000 / step) * step);
  const result = [
    ...(target.range || !target.instant ? await api('query_range', { query, start, end, step }) : []),
    ...(target.instant ? await api('query', { query, time: range.to / 1000 }) : []),
  ];
  return { target: { ...target, expr: query, legendFormat: fill(target.legendFormat, request) }, result, step };
}

async function metricFindQuery(source, request) {
  const text = fill(source.query ?? source, request, escape);
  const [start, end] = [Math.floor(request.range.from / 1000), Math.ceil(request.range.to / 1000)];
  const [, series, label] = text.match(/^label_values\((?:(.+),\s*)?(\w+)\)\s*$/) ?? [];
  if (label) {
    const values = await api(`label/${label}/values`, { start, end, ...(series && { 'match[]': series }) });
    return values.map((text) => ({ text }));
  }
  const [, query] = text.match(/^query_result\((.+)\)\s*$/) ?? [];
  if (!query) throw new Error(`Not a variable query that the rig knows: ${text}`);
  return (await api('query', { query, time: end })).map(({ metric: { __name__ = '', ...labels }, value }) => {
    const pairs = Object.entries(labels).map(([name, value]) => `${name}="${value}"`);
    return { text: `${__name__}{${pairs}} ${value[1]} ${value[0] * 1000}` };
  });
}

export function prometheus(scrapeInterval) {
  const ref = { type: 'prometheus', uid: 'prometheus' };
  return {
    ...ref,
    name: 'Prometheus',
    meta: { id: ref.type },
    interval: scrapeInterval,
    getRef: () => ref,
    metricFindQuery,
    query: async (request) =>
      toFrames(await Promise.all(request.targets.filter((one) => !one.hide).map((one) => ask(one, request, scrapeInterval)))),
    annotations: {
      prepareQuery: ({ target, expr, step }) => ({ expr: target?.expr || expr, interval: target?.interval || step }),
      processEvents: (annotation, frames) => of(toEvents(annotation, frames)),
    },
  };
}
