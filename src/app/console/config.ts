import * as z from 'zod';
import * as field from '../../base/config/fields.ts';

export type ConsoleConfig = z.input<typeof consoleSchema>;

const names = field.listOf(field.name);
const optionalName = field.name.optional();

const consoleSchema = z.strictObject({
  /** A public client at `auth.issuer`, with which the team signs in. */
  oidc: z
    .strictObject({
      /** Its redirect URI must be the console's address. */
      clientId: field.name,
      /** The scopes to ask for, with spaces between. */
      scope: optionalName,
      /** Added to the authorization request, such as `audience`. */
      params: z.record(z.string(), field.text).optional(),
    })
    .optional(),
  /** Whom the one-time link signs in. `roles` are added to the operator's own. */
  operator: z
    .strictObject({
      /** `operator` by default. */
      id: optionalName,
      /** The tenant whose runs and waits they see. */
      tenant: optionalName,
      /** Such as one that lets them try your tools in the chat. */
      roles: names.optional(),
    })
    .optional(),
  /** Lets admins add HTTP tools, which are kept as files in `folder`. */
  tools: z
    .strictObject({
      /** Where the declarations are kept. */
      folder: field.name,
      /** The only hosts that they may reach, with their ports. */
      hosts: names,
      /** The variables that admins with no tenant may use in `auth` and `headers`. */
      secrets: names.default([]),
      /** By tenant, what its admins may use. */
      tenants: z
        .record(
          z.string(),
          z.strictObject({
            /** Further hosts, for this tenant alone. */
            hosts: names.default([]),
            /** The only variables that its tools may use. */
            secrets: names.default([]),
          }),
        )
        .optional(),
    })
    .optional(),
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
