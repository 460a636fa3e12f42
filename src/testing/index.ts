export { type Script, type ScriptedModel, scriptedModel, type ScriptedReply } from './scripted-model.ts';
export { testHarness } from './harness.ts';
export { type TestClock, testClock } from './test-clock.ts';
export type { DrillFinding, DrillReport, DrillSetup } from '../plugins/drill/types.ts';
export { drill } from './drill.ts';
