export { type Script, type ScriptedModel, scriptedModel, type ScriptedReply } from './scripted-model.ts';
