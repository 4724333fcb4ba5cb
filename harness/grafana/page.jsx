// The page around the scene: theme, title and the dashboard's links.
import { ThemeContext, createTheme } from '@grafana/data';
import { initPluginTranslations } from '@grafana/i18n';
import { config } from '@grafana/runtime';
import { sceneGraph } from '@grafana/scenes';
import { GlobalStyles, LinkButton, PortalContainer, Stack } from '@grafana/ui';
import { createRoot } from 'react-dom/client';
import { BrowserRouter } from 'react-router-dom';
import { host } from './host.js';
import { panelPlugin } from './panels.jsx';
import { probe } from './probe.js';
import { prometheus } from './prometheus.js';
import { toScene } from './scene.js';

function Links({ scene, dashboard, others }) {
  scene.state.$variables.state.variables.forEach((variable) => variable.useState());
  const tagged = ({ tags }) => others.filter((other) => other.uid !== dashboard.uid && tags.every((tag) => other.tags.includes(tag)));
  return (dashboard.links ?? []).flatMap((link) => {
    const kept = [link.keepTime && '${__url_time_range}', link.includeVars && '${__all_variables}'].filter(Boolean).join('&');
    const places = link.type === 'dashboards' ? tagged(link).map(({ title, uid }) => ({ title, url: `/d/${uid}` })) : [link];
    return places.map(({ title, url }) => {
      const href = sceneGraph.interpolate(scene, kept ? `${url}${url.includes('?') ? '&' : '?'}${kept}` : url);
      return <LinkButton key={title} href={href} variant="secondary" fill="outline">{title}</LinkButton>;
    });
  });
}

async function draw({ dashboard, others, variables, from, scrapeInterval }) {
  await initPluginTranslations('rig', []);
  config.theme2 = createTheme({ colors: { mode: 'dark' } });
  host(prometheus(scrapeInterval), panelPlugin);
  const scene = toScene(dashboard, variables, from);
  window.rig = probe(scene);
  createRoot(document.querySelector('main')).render(
    <BrowserRouter future={{ v7_startTransition: true, v7_relativeSplatPath: true }}>
      <ThemeContext.Provider value={config.theme2}>
        <GlobalStyles />
        <PortalContainer />
        <Stack justifyContent="space-between" alignItems="center">
          <h4>{dashboard.title}</h4>
          <nav style={{ marginBottom: 8 }}><Stack><Links {...{ scene, dashboard, others }} /></Stack></nav>
        </Stack>
        <scene.Component model={scene} />
      </ThemeContext.Provider>
    </BrowserRouter>,
  );
}

window.draw = draw;
