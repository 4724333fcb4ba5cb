// What harness/drawing.py asks of the scene, where the page itself does not say.
import { VizPanel, sceneGraph } from '@grafana/scenes';
import { requests } from './host.js';
import { drawn } from './panels.jsx';

export function probe(scene) {
  const { $timeRange, $variables, $data } = scene.state;
  const shown = (each) => each instanceof VizPanel && !each.parent.parent.state.isCollapsed;
  const panels = () => sceneGraph.findAllObjects(scene, shown);
  const runner = (panel) => panel.state.$data.state.$data.state;

  function current(panel) {
    const { data, queries } = runner(panel);
    if (!queries.length) return drawn.has(panel.getLegacyPanelId());
    const fresh = data?.state !== 'Loading' && data?.request?.range === $timeRange.state.value;
    return fresh && drawn.get(panel.getLegacyPanelId()) === data.request;
  }
  const answered = () =>
    !requests.running && $variables.state.variables.every(({ state }) => !state.loading) && panels().every(current) &&
    $data.state.layers.every(({ state }) => !state.isEnabled || requests.annotated.get(state.name) === $timeRange.state.value);

  // Legends and columns measure themselves and draw again, so the page must also hold still.
  let still = 0;
  new MutationObserver(() => (still = 0)).observe(document.body, { subtree: true, childList: true, attributes: true });

  return {
    settled: () => (still = answered() && document.fonts.status === 'loaded' ? still + 1 : 0) > 3,
    refresh: () => $timeRange.onRefresh(),
    key: (title) => panels().filter((panel) => panel.interpolate(panel.state.title, undefined, 'text') === title).map((panel) => panel.state.key),
    titles: () => panels().map((panel) => panel.interpolate(panel.state.title, undefined, 'text')),
    options: (name) => $variables.getByName(name).state.options.map(({ label }) => label),
    errors: () => [
      ...$variables.state.variables.filter(({ state }) => state.error).map(({ state }) => `$${state.name}: ${state.error.message ?? state.error}`),
      ...panels().flatMap(({ state }) => (state.$data.state.data?.errors ?? []).map(({ message }) => `${state.title}: ${message}`)),
    ],
    annotations(name) {
      const [frame] = $data.state.layers.find(({ state }) => state.name === name).state.data.series;
      const column = (name) => frame.fields.find((field) => field.name === name)?.values ?? [];
      return column('time').map((_, row) => [column('title')[row], column('text')[row]].filter(Boolean).join('\n'));
    },
  };
}
