// The types that `make test` turns into a JSON Schema for the dashboards.
import type { Dashboard, GraphFieldConfig, TableFieldOptions } from "@grafana/schema";
import type * as stat from "@grafana/schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen";
import type * as table from "@grafana/schema/dist/esm/raw/composable/table/panelcfg/x/TablePanelCfg_types.gen";
import type * as timeline from "@grafana/schema/dist/esm/raw/composable/statetimeline/panelcfg/x/StateTimelinePanelCfg_types.gen";
import type * as timeseries from "@grafana/schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen";

export interface Checked {
  dashboard?: Dashboard;
  stat?: { options: Partial<stat.Options> };
  table?: { options: Partial<table.Options>; custom?: Partial<TableFieldOptions> };
  timeseries?: { options: Partial<timeseries.Options>; custom?: GraphFieldConfig };
  "state-timeline"?: { options: Partial<timeline.Options>; custom?: Partial<timeline.FieldConfig> };
}
