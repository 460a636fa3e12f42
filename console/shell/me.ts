import { createContext, use } from 'react';
import { isGranted } from '../../src/base/permissions.ts';
import type { client } from '../api.ts';

export type Me = Awaited<ReturnType<typeof client.me>>;

export const MeContext = createContext<Me | null>(null);

export const useMe = (): Me => use(MeContext)!;

/** `can('a', 'b')` holds if the signed-in person has either permission. The server checks again. */
export function useCan(): (...permissions: string[]) => boolean {
  const me = use(MeContext);
  const roles = new Map([['mine', me?.permissions ?? []]]);
  return (...permissions) =>
    permissions.some((permission) => isGranted(roles, { id: '', roles: ['mine'] }, permission));
}
