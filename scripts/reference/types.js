// The members of the types that users call or implement, with the comments on them.
import * as memoryRequests from '../../src/plugins/memory/requests.ts';
import { code, page, table } from './markdown.js';
import { docCommentOf, nodes } from './syntax.js';

/** Each section's types. One whose name is not unique has a part of its file's path in front. */
const SECTIONS = {
  harness: ['KernelApi', 'AuditMembers', 'EvalsMembers', 'SchedulingApi', 'ServerApi', 'UsageMembers', 'ExportMembers'],
  'harness.runs': ['RunsApi'],
  'harness.waits': ['WaitsApi'],
  'harness.sessions': ['SessionsApi', 'HandoverApi'],
  'harness.tools': ['ToolsApi'],
  'harness.effects': ['EffectsApi'],
  'harness.artifacts': ['ArtifactsApi'],
  'harness.memory': ['MemoryApi'],
  'harness.prompts': ['PromptsApi'],
  'harness.audit': ['AuditApi'],
  'harness.store': ['StoreApi', 'BackupApi'],
  'Tool call': ['CallContext'],
  'Run context': ['RunContext'],
  'Ledger entry': ['EffectEntry'],
  'Audit record': ['AuditRecord', 'AuditEntry'],
  'Audit filter': ['AuditFilter'],
  'Usage filter': ['UsageFilter'],
  'Eval case': ['EvalCase'],
  'Fork options': ['ForkOptions'],
  'Replay result': ['Replay'],
  'Replay difference': ['Difference'],
  'Drill setup': ['DrillSetup'],
  'Plug-in': ['kernel/plugin Declaration'],
  'Started plug-in': ['kernel/plugin Started'],
  'Plug-in checks': ['kernel/plugin Checks'],
  'Plug-in job': ['kernel/plugin Job'],
  'Plug-in commands': ['Cli'],
  Middleware: ['MiddlewareOf'],
};

const membersOf = (type) => type.members ?? type.body?.body ?? type.types?.flatMap(membersOf) ?? [];

function declared(entry) {
  const [name, folder = ''] = entry.split(' ').toReversed();
  const found = nodes.filter(
    ({ type, id, file }) => /^TS(Interface|TypeAlias)/.test(type) && id?.name === name && file.path.includes(folder),
  );
  if (found.length === 0) throw new Error(`scripts/reference/types.js lists ${entry}, and there is no such type.`);
  return found.flatMap((each) => membersOf(each.typeAnnotation ?? each));
}

/** The options of `harness.memory` are inferred from schemas, so their keys are spelt out. */
function keysOf(_, request) {
  const keys = Object.entries(Reflect.get(memoryRequests, request).shape).map(
    ([key, field]) => key + (field.isOptional() ? '?' : ''),
  );
  return `{ user?, ${keys.join(', ')} }`;
}

function signatureOf({ file, start, end, typeParameters }) {
  const generics = typeParameters ? file.text.slice(typeParameters.start, typeParameters.end) : '';
  return file.text
    .slice(start, end)
    .replace(generics, '')
    .replace('NewMemory', 'Given<typeof requests.newMemory>')
    .replaceAll(/Given<typeof requests\.(\w+)>/g, keysOf)
    .replaceAll(/\/\*\*[^]*?\*\/|^readonly |;$/g, '')
    .replaceAll(/\s+/g, ' ')
    .replaceAll('( ', '(')
    .replaceAll(/,? \)/g, ')');
}

/** An object whose own members have comments gets a row for each of them. */
function rowsOf(member, prefix = '') {
  const inner = member.typeAnnotation?.typeAnnotation.members ?? [];
  if (inner.some(docCommentOf)) return inner.flatMap((each) => rowsOf(each, `${prefix}${member.key.name}.`));
  return [[code(prefix + signatureOf(member)), docCommentOf(member)]];
}

export const typesPage = () =>
  page(
    'TypeScript API',
    "The harness's methods, and the objects that tools, hooks and plug-ins get. Your editor shows the same comments.",
    ...Object.entries(SECTIONS).flatMap(([title, types]) => [
      `## ${title}`,
      table(
        ['Member', 'Meaning'],
        types.flatMap(declared).flatMap((member) => rowsOf(member)),
      ),
    ]),
  );
