// Brings the feature's additions to the public types.
import './toolbox.ts';

export type { ReloadReport } from '../config/tools/catalog.ts';
export type { ToolConfig, ToolDeclaration } from '../config/tools/types.ts';
export type { ToolInfo, ToolsApi } from './toolbox/api.ts';
export type { Probe } from './toolbox/probes.ts';
