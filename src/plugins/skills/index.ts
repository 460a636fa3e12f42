// Skills: folders of instructions, files and scripts, which a model loads when it needs them.
import * as field from '../../base/config/fields.ts';
import { configError } from '../../base/config/source.ts';
import { definePlugin, type Host } from '../../kernel/plugin/plugin.ts';
import type { RunArtifacts } from '../artifacts/run-artifacts.ts';
import type { Masker } from '../masking/masker.ts';
import { skillsSchema } from './config.ts';
import { LOAD_SKILL, RUN_SCRIPT } from './specs.ts';

type Needs = { masker?: Masker; artifactsOf(this: void, host: Host): RunArtifacts };

export const skillsPlugin = definePlugin({
  name: 'skills',
  config: {
    /** Folders of skills in the Agent Skills format, or those and more. */
    skills: skillsSchema.optional(),
  },
  agentConfig: {
    /** The names or globs of the skills that it may use. None by default. */
    skills: field.listOf(field.name).optional(),
  },
  async configure({ config, agents, deployment }, { masker, artifactsOf }: Needs) {
    if (!config.skills && !agents.values().some(({ skills }) => skills?.length)) return {};
    const taken = [LOAD_SKILL, RUN_SCRIPT].find((name) => deployment.tools.find(name));
    if (taken) {
      const problem = `skills offer "${taken}", and a tool has that name already.`;
      throw configError(deployment.source, ['skills'], problem, 'Rename that tool.');
    }
    const [{ openSkills }, { skillsMiddleware }] = await Promise.all([
      import('./access.ts'),
      import('./middleware.ts'),
    ]);
    const settings = config.skills ?? { folder: [] };
    const access = openSkills(settings, agents, deployment);
    return {
      provides: { digest: access.digest },
      checks: { warnings: () => access.warnings },
      start: (host) => ({
        middleware: skillsMiddleware(access, settings, deployment, { masker, artifacts: artifactsOf(host) }),
      }),
    };
  },
});
