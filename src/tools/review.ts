// What is allowed in a tool's definition but probably not meant.
import { isRecord } from '../base/json.ts';
import { isGranted, type Roles } from '../base/permissions.ts';
import { squeeze, suggest } from '../base/spelling.ts';
import { nodesOf, propertiesOf } from './fields.ts';
import { hasMarks } from './rules/marks.ts';
import type { Tool } from './tool.ts';

export type Finding = { tool: string; code: string; message: string };

const SECRET =
  /(password|passwd|passphrase|secret|apikey|privatekey|(access|auth|bearer|refresh)token|cvv|cvc)$|^pin(code)?$/;
const PERSONAL =
  /^ssn$|(socialsecurity|idcard|nationalid|passport|creditcard|bankaccount)(number|no)?$|(card|^id)number$|iban$/;
const IDENTITY = /^(user|customer|tenant|account|owner)id$/;
const FEWEST_WORDS = 4;
const FEWEST_UNSPACED_CHARACTERS = 8;

/** The fields with such a name, but for those that the definition has already dealt with. */
function fieldsNamed(pattern: RegExp, tool: Tool, schema: unknown): string[] {
  const { reveal, sensitive, fieldPermissions } = tool;
  const settled = [reveal, sensitive, fieldPermissions].flatMap((it) =>
    Array.isArray(it) ? it : Object.keys(it ?? {}),
  );
  const found = nodesOf(schema).filter(({ path, isField, schema: field }) => {
    const name = path.at(-1) ?? '';
    const isFlag = field.type === 'boolean';
    const isSettled = hasMarks(field) || settled.includes(name) || settled.includes(path.join('.'));
    return isField && pattern.test(squeeze(name)) && !isFlag && !isSettled;
  });
  return [...new Set(found.map(({ path }) => `"${path.join('.')}"`))];
}

function finder(tool: Tool) {
  const findings: Finding[] = [];
  const note = (code: string, subjects: string[], say: (subjects: string) => string): void => {
    if (subjects.length > 0) findings.push({ tool: tool.name, code, message: say(subjects.join(', ')) });
  };
  return { findings, note };
}

/** What is logged when the tool is registered. */
export function findWarnings(tool: Tool, roles: Roles): Finding[] {
  const { findings, note } = finder(tool);
  note(
    'tool_sensitive_field',
    fieldsNamed(SECRET, tool, tool.spec.inputSchema),
    (fields) =>
      `asks the model for ${fields}, which looks secret. Use \`auth\` or \`bind\`, or list it in \`sensitive\`.`,
  );
  note(
    'tool_sensitive_field',
    fieldsNamed(SECRET, tool, tool.outputJsonSchema),
    (fields) => `returns ${fields}, which looks secret. List it in \`sensitive\`, so that it is masked.`,
  );
  const anyone = { id: 'anyone', roles: [...roles.keys()] };
  for (const permission of tool.permissions?.filter((each) => !isGranted(roles, anyone, each)) ?? []) {
    const hint = roles.size > 0 ? suggest(permission, new Set([...roles.values()].flat())) : 'Add it under `roles`.';
    note('tool_permission_unused', [permission], () => `needs "${permission}", which no role grants. ${hint}`);
  }
  return findings;
}

function isThin(description: string): boolean {
  const unspaced = description.match(/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/gu) ?? [];
  return description.trim().split(/\s+/).length < FEWEST_WORDS && unspaced.length < FEWEST_UNSPACED_CHARACTERS;
}

/** What `longrein tools check` adds. */
export function findAdvice(tool: Tool): Finding[] {
  const { findings, note } = finder(tool);
  const { description, inputSchema } = tool.spec;
  const fields = Object.entries(propertiesOf(inputSchema));
  const advise = (code: string, holds: boolean, message: string): void => note(code, holds ? [''] : [], () => message);

  advise('thin_description', isThin(description), 'has a thin description. Say what it does, and when to use it.');
  note(
    'undescribed_argument',
    fields.flatMap(([name, field]) =>
      isRecord(field) && (field.description || field.enum || field.$ref) ? [] : `"${name}"`,
    ),
    (names) => `does not describe ${names}. Give each a description, with its format or unit.`,
  );
  advise(
    'no_example',
    fields.length > 0 && !tool.examples?.length,
    'has no example. One is shown to a model that errs.',
  );
  note(
    'personal_field',
    [inputSchema, tool.outputJsonSchema].flatMap((schema) => fieldsNamed(PERSONAL, tool, schema)),
    (names) => `handles ${names}, which looks personal. List it in \`sensitive\`, so that any value of it is masked.`,
  );
  note(
    'unbound_identity',
    fields.flatMap(([name]) => (IDENTITY.test(squeeze(name)) ? `"${name}"` : [])),
    (names) => `lets the model choose ${names}. If that is the caller's own, \`bind\` it.`,
  );
  const isOpen = !tool.permissions?.length && !tool.approval;
  advise('open_write', tool.effect !== 'read' && isOpen, 'changes something, and needs no permission and no approval.');
  advise(
    'no_once',
    tool.effect === 'write' && !tool.once && !tool.repeatable,
    "has no `once`, so another chat or user can make the same write again. Name its key, as in `once: ['orderId']`.",
  );
  advise(
    'no_reconcile',
    tool.effect === 'write' && !tool.reconcile,
    'has no `reconcile`, so a person must settle each timeout or crash.',
  );
  return findings;
}
