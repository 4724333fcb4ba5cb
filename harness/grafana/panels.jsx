// Grafana's panel plugins are not on npm, but the components that they draw with are.
import { DataFrameView, PanelPlugin, cacheFieldDisplayNames, getFieldDisplayValues } from '@grafana/data';
import { BigValue, ErrorBoundaryAlert, TimeSeries, VizRepeater, useTheme2 } from '@grafana/ui';
import { TableNG } from '@grafana/ui/unstable';
import { useLayoutEffect, useRef } from 'react';
import { fieldOption } from './host.js';

function Message({ children }) {
  const { colors, typography } = useTheme2();
  const style = { display: 'grid', placeItems: 'center', textAlign: 'center', height: '100%' };
  return <div style={{ ...style, color: colors.text.secondary, fontSize: typography.size.lg }}>{children}</div>;
}

const NoData = ({ fieldConfig }) => <Message>{fieldConfig.defaults.noValue ?? 'No data'}</Message>;

function Stat({ data, options, fieldConfig, replaceVariables, timeZone, width, height, title }) {
  const theme = useTheme2();
  const { reduceOptions = { calcs: ['lastNotNull'] }, orientation = 'auto', textMode = 'auto', ...look } = options;
  const values = getFieldDisplayValues({ data: data.series, reduceOptions, fieldConfig, replaceVariables, theme, timeZone });
  const mode = textMode === 'auto' && (fieldConfig.defaults.displayName || !title) ? 'value_and_name' : textMode;
  const one = ({ value, width, height, count }) => (
    <BigValue colorMode="value" {...look} {...{ width, height, count, theme }} value={value.display} textMode={mode} />
  );
  return <VizRepeater {...{ width, height, orientation }} getValues={() => values} renderValue={one} source={data} itemSpacing={3} autoGrid />;
}

function Table({ data, options, fieldConfig, width, height, timeRange, title }) {
  if (!data.series.some((frame) => frame.fields.length)) return <NoData fieldConfig={fieldConfig} />;
  if (data.series.length > 1) console.error(`${title}: Grafana shows only the first of several frames`);
  cacheFieldDisplayNames(data.series);
  return (
    <TableNG
      {...{ width, height, timeRange, fieldConfig }} data={data.series[0]} structureRev={data.structureRev}
      sortBy={options.sortBy} cellHeight={options.cellHeight ?? 'sm'} noHeader={options.showHeader === false}
      maxRowHeight={options.maxRowHeight} enablePagination={options.enablePagination} noValue={fieldConfig.defaults.noValue}
      enableVirtualization={false} // so that rows out of sight can be read
    />
  );
}

// A dashed line where each annotation starts.
function Marks({ config, annotations = [] }) {
  const [{ visualization }, { current: now }] = [useTheme2(), useRef({})];
  now.events = annotations.flatMap((frame) => new DataFrameView(frame).toArray());
  useLayoutEffect(() => config.addHook('draw', (plot) => {
    const { ctx, bbox } = (now.plot = plot);
    for (const { time, color = 'red' } of now.events) {
      const x = plot.valToPos(time, 'x', true);
      ctx.fillStyle = visualization.getColorByName(color);
      for (let y = 0; y < bbox.height && x >= bbox.left; y += 10) ctx.fillRect(x, bbox.top + y, 1, 5);
    }
  }), [config]);
  useLayoutEffect(() => now.plot?.redraw(), [annotations]);
}

function Graph({ data, options, fieldConfig, width, height, timeRange, timeZone }) {
  const frames = data.series.filter((frame) => frame.length);
  if (!frames.length) return <NoData fieldConfig={fieldConfig} />;
  const legend = { showLegend: true, displayMode: 'list', placement: 'bottom', calcs: [], ...options.legend };
  return (
    <TimeSeries {...{ frames, legend, options, width, height, timeRange, timeZone }} structureRev={data.structureRev}>
      {(config) => <Marks config={config} annotations={data.annotations} />}
    </TimeSeries>
  );
}

// Each has its component and its `custom` field options, without which Grafana drops them.
const kinds = {
  stat: [Stat, ''],
  table: [Table, 'align cellOptions filterable footer.reducers hideFrom.viz inspect minWidth sortable styleField tooltip.field tooltip.placement width wrapHeaderText wrapText'],
  timeseries: [Graph, 'axisLabel axisPlacement axisSoftMax axisSoftMin axisWidth barAlignment drawStyle fillOpacity gradientMode hideFrom insertNulls lineInterpolation lineStyle lineWidth pointSize scaleDistribution showPoints spanNulls stacking thresholdsStyle transform'],
};
export const isKnown = (type) => type in kinds;

// By panel id, the request whose answer is on the page.
export const drawn = new Map();

export function panelPlugin(id) {
  const [Body, custom] = kinds[id] ?? [() => <Message>A {id} panel, which only Grafana itself can draw</Message>, ''];
  const plugin = new PanelPlugin((props) => {
    useLayoutEffect(() => void drawn.set(props.id, props.data.state !== 'Loading' && props.data.request));
    return <ErrorBoundaryAlert dependencies={[props.data]}><Body {...props} /></ErrorBoundaryAlert>;
  });
  plugin.meta = { id, name: id, info: { version: '' } };
  const color = id === 'timeseries' ? { defaultValue: { mode: 'palette-classic' } } : {};
  const useCustomConfig = (builder) => custom.match(/\S+/g)?.forEach((path) => builder.addCustomEditor(fieldOption(path)));
  plugin.useFieldConfig({ standardOptions: { color }, useCustomConfig }).setDataSupport({ annotations: id === 'timeseries' });
  return id === 'stat' ? plugin.setNoPadding() : plugin;
}
