// What a declaration that arrives over HTTP may hold. Whatever is not listed here is refused.
import { stringify } from 'yaml';
import { check } from '../../base/config/check.ts';
import { parseYaml } from '../../base/config/yaml.ts';
import { LongreinError } from '../../base/errors.ts';
import { isRecord } from '../../base/json.ts';
import { squeeze } from '../../base/spelling.ts';
import { inlineEntry } from '../../tools/config/schema.ts';
import type { HttpConfig } from '../../tools/kinds/http/http.ts';
import type { ConsoleSettings } from './config.ts';

export type Allowance = { folder: string; hosts: string[]; secrets: string[]; tenant?: string };
export type Entry = Record<string, unknown>;

const POLICY_KEYS =
  'timeout retry rateLimit concurrency breaker cache permissions authRequired bind approval tags shown';
const HTTP_KEYS = `name description inputSchema outputSchema effect examples http ${POLICY_KEYS}`;
const OPENAPI_KEYS = `openapi baseUrl auth headers filter prefix overrides ${POLICY_KEYS}`;
/** Anywhere else, as in a description, a secret could be read back. */
const SECRET_PLACE = /^(http\/)?(headers\/|auth\/(bearer|basic|apikey(\/value)?$|oauth2\/client(id|secret)))/;

export const refuse = (problem: string, hint: string): never => {
  throw new LongreinError('invalid_tool', problem, hint);
};

/** A tenant has the shared hosts, and none of the shared secrets. */
export function allowanceOf(
  { folder, hosts, secrets, tenants = {} }: NonNullable<ConsoleSettings['tools']>,
  tenant: string | undefined,
): Allowance {
  if (tenant === undefined) return { folder, hosts, secrets };
  // The name is written into a declaration, where this would be read as a variable.
  if (tenant.includes('${')) refuse('A tenant with `${` in its name cannot have tools.', 'Rename the tenant.');
  const own = Object.hasOwn(tenants, tenant) ? tenants[tenant] : undefined;
  return { folder, tenant, hosts: [...hosts, ...(own?.hosts ?? [])], secrets: own?.secrets ?? [] };
}

function vetSecrets(value: unknown, place: string[], secrets: readonly string[]): void {
  if (typeof value === 'object' && value !== null)
    for (const [key, item] of Object.entries(value)) vetSecrets(item, [...place, squeeze(key)], secrets);
  if (typeof value !== 'string') return;
  for (const [, variable = ''] of value.matchAll(/\$\{([^}]*)/g)) {
    if (!secrets.includes(variable))
      refuse(
        `\${${variable}} is not open to tools that are added here.`,
        "List it under `console.tools.secrets` or, for a tenant's admin, under `console.tools.tenants`.",
      );
    if (!SECRET_PLACE.test(place.join('/')))
      refuse(`\${${variable}} stands outside of \`auth\` and \`headers\`.`, 'Move it there.');
  }
}

function vetHost(address: string | undefined, { hosts }: Allowance): void {
  // `host` leaves out a default port, and only that.
  const host = URL.parse(address?.trim() ?? '')?.host;
  if (!host) return refuse('The tool has no address.', 'Give a URL that starts with https:// or http://.');
  if (!hosts.some((allowed) => allowed.toLowerCase() === host))
    refuse(`${host} is not an allowed host.`, `Use ${hosts.join(', ')}, or list it under \`console.tools.hosts\`.`);
}

export function vetEntry(entry: unknown, allowance: Allowance, isOpenApi: boolean): Entry {
  if (!isRecord(entry)) return refuse('The file declares no tool.', 'Write one, or a list of them.');
  const keys = (isOpenApi ? OPENAPI_KEYS : HTTP_KEYS).split(' ').map(squeeze);
  const stray = Object.keys(entry).find((key) => !keys.includes(squeeze(key)));
  if (stray !== undefined)
    refuse(
      `A tool that is added here cannot have \`${stray}\`.`,
      "Only HTTP kinds are. Put others in the config's files.",
    );
  vetSecrets(entry, [], allowance.secrets);

  const { value, source } = parseYaml(stringify(entry), allowance.folder, 'the declaration');
  const checked = check(inlineEntry, value, source) as { http?: HttpConfig; baseUrl?: string } & Partial<HttpConfig>;
  const { auth, redirectOrigins = [] } = checked.http ?? checked;
  if (auth?.credential) refuse("A tool that is added here cannot use users' own credentials.", 'Use a listed secret.');
  const others = [redirectOrigins, auth?.oauth2?.tokenUrl ?? []].flat();
  for (const address of [checked.http?.url ?? checked.baseUrl, ...others]) vetHost(address, allowance);
  return entry;
}

/** As JSON. A reference to another document would have the server read a file or a URL. */
export function vetDocument(document: Entry): string {
  return JSON.stringify(document, (key, value: unknown) =>
    key === '$ref' && typeof value === 'string' && !value.startsWith('#')
      ? refuse('The OpenAPI document refers to another file.', 'Bundle it into one file.')
      : value,
  );
}
