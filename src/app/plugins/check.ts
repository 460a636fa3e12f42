// Refuses a plug-in that is malformed, or that wants what another has.
import * as z from 'zod';
import { check } from '../../base/config/check.ts';
import * as field from '../../base/config/fields.ts';
import { configError, objectSource, type Source } from '../../base/config/source.ts';
import { isRecord } from '../../base/json.ts';
import { squeeze } from '../../base/spelling.ts';
import { agentSchema } from '../../kernel/agents/config.ts';
import { TASK_KEYS } from '../../kernel/api/tasks.ts';
import type { Declaration } from '../../kernel/plugin/plugin.ts';
import type { NewEvent } from '../../kernel/runtime/events.ts';
import { TAKEN_KEYS } from '../../tools/config/schema.ts';
import { configSchemaWith } from '../config/config.ts';

type Prefix<Type> = Type extends `${infer Start}.${string}` ? Start : never;

/** What the types of the kernel's events start with. */
const KERNEL_PREFIXES = Object.keys({
  agent: true,
  answer: true,
  child: true,
  context: true,
  held: true,
  letter: true,
  message: true,
  reply: true,
  staff: true,
  messages: true,
  model: true,
  note: true,
  outcome: true,
  output: true,
  plan: true,
  request: true,
  run: true,
  session: true,
  signal: true,
  stage: true,
  step: true,
  task: true,
  tool: true,
  untrusted: true,
  user: true,
  wait: true,
  workflow: true,
} satisfies Record<Prefix<NewEvent['type']>, true>);

const schema = field.readAs('a Zod schema', (value) => (value instanceof z.ZodType ? value : undefined));
const keys = z.record(z.string(), schema).optional();
const later = z.unknown().optional();

const definition = z.strictObject({
  name: field.readAs("lower-case letters, digits and dashes, such as 'refund-cap'", (value) =>
    typeof value === 'string' && /^[a-z][a-z\d-]{0,39}$/.test(value) ? value : undefined,
  ),
  config: keys,
  agentConfig: keys,
  taskKeys: keys,
  events: field
    .readAs('a result of `defineEvents`, with a whole number as its `version`, `initial` and `reducers`', (it) =>
      isRecord(it) && it.of && Number.isInteger(it.version) && it.initial instanceof Function && isRecord(it.reducers)
        ? it
        : undefined,
    )
    .optional(),
  toolKinds: z.record(z.string(), z.strictObject({ schema, build: field.fn() })).optional(),
  tables: z.array(z.unknown()).optional(),
  routes: field.fn().optional(),
  commands: field.fn().optional(),
  usageErrors: z.array(field.name).optional(),
  middleware: later,
  jobs: later,
  start: field.fn().optional(),
  configure: field.fn(),
  isPlugin: later,
} satisfies Record<keyof Declaration, z.ZodType> & Record<string, z.ZodType>);

const prefixOf = (type: string): string => type.split('.')[0] ?? '';
const typesOf = ({ events }: Declaration): string[] => Object.keys(events?.reducers ?? {});

/** What no two plug-ins may share, with Longrein's own. Keys are compared as YAML may spell them. */
const CLAIMS: { what: string; of(plugin: Declaration): readonly string[]; kernel?: readonly string[] }[] = [
  { what: 'name', of: ({ name }) => [name] },
  { what: 'config key', of: ({ config = {} }) => Object.keys(config), kernel: Object.keys(configSchemaWith([]).shape) },
  { what: 'agent key', of: ({ agentConfig = {} }) => Object.keys(agentConfig), kernel: Object.keys(agentSchema.shape) },
  { what: 'task key', of: ({ taskKeys = {} }) => Object.keys(taskKeys), kernel: TASK_KEYS },
  { what: 'tool kind', of: ({ toolKinds = {} }) => Object.keys(toolKinds), kernel: TAKEN_KEYS },
];

export function checkPlugins(added: readonly Declaration[], builtIn: readonly Declaration[], source: Source): void {
  for (const [index, plugin] of added.entries()) check(definition, { ...plugin }, objectSource(`plugins[${index}]`));
  const ourPrefixes = new Set([...KERNEL_PREFIXES, ...builtIn.flatMap(typesOf).map(prefixOf)]);

  for (const [index, plugin] of added.entries()) {
    const { name, events } = plugin;
    const wrong = (problem: string, hint: string): Error =>
      configError(source, ['plugins', index], `the plug-in "${name}" ${problem}.`, hint);

    for (const claim of CLAIMS) {
      const owners = [
        { owner: 'Longrein', taken: [...(claim.kernel ?? []), ...builtIn.flatMap((each) => claim.of(each))] },
        ...added.slice(0, index).map((each) => ({ owner: `the plug-in "${each.name}"`, taken: claim.of(each) })),
      ];
      for (const wanted of claim.of(plugin)) {
        const other = owners.find(({ taken }) => taken.some((each) => squeeze(each) === squeeze(wanted)));
        if (other) throw wrong(`wants the ${claim.what} "${wanted}", which ${other.owner} has`, 'Choose another.');
      }
    }

    if (!events) continue;
    if (events.name !== name) throw wrong(`has events named "${events.name}"`, "Give them the plug-in's name.");
    if (ourPrefixes.has(name))
      throw wrong(`wants the event types "${name}.*", which Longrein has`, 'Rename the plug-in and its events.');
    const isKnown = (prefix: string): boolean => ourPrefixes.has(prefix) || added.some((it) => it.name === prefix);
    const stray = typesOf(plugin).find((type) => !isKnown(prefixOf(type)));
    if (stray) throw wrong(`has a reducer for "${stray}", which is nobody's event`, `Start its own with "${name}.".`);
  }
}
