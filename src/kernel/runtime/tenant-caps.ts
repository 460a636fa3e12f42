import type { Addresses } from './addresses.ts';
import type { Services } from './scope.ts';

/** The config's `tenantConcurrency`, by the pseudonyms that the store knows. */
export function tenantCaps(config: Record<string, number> | undefined, addresses: Addresses): Services['tenantCap'] {
  if (!config) return undefined;
  const { '*': others, ...named } = config;
  const caps = new Map(Object.entries(named).map(([tenant, cap]) => [addresses.tenant(tenant), cap]));
  return (tenant) => caps.get(tenant) ?? others;
}
