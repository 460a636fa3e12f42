// What `longrein` exports for plug-ins. The channels import nothing else, which shows that it is enough.
export type { OpenedArtifact } from '../../base/artifact.ts';
export { codeOf, LongreinError, messageOf } from '../../base/errors.ts';
export { checkUser, type User } from '../../base/identity.ts';
export { importOptional } from '../../base/optional.ts';
export { examine, type Finding } from '../cli/finding.ts';
export type { Decision, Run, Wait } from '../runtime/run.ts';
export type { Reply as SessionReply } from '../runtime/talk/events.ts';
export type { Migration } from '../stores/migrations/migration.ts';
export { sql } from '../stores/sql.ts';
export { readBytes } from './body.ts';
export * as field from './field.ts';
export { statusOf } from './http-error.ts';
export { definePlugin, type Host, type Plugin, type Sealed, type Setup, type Started } from './plugin.ts';
export { openRouteWith, route, routeWith } from './route.ts';
export type { Job, JobContext } from './supervisor.ts';
