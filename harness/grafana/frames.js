// Prometheus's series as data frames, in the shapes that Grafana's datasource gives them.
import { createDataFrame, renderLegendFormat } from '@grafana/data';

const number = (text) => Number(text.replace('Inf', 'Infinity'));
const samples = (series) => (series.values ?? [series.value]).map(([at, value]) => [at * 1000, number(value)]);
const field = (name, type, values, config = {}) => ({ name, type, values, config });

function legend({ legendFormat, expr }, labels) {
  const { __name__: name = '', ...rest } = labels;
  const pairs = Object.entries(rest).map(([label, value]) => `${label}=${JSON.stringify(value)}`);
  if (legendFormat === '__auto') return name || pairs.length ? undefined : expr;
  if (legendFormat) return legendFormat.replace(/{{\s*(.+?)\s*}}/g, (_, label) => labels[label] ?? '') || undefined;
  return pairs.length ? `${name}{${pairs.join(', ')}}` : name || expr;
}

function seriesFrames({ target, result, step }) {
  return result.map((series) => {
    const [points, labels] = [samples(series), series.metric];
    const time = field('Time', 'time', points.map(([at]) => at), { interval: step * 1000 });
    const named = { displayNameFromDS: legend(target, labels) };
    const value = field(labels.__name__ ?? 'Value', 'number', points.map(([, value]) => value), named);
    return createDataFrame({ refId: target.refId, fields: [time, { ...value, labels }] });
  });
}

function tableFrame({ target, result }, valueName) {
  const rows = result.flatMap((series) => samples(series).map(([at, value]) => ({ at, value, labels: series.metric })));
  rows.sort((one, other) => one.at - other.at);
  const labels = [...new Set(result.flatMap((series) => Object.keys(series.metric).sort()))];
  const fields = [
    field('Time', 'time', rows.map((row) => row.at)),
    ...labels.map((label) => field(label, 'string', rows.map((row) => row.labels[label] ?? ''), { filterable: true })),
    field(valueName, 'number', rows.map((row) => row.value)),
  ];
  return createDataFrame({ refId: target.refId, fields });
}

// An empty answer is a frame without fields, except among several tables, where it keeps its two columns.
export function toFrames(answers) {
  const several = answers.filter(({ target }) => target.format === 'table').length > 1;
  return answers.flatMap((answer) => {
    const { format, refId } = answer.target;
    if (format === 'table' && several) return tableFrame(answer, `Value #${refId}`);
    if (!answer.result.length) return createDataFrame({ refId, fields: [] });
    return format === 'table' ? tableFrame(answer, 'Value') : seriesFrames(answer);
  });
}

// Samples above zero are events, and those a step apart are one.
export function toEvents({ titleFormat = '', textFormat = '', useValueForTime }, frames) {
  return frames.filter((frame) => frame.length).flatMap(({ fields: [time, { values, labels }] }) => {
    const [title, text] = [titleFormat, textFormat].map((format) => renderLegendFormat(format, labels));
    const events = [];
    for (const at of useValueForTime ? values : time.values.filter((_, index) => values[index] > 0)) {
      if (at <= events.at(-1)?.timeEnd + time.config.interval) events.at(-1).timeEnd = at;
      else events.push({ time: at, timeEnd: at, title, text });
    }
    return events;
  });
}
