// `route` for the app's own routes, which have the whole harness and the server.
import { openRoute as open, type RouteMaker, routeWith } from '../../kernel/plugin/route.ts';
import type { Harness } from '../api.ts';
import type { Server } from './server.ts';

export const route = routeWith<Harness, { server: Server }>();
export const openRoute: RouteMaker<{ server: Server }> = open as never;
