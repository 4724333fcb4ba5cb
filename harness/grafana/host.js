// What Grafana's application gives its libraries at start, and npm does not.
import * as data from '@grafana/data';
import * as runtime from '@grafana/runtime';
import { from, startWith } from 'rxjs';

export const requests = { running: 0, annotated: new Map() };

const always = () => true;
const numeric = { process: data.numberOverrideProcessor, shouldApply: (field) => field.type === 'number' };
const templated = { settings: { expandTemplateVars: true } };
const steps = [{ value: -Infinity, color: 'green' }, { value: 80, color: 'red' }];
const standard = {
  unit: {}, min: numeric, max: numeric, fieldMinMax: { shouldApply: numeric.shouldApply }, decimals: numeric,
  displayName: { ...templated, process: data.displayNameOverrideProcessor },
  noValue: { process: data.stringOverrideProcessor },
  links: {}, actions: {}, color: {}, filterable: {},
  mappings: { defaultValue: [], shouldApply: (field) => field.type !== 'time' },
  thresholds: { process: data.thresholdsOverrideProcessor, defaultValue: { mode: 'absolute', steps } },
};

export const fieldOption = (path, settings) =>
  ({ id: path, path, name: path, process: data.identityOverrideProcessor, shouldApply: always, ...settings });

function runRequest(datasource, request) {
  const common = { request, timeRange: request.range, series: [] };
  const annotation = request.scopedVars.__annotation?.text;
  requests.running++;
  const answer = datasource.query(request).then(
    (series) => ({ ...common, state: 'Done', series }),
    (error) => {
      // Scenes keeps a panel's error, and drops an annotation's.
      if (annotation) console.error(`${annotation}: ${error.message}`);
      return { ...common, state: 'Error', error, errors: [error] };
    },
  );
  answer.then(() => (requests.running--, requests.annotated.set(annotation, request.range)));
  return from(answer).pipe(startWith({ ...common, state: 'Loading' }));
}

export function host(datasource, panelPlugin) {
  data.standardFieldConfigEditorRegistry.setInit(() => Object.entries(standard).map((each) => fieldOption(...each)));
  data.standardTransformersRegistry.setInit(() =>
    [...new Set(Object.values(data.standardTransformers))].map((each) => ({ ...each, transformation: async () => each })),
  );
  data.locationUtil.initialize({ config: runtime.config, getTimeRangeForUrl: () => ({}), getVariablesUrlParams: () => ({}) });
  runtime.setAppEvents(new data.EventBusSrv());
  runtime.setDataSourceSrv({ get: async () => datasource, getList: () => [datasource], getInstanceSettings: () => datasource });
  runtime.setPluginImportUtils({ getPanelPluginFromCache: panelPlugin });
  runtime.setRunRequest(runRequest);
}
