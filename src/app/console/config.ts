import * as z from 'zod';
import * as field from '../../base/config/fields.ts';

export type ConsoleConfig = {
  /** A public client at `auth.issuer`, with which the team signs in. */
  oidc?: {
    /** Its redirect URI must be the console's address. */
    clientId: string;
    /** The scopes to ask for, with spaces between. */
    scope?: string;
    /** Added to the authorization request, such as `audience`. */
    params?: Record<string, string>;
  };
  /** Whom the one-time link signs in. `roles` are added to the operator's own. */
  operator?: {
    /** `operator` by default. */
    id?: string;
    /** The tenant whose runs and waits they see. */
    tenant?: string;
    /** Such as one that lets them try your tools in the chat. */
    roles?: string | readonly string[];
  };
  /** Lets admins add HTTP tools, which are kept as files in `folder`. */
  tools?: {
    /** Where the declarations are kept. */
    folder: string;
    /** The only hosts that they may reach, with their ports. */
    hosts: string | readonly string[];
    /** The variables that they may use in `auth` and `headers`. */
    secrets?: string | readonly string[];
  };
};

const names = field.listOf(field.name);
const optionalName = field.name.optional();

const consoleSchema = z.strictObject({
  oidc: z
    .strictObject({ clientId: field.name, scope: optionalName, params: z.record(z.string(), field.text).optional() })
    .optional(),
  operator: z.strictObject({ id: optionalName, tenant: optionalName, roles: names.optional() }).optional(),
  tools: z.strictObject({ folder: field.name, hosts: names, secrets: names.default([]) }).optional(),
});

export type ConsoleSettings = z.output<typeof consoleSchema> & { issuer?: string; takesLinks: boolean };

export const consoleKeys = {
  /** How operators sign in, and what they may add. */
  console: consoleSchema.optional(),
};

export interface ConsoleApi {
  /** A link that signs the operator in, once, to the console at `url`. There is none where local tokens are off. */
  consoleLink(url: string): Promise<string | undefined>;
}

/** A tool that was added in the console joins an agent by this tag. */
export const agentTag = (agent: string): string => `agent:${agent}`;
