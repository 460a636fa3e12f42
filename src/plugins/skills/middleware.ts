import { isUtf8 } from 'node:buffer';
import { posix } from 'node:path';
import * as z from 'zod';
import { ToolError } from '../../base/errors.ts';
import { lazily } from '../../base/lazy.ts';
import { suggest } from '../../base/spelling.ts';
import { ownTool } from '../../kernel/agents/own-tool.ts';
import type { Deployment } from '../../kernel/deployment.ts';
import type { Middleware, RunScope } from '../../kernel/runtime/scope.ts';
import { findCall } from '../../kernel/runtime/state.ts';
import { DEFAULT_TIMEOUT_MS, type Tool } from '../../tools/tool.ts';
import type { RunArtifacts } from '../artifacts/run-artifacts.ts';
import type { Masker } from '../masking/masker.ts';
import type { Access } from './access.ts';
import type { SkillSettings } from './config.ts';
import type { Skill } from './library.ts';
import { catalogOf, instructionsOf, isScript, LOAD_SPEC, SCRIPT_RESULT, SCRIPT_SPEC } from './specs.ts';

// Models give null for an argument that they leave out, and numbers among a command's words.
const optional = <T extends z.ZodType>(schema: T) => schema.nullish().transform((value) => value ?? undefined);
const loadCall = z.object({ name: z.string(), file: optional(z.string()) });
const scriptCall = z.object({
  name: z.string(),
  script: z.string(),
  args: optional(z.array(z.union([z.string(), z.number().transform(String)]))),
  stdin: optional(z.string()),
  files: optional(z.array(z.string()).max(20)),
});

const validatorOf =
  (schema: z.ZodType): Tool['validate'] =>
  (value) => {
    const { data, error } = schema.safeParse(value);
    return error
      ? { issues: error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`) }
      : { value: data };
  };

function skillNamed(skills: readonly Skill[], name: string): Skill {
  const names = skills.map((skill) => skill.name);
  const skill = skills[names.indexOf(name)];
  if (skill) return skill;
  throw new ToolError(`You have no skill named ${JSON.stringify(name.slice(0, 100))}. ${suggest(name, names)}`);
}

function pathAmong(paths: readonly string[], given: string, what: string): string {
  const path = posix.normalize(given.replaceAll('\\', '/'));
  if (paths.includes(path)) return path;
  throw new ToolError(`The skill has no ${what} ${JSON.stringify(given.slice(0, 200))}. ${suggest(path, paths)}`);
}

export function skillsMiddleware(
  { skillsOf }: Access,
  settings: SkillSettings,
  deployment: Deployment,
  { masker, artifacts }: { masker?: Masker; artifacts: RunArtifacts },
): Middleware {
  const timeoutMs = settings.timeout ?? DEFAULT_TIMEOUT_MS;
  const runner = lazily(async () => (await import('./scripts.ts')).scriptRunner(settings, timeoutMs, deployment));
  const usable = ({ run: { task } }: RunScope): Skill[] => skillsOf(task.name, task.user);
  const withScripts = new WeakMap<Skill, boolean>();
  function hasScripts(skill: Skill): boolean {
    if (!withScripts.has(skill)) withScripts.set(skill, skill.files.keys().some(isScript));
    return withScripts.get(skill)!;
  }

  const loadTool = (scope: RunScope): Tool => ({
    ...ownTool(LOAD_SPEC, (args, call) => {
      const { name, file } = loadCall.parse(args);
      const skill = skillNamed(usable(scope), name);
      const path = file && pathAmong([...skill.files.keys()], file, 'file');
      const data = path ? skill.files.get(path)! : Buffer.from(instructionsOf(skill));
      if (path && (!isUtf8(data) || data.includes(0))) return call.artifacts.put({ name: posix.basename(path), data });
      const text = new TextDecoder().decode(data);
      masker?.notePublic(scope, text);
      return text;
    }),
    validate: validatorOf(loadCall),
  });

  function scriptTool(scope: RunScope): Tool {
    const tool: Tool = {
      ...ownTool(SCRIPT_SPEC, async (args, call) => {
        const { name, script, ...given } = scriptCall.parse(args);
        const skill = skillNamed(usable(scope), name);
        const path = pathAmong([...skill.files.keys()].filter(isScript), script, 'script');
        const files = artifacts.forCall(scope, findCall(scope.session.state, call.callId)!, tool);
        return (await runner())(skill, { ...given, script: path }, { ...call, artifacts: files });
      }),
      // The model steers the script and reads what it prints, so it is masked as the model's own code is.
      kind: 'run_code',
      timeoutMs,
      outputJsonSchema: SCRIPT_RESULT,
      validate: validatorOf(scriptCall),
    };
    return tool;
  }

  return {
    plan(scope, draft) {
      const skills = usable(scope);
      if (skills.length === 0) return draft;
      const catalog = catalogOf(skills);
      const instructions = `${draft.instructions}\n\n${catalog}`.trimStart();
      return { ...draft, instructions, staticTexts: [...(draft.staticTexts ?? []), catalog] };
    },
    // Both are there from the start, so that loading a skill changes nothing before the end of the request.
    tools(scope, offered) {
      const skills = usable(scope);
      if (skills.length === 0) return offered;
      return [...offered, loadTool(scope), ...(skills.some(hasScripts) ? [scriptTool(scope)] : [])];
    },
  };
}
