import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { isRecord } from '../../base/json.ts';
import { sandboxSettings } from '../../tools/config/sandbox.ts';

const settings = z.strictObject({
  /** One or more folders of skills. */
  folder: field.listOf(field.name),
  /** By a skill's name or a glob, the roles of which its user needs one. Other skills are open to all. */
  roles: z.record(z.string(), field.listOf(field.name)).optional(),
  /** The limits of skills' scripts. They never get a network or a lasting folder. */
  sandbox: sandboxSettings.pick({ memory: true, cpu: true, processes: true, read: true }).optional(),
  /** How long a script may run. 30 seconds by default. */
  timeout: field.timeoutMs.optional(),
});
export type SkillSettings = z.output<typeof settings>;

const folders = field.listOf(field.name).transform((folder): SkillSettings => ({ folder }));

export const skillsSchema = field.oneOf([settings, folders], (value) => (isRecord(value) ? settings : folders));
