import { mkdir } from 'node:fs/promises';
import { resolve } from 'node:path';
import * as z from 'zod';
import type { Deployment } from '../../kernel/deployment.ts';
import * as field from '../../base/config/fields.ts';
import { stampFiles } from '../../tools/config/files.ts';
import { LongreinError } from '../../base/errors.ts';
import { defineFeature } from '../../kernel/plugin/plugin.ts';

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

declare module '../config/config.ts' {
  interface Config<A, W> {
    /** How operators sign in, and what they may add. */
    console?: ConsoleConfig;
  }
}

declare module '../../kernel/deployment.ts' {
  interface Deployment {
    console?: ConsoleSettings;
  }
}

declare module '../../kernel/api/harness.ts' {
  interface Harness<A, W> {
    /** A link that signs the operator in, once, to the console at `url`. There is none where local tokens are off. */
    consoleLink(url: string): Promise<string | undefined>;
  }
}

/** A tool that was added in the console joins an agent by this tag. */
export const agentTag = (agent: string): string => `agent:${agent}`;

async function takeUpTools(folder: string, { tools, agents }: Deployment): Promise<void> {
  await mkdir(folder, { recursive: true });
  await tools.addFiles(folder, await stampFiles(folder));
  tools.open();
  for (const agent of agents.values()) {
    const [own, added] = [agent.tools, `tag:${agentTag(agent.name)}`];
    agent.tools = own instanceof Function ? async (given) => [...(await own(given)), added] : [...own, added];
  }
}

export const webConsole = defineFeature({
  configKeys: { console: consoleSchema.optional() },
  async configure({ config, deployment, source }) {
    const { auth } = config as { auth?: { issuer?: string; localTokens?: boolean } };
    const given = config.console?.tools;
    const tools = given && { ...given, folder: resolve(source.folder, given.folder) };
    const takesLinks = auth?.localTokens ?? auth?.issuer === undefined;
    deployment.console = { ...config.console, tools, issuer: auth?.issuer, takesLinks };
    if (tools) await takeUpTools(tools.folder, deployment);
    return () => ({
      api: (viewer) => ({
        async consoleLink(url: string) {
          if (viewer)
            throw new LongreinError('forbidden', 'Sign-in links are not for users.', 'Use the harness itself.');
          return takesLinks ? (await import('./links.ts')).makeLink(deployment, url) : undefined;
        },
      }),
    });
  },
});
